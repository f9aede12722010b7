import gym
import numpy as np


class Maze(gym.Env):
    reward_range = (-1, 0)

    def __init__(self, size=4):
        super(Maze, self).__init__()
        self.size = size
        self.action_space = gym.spaces.Discrete(2)
        self.observation_space = gym.spaces.Box(0.0, 1.0, shape=(size,))

    def _get_obs(self):
        obs = np.zeros(self.size)
        obs[self.pos] = 1
        return obs

    def reset(self):
        self.pos = 0
        return self._get_obs()

    def step(self, action):
        self.pos += int(action)
        return self._get_obs(), -1, self.pos == self.size - 1, {"pos": self.pos}
