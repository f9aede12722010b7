import gym
import numpy as np


class Heater(gym.Env):
    def __init__(self, config):
        self.action_space = gym.spaces.Box(np.float32([10]), np.float32([30]))
        self.observation_space = gym.spaces.Box(-100, 100, (2,), np.float64)
        self.lowest = 99

    def reset(self):
        self.state = np.zeros(2)
        return self.state.copy()

    def step(self, action):
        self.lowest = min(self.lowest, action[0])
        self.state[0] = action
        self.state[1] += 1
        return self.state.copy(), -1.0, bool(self.state[1] >= 5), {}
