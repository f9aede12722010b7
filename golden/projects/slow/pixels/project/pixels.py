import gym
import numpy as np


class Pixels(gym.Env):
    observation_space = gym.spaces.Box(0, 255, (5, 5, 3), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self):
        self.n = 0
        return self.render("rgb_array")

    def step(self, action):
        self.n += 1
        return self.render("rgb_array"), self.n, self.n == 3, {"lives": 3 - self.n}

    def render(self, mode="human"):
        return np.full((5, 5, 3), self.n, np.uint8)


class Gray(gym.ObservationWrapper):
    def __init__(self, env):
        gym.ObservationWrapper.__init__(self, env)
        self.observation_space = gym.spaces.Box(0, 1, env.observation_space.shape[:2] + (1,))

    def observation(self, frame):
        return frame.mean(-1, keepdims=True) / 255
