"""Stands for a package that the project installs, and that stays on gym."""
import gym
import numpy as np


class Claw(gym.Env):
    observation_space = gym.spaces.Box(0, 9, (1,))
    action_space = gym.spaces.Discrete(2)

    def reset(self):
        self.depth = 0
        return np.zeros(1, np.float32)

    def step(self, action):
        self.depth += 1
        return np.full(1, self.depth, np.float32), float(action), self.depth == 8, {}


gym.register("Claw-v0", entry_point="arcade:Claw", max_episode_steps=3)
