"""A PyTorch ModelV2 of Ray 1.13 and an RLModule by hand, as text that tests can vary."""

SCENARIO = """\
[[scenario]]
model = "Agent"
ray = "1.13.0"
framework = "torch"
observation = "Dict(legal=MultiBinary(3), seen=Box(-1, 1, (5,)), turn=Discrete(2))"
action = "Discrete(3)"
config = { custom_model_config = { units = 6 } }
"""

ORIGINAL = """\
import gym
import numpy as np
import torch
from ray.rllib.models.torch.misc import SlimFC
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.utils.torch_ops import FLOAT_MIN
from torch import nn


class Agent(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, units=4):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        assert isinstance(action_space, gym.spaces.Discrete)
        self.eyes = SlimFC(8, 7, activation_fn="tanh")
        self.norm = nn.BatchNorm1d(7)
        self.noise = nn.Dropout(0.25)
        self.core = nn.LSTM(7, units, batch_first=True)
        self.actor = nn.Linear(units, num_outputs)
        self.critic = nn.Linear(units, 1)

    def get_initial_state(self):
        return [np.zeros(self.core.hidden_size, np.float32) for _ in "hc"]

    def forward(self, input_dict, state, seq_lens):
        obs = input_dict["obs"]
        rows = torch.cat([obs["seen"], obs["turn"], input_dict["prev_rewards"][:, None]], 1)
        rows = self.noise(self.norm(self.eyes(rows)))
        steps = add_time_dimension(rows, max_seq_len=len(rows) // len(seq_lens), framework="torch")
        self.features, (h, c) = self.core(steps, [part[None] for part in state])
        allowed = torch.clamp(torch.log(obs["legal"]), min=FLOAT_MIN)
        return self.actor(self.features).flatten(0, 1) + allowed, [h[0], c[0]]

    def value_function(self):
        return self.critic(self.features).flatten()
"""

PORT = """\
import torch
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.models.torch.misc import SlimFC
from torch import nn


class Agent(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        units = self.model_config["units"]
        self.encoder = SlimFC(8, 7, activation_fn="tanh")
        self.norm = nn.BatchNorm1d(7)
        self.noise = nn.Dropout(0.25)
        self.lstm = nn.LSTM(7, units, batch_first=True)
        self.pi = nn.Linear(units, self.action_space.n)
        self.vf = nn.Linear(units, 1)

    def get_initial_state(self):
        return {key: torch.zeros(self.lstm.hidden_size) for key in "hc"}

    def _remember(self, batch):
        obs, state = batch["obs"], batch["state_in"]
        turn = nn.functional.one_hot(obs["turn"], 2)
        steps = torch.cat([obs["seen"], turn, batch["prev_rewards"][..., None]], -1)
        rows = self.noise(self.norm(self.encoder(steps.flatten(0, 1))))
        steps = rows.unflatten(0, steps.shape[:2])
        features, (h, c) = self.lstm(steps, (state["h"][None], state["c"][None]))
        return features, {"h": h[0], "c": c[0]}

    def _forward(self, batch, **kwargs):
        features, state = self._remember(batch)
        allowed = torch.clamp(torch.log(batch["obs"]["legal"]), min=-3.4e38)
        logits = self.pi(features) + allowed
        return {"action_dist_inputs": logits, "state_out": state, "embeddings": features}

    def compute_values(self, batch, embeddings=None):
        features = self._remember(batch)[0] if embeddings is None else embeddings
        return self.vf(features).squeeze(-1)
"""
