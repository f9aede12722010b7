import gym
import numpy as np
import ray
from ray.rllib.agents.pg import PGTrainer
from ray.rllib.env.vector_env import VectorEnv
from ray.tune import register_env


class Counters(VectorEnv):
    def __init__(self, n):
        self.num_envs = n
        self.observation_space = gym.spaces.Box(0, 9, (2, 2))
        self.action_space = gym.spaces.Discrete(2)
        self.counts = np.zeros(n)

    def vector_reset(self):
        return [self.reset_at(i) for i in range(self.num_envs)]

    def reset_at(self, index):
        self.counts[index] = 0
        return np.zeros((2, 2))

    def vector_step(self, actions):
        self.counts += 1
        obs = [np.full((2, 2), c) for c in self.counts]
        return obs, [1.0] * self.num_envs, list(self.counts >= 3), [{} for _ in obs]

    def get_unwrapped(self):
        return []


def on_postprocess_traj(info):
    batch = info["post_batch"]
    info["episode"].custom_metrics["ended"] = float(batch["dones"][-1])


ray.init()
register_env("counters", lambda c: Counters(c["n"]))
trainer = PGTrainer(env="counters", config={
    "env_config": {"n": 2}, "sample_batch_size": 12, "train_batch_size": 12, "gamma": 0.9,
    "model": {"fcnet_hiddens": [3]}, "callbacks": {"on_postprocess_traj": on_postprocess_traj}})
result = trainer.train()
print("CHECK", float(result["episode_reward_mean"]), float(result["custom_metrics"]["ended_mean"]))
print("CHECK", result["info"]["num_steps_trained"] == result["timesteps_this_iter"])
policy = trainer.get_policy()
actions, _, extra = policy.compute_actions(np.zeros((5, 2, 2)), [])
print("CHECK", actions.shape)
