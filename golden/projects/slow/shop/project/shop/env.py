import random

import gym
import numpy as np
from gym.spaces import Box, Dict, Discrete


class Shop(gym.Env):
    def __init__(self, config):
        self.items = config["items"]
        self.action_space = Discrete(self.items)
        self.observation_space = Dict(price=Box(0, 9, (self.items,)), day=Discrete(7), cash=Box(0, 99, (1,)))
        self.random = random.Random()

    def seed(self, seed=None):
        self.random.seed(seed)

    def _observe(self):
        return dict(price=self.prices, day=self.day % 7, cash=[self.cash])

    def reset(self):
        self.day, self.cash = 0, 10
        self.prices = [self.random.randint(1, 9) for _ in range(self.items)]
        return self._observe()

    def step(self, action):
        self.day += 1
        return self._observe(), 0.25, False, {"bought": action}
