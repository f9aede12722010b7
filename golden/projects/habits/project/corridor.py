import gym
import numpy as np


class Corridor(gym.Env):
    """Three steps, whatever is done. The observation counts them."""

    observation_space = gym.spaces.Box(0, 9, (1,))
    action_space = gym.spaces.Box(-0.1, 0.1, (1,))

    def __init__(self, config):
        self.time = 0

    def reset(self):
        self.time = 0
        return np.zeros(1, np.float32)

    def step(self, action):
        self.time += 1
        return np.full(1, self.time, np.float32), 1.0, self.time == 3, {}
