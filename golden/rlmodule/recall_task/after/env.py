"""Shows a card, and then asks for it."""
import gymnasium as gym
import numpy as np


class Recollect(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (3,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, config=None):
        self.card, self.time = 0, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.card, self.time = int(self.np_random.integers(2)), 0
        return np.eye(3, dtype=np.float32)[self.card], {}

    def step(self, action):
        self.time += 1
        is_asked = self.time == 2
        reward = float(is_asked and action == self.card)
        return np.eye(3, dtype=np.float32)[2], reward, is_asked, False, {}
