import argparse

import gym
import numpy as np
import ray
from ray.rllib.agents import ppo
from ray.rllib.agents.callbacks import DefaultCallbacks


class Bandit(gym.Env):
    def __init__(self, config):
        self.action_space = gym.spaces.Dict({"arm": gym.spaces.Discrete(2), "bet": gym.spaces.Box(0, 1, (1,))})
        self.observation_space = gym.spaces.Dict({"z": gym.spaces.MultiBinary(2), "a": gym.spaces.Box(0, 9, (2,))})
        self.bonus = config.worker_index + config["bonus"]

    def reset(self):
        self.history = {"a": [0, 0], "z": np.array([0, 1])}
        return self.history

    def step(self, action):
        self.history = {"a": [self.history["a"][0] + 0.5, float(action["bet"])], "z": np.array([1, 1])}
        return self.history, self.bonus, False, {"pulls": self.history["a"][0]}


class Shaping(DefaultCallbacks):
    def on_postprocess_trajectory(self, worker, episode, agent_id, policy_id, policies, postprocessed_batch, original_batches, **kwargs):
        episode.custom_metrics["pulls"] = sum(info["pulls"] for info in postprocessed_batch["infos"])

    def on_train_result(self, trainer, result, **kwargs):
        result["doubled"] = 2 * result["custom_metrics"]["pulls_mean"]


parser = argparse.ArgumentParser()
parser.add_argument("--torch", action="store_true")
parser.add_argument("--horizon", type=int, default=3)
args = parser.parse_args()
ray.init(num_cpus=None)
config = ppo.DEFAULT_CONFIG.copy()
config.update({
    "framework": "torch" if args.torch else "tf", "horizon": args.horizon, "callbacks": Shaping,
    "num_workers": 0, "rollout_fragment_length": 12, "train_batch_size": 12, "sgd_minibatch_size": 6, "num_sgd_iter": 1,
    "env_config": {"bonus": 4}, "clip_rewards": 2.0, "model": {"fcnet_hiddens": [4]},
})
trainer = ppo.PPOTrainer(config=config, env=Bandit)
result = trainer.train()
print("CHECK", float(result["doubled"]), float(result["episode_reward_mean"]))
print("CHECK", sorted(trainer.compute_action({"a": np.zeros(2), "z": np.array([0, 0])}, explore=False)))
print("CHECK", sum(v.size for v in trainer.get_policy().get_weights().values()))
