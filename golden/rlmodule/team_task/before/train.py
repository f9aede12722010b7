"""Trains two policies on Ray 2.9, each with a model config of its own."""
import gymnasium as gym
import numpy as np
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.models import ModelCatalog
from ray.rllib.models.torch.torch_action_dist import TorchCategorical
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.policy.policy import PolicySpec
from torch import nn

CUES, ANSWERS = gym.spaces.Discrete(3), gym.spaces.Discrete(2)


class Pair(MultiAgentEnv):
    """One agent must repeat its cue at once, and the other a step later."""

    def __init__(self, config=None):
        super().__init__()
        self._agent_ids = {"now", "later"}
        self.observation_space, self.action_space = CUES, ANSWERS

    def reset(self, *, seed=None, options=None):
        self.cue, self.steps = np.random.randint(2), 0
        return {"now": self.cue, "later": self.cue}, {}

    def step(self, actions):
        self.steps += 1
        done = self.steps == 2
        rewards = {agent: done * (action == self.cue) / 2 for agent, action in actions.items()}
        return {"now": self.cue, "later": 2}, rewards, {"__all__": done}, {"__all__": False}, {}


class Player(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, width=4):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.num_outputs = num_outputs or width
        self.body = nn.Sequential(nn.Linear(obs_space.shape[0], width), nn.Tanh())
        self.pi, self.vf = nn.Linear(width, self.num_outputs), nn.Linear(width, 1)

    def forward(self, input_dict, state, seq_lens):
        self.hidden = self.body(input_dict["obs"].float())
        return self.pi(self.hidden), state

    def value_function(self):
        return self.vf(self.hidden)[:, 0]


class Sharp(TorchCategorical):
    def __init__(self, inputs, model):
        super().__init__(inputs * 2, model)


ModelCatalog.register_custom_action_dist("sharp", Sharp)
ModelCatalog.register_custom_model("player", Player)
recurrent = {"custom_model": "player", "use_lstm": True, "lstm_cell_size": 16, "max_seq_len": 3}
recurrent["custom_action_dist"] = "sharp"
config = (
    PPOConfig()
    .environment(Pair)
    .framework("torch")
    .rollouts(num_rollout_workers=0)
    .training(lr=0.02, train_batch_size=200, sgd_minibatch_size=100, num_sgd_iter=4)
    .training(model={"custom_model": "player", "custom_model_config": {"width": 16}})
    .multi_agent(
        policies={
            "now": PolicySpec(),
            "later": PolicySpec(config={"gamma": 0.9, "model": recurrent}),
        },
        policy_mapping_fn=lambda agent, *args, **kwargs: agent,
    )
    .debugging(seed=0)
)
algorithm = config.build()
for _ in range(8):
    result = algorithm.train()
print("score", result["episode_reward_mean"])
