import gym
import numpy as np


class Line:
    def __init__(self, env_config):
        self.end = env_config["end"]
        self.action_space = gym.spaces.Box(-2, 2, shape=(1,))
        self.observation_space = gym.spaces.Discrete(self.end + 1)

    def reset(self):
        self.at = 0
        return self.at

    def step(self, action):
        assert self.action_space.contains(action)
        self.at += 1
        return [self.at, 1.0, self.at == self.end, {}]
