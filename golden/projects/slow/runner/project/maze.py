import random

import gym
from gym import spaces


class Maze(gym.Env):
    def __init__(self, config=None):
        config = config or {}
        self.size = config.get("size", 3)
        self.observation_space = spaces.Tuple((spaces.Discrete(self.size), spaces.Discrete(self.size), spaces.Discrete(2)))
        self.action_space = spaces.MultiDiscrete([2, 3])

    def reset(self):
        self.n = 0
        return self.state

    @property
    def state(self):
        return (random.randrange(self.size), self.n % self.size, self.n > 2)

    def step(self, action):
        self.n += 1
        if self.n == 8:
            return self.state, 10, True, {}
        elif action[0] > 5:
            raise ValueError(action)
        return [self.state, -1, False, {}]
