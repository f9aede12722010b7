from collections import deque

import gym
import numpy as np


class Stack(gym.Wrapper):
    def __init__(self, env, k):
        gym.Wrapper.__init__(self, env)
        self.k = k
        self.frames = deque([], maxlen=k)
        self.observation_space = gym.spaces.Box(0, 1, (k * env.observation_space.shape[0],))

    def reset(self):
        ob = self.env.reset()
        for _ in range(self.k):
            self.frames.append(ob)
        return np.concatenate(self.frames)

    def step(self, action):
        ob, reward, done, info = self.env.step(action)
        self.frames.append(ob)
        return np.concatenate(self.frames), reward, done, info


class Repeat(gym.Wrapper):
    def step(self, action):
        total = 0.0
        for _ in range(2):
            obs, reward, done, info = super().step(action)
            total += reward
            if done:
                break
        return obs, total, done, info


class Scale(gym.RewardWrapper):
    def reward(self, reward):
        return reward * 0.5


WRAPPERS = [Repeat, Scale]


def make_env(config):
    import gym_maze  # noqa
    env = gym.make(config["name"])
    for wrapper in WRAPPERS:
        env = wrapper(env)
    return Stack(env, config["frames"])
