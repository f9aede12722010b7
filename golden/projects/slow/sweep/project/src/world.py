import random

import gym
import numpy as np
from gym.wrappers import TimeLimit


class Base(gym.Env):
    reward_range = (-1, 1)

    def seed(self, seed=None):
        random.seed(seed)

    def step(self, action):
        self.apply(action)
        done = self.finished()
        info = {"pos": self.pos}
        return (self.observe(),
                self.reward(),  # shaped
                done,
                info)

    def reset(self):
        self.pos = 0
        obs = self.observe()
        return obs


class Drift(Base):
    def __init__(self):
        high = np.array([99., 1.])
        self.observation_space = gym.spaces.Box(-high, high)
        self.action_space = gym.spaces.Discrete(3)

    def apply(self, action):
        self.pos += 1

    def finished(self):
        return self.pos > 50

    def observe(self):
        return np.array([self.pos, 1], dtype=np.float)

    def reward(self):
        return 0.25


class Repeat(gym.Wrapper):
    def step(self, action):
        total = 0
        for _ in range(2):
            obs, r, d, i = self.env.step(action)
            total += r
            if d:
                break
        return obs, total, d, i


class Scale(gym.ObservationWrapper):
    def observation(self, obs):
        return obs / 2


def make_env(config=None):
    return Scale(Repeat(TimeLimit(Drift(), max_episode_steps=8)))
