"""Pays for naming the largest of the numbers that are allowed."""
import gym
import numpy as np
from gym.spaces import Box, Dict, Discrete


class Largest(gym.Env):
    def __init__(self, config):
        self.observation_space = Dict({"legal": Box(0, 1, (3,)), "numbers": Box(0, 100, (3,))})
        self.action_space = Discrete(3)
        self.random = np.random.RandomState(0)

    def reset(self):
        legal = np.float32(np.arange(3) != self.random.randint(3))
        self.seen = {"legal": legal, "numbers": np.float32(self.random.permutation(3) * 50)}
        return self.seen

    def step(self, action):
        best = np.argmax((self.seen["numbers"] + 1) * self.seen["legal"])
        return self.seen, float(action == best), True, {}
