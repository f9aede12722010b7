"""A T-maze. A sign at the entrance says which way to turn at the far end of the corridor."""

import random

import gymnasium as gym
import numpy as np


class Maze(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (2,))  # the sign, and how far the agent has come
    action_space = gym.spaces.Discrete(2)
    length = 4

    def __init__(self, config=None):
        self.reset()

    def reset(self, *, seed=None, options=None):
        self.exit, self.position = random.randrange(2), 0
        return np.array([2 * self.exit - 1, 0], np.float32), {}

    def step(self, action):
        self.position += 1
        done = self.position == self.length
        reward = float(done and action == self.exit)
        return np.array([0, self.position / self.length], np.float32), reward, done, False, {}
