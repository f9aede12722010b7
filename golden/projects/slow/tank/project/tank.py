import gym
import numpy as np
from gym.utils import seeding


class Tank(gym.Env):
    def __init__(self, env_config):
        self.action_space = gym.spaces.Box(low=-0.5, high=0.5, shape=(1,), dtype=np.float32)
        self.observation_space = gym.spaces.Box(low=-np.inf, high=np.inf, shape=(2,), dtype=np.float32)
        self.target = env_config.get("target", 1.0)
        self.seed(env_config.get("seed"))

    def seed(self, seed=None):
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def reset(self):
        self.level = self.np_random.uniform(0, 1)
        return np.array([self.level, self.target])

    def step(self, action):
        valve = float(action)
        assert -0.5 <= valve <= 0.5
        self.level += valve
        return np.array([self.level, self.target]), -3.0, False, {"valve": valve}


class Noisy(gym.ObservationWrapper):
    def observation(self, observation):
        return observation + 0.001 * self.np_random.randn(2)
