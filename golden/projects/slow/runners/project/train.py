import os

import gym
import numpy as np
import ray
from ray.rllib.agents import a3c, ppo


class Count(gym.Env):
    observation_space = gym.spaces.Box(0, 10, (1,))
    action_space = gym.spaces.Box(np.array([-0.2]), np.array([0.2]), dtype=np.float64)

    def __init__(self, config):
        self.t = 0

    def reset(self):
        self.t = 0
        return np.array([0.0])

    def step(self, action):
        assert self.action_space.contains(action), action
        self.t += 1
        return np.array([float(self.t)]), 1.0, self.t == 5, {}


ray.init()
base = {"num_workers": 2, "sample_batch_size": 10, "model": {"fcnet_hiddens": [4]}}
agent = ppo.PPOTrainer(dict(base, train_batch_size=30, sgd_minibatch_size=10, num_sgd_iter=1), Count)
print("CHECK ppo", agent.train()["timesteps_total"])
agent.stop()
agent = a3c.A2CTrainer(dict(base, train_batch_size=10, min_iter_time_s=0), Count)
print("CHECK a2c", agent.train()["timesteps_total"])
agent.stop()
