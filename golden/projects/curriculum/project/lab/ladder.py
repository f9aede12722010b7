from collections import deque

import gym
import numpy as np
from gym.utils import seeding


class Ladder(gym.Env):
    metadata = {"render.modes": ["ansi"]}

    def __init__(self, rungs):
        self.rungs, self.level = rungs, 1
        self.action_space = gym.spaces.Discrete(2)
        self.observation_space = gym.spaces.Box(low=0, high=100, shape=(2,), dtype=np.float32)
        self.seed(3)

    def seed(self, seed=None):
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def set_level(self, level):
        self.level = level

    def _obs(self):
        return np.array([self.height, self.level])

    def reset(self):
        self.height = self.np_random.randint(5)
        return self._obs()

    def step(self, action):
        self.height += 1
        if self.height >= self.rungs:
            return self._obs(), 10, True, {"height": self.height}
        return self._obs(), self.level, False, {"level": self.level}

    def render(self, mode="ansi"):
        return "#" * self.height


class Halved(gym.RewardWrapper):
    def reward(self, reward):
        return reward / 2


class History(gym.Wrapper):
    def __init__(self, env, k):
        gym.Wrapper.__init__(self, env)
        self.frames = deque([], maxlen=k)
        self.observation_space = gym.spaces.Box(0, 100, shape=(2 * k,), dtype=np.float32)

    def reset(self, **kwargs):
        ob = self.env.reset(**kwargs)
        for _ in range(self.frames.maxlen):
            self.frames.append(ob)
        return np.concatenate(self.frames)

    def step(self, action):
        ob, reward, done, info = self.env.step(action)
        self.frames.append(ob)
        return np.concatenate(self.frames), reward, done, info


def build(options):
    env = gym.make("Ladder-v0")
    env = Halved(env)
    if options.get("history"):
        env = History(env, options["history"])
    return env
