import gym
import numpy as np
from gym import spaces
from gym.utils import seeding


class InventoryEnv(gym.Env):
    metadata = {'render.modes': ['human']}

    def __init__(self, env_config=None):
        env_config = env_config or {}
        self.capacity = env_config.get('capacity', 20)
        self.days = env_config.get('days', 8)
        self.action_space = spaces.Discrete(5)
        self.observation_space = spaces.Box(low=0, high=self.capacity, shape=(2,), dtype=np.int32)
        self.seed(3)
        self.state = self.reset()

    def seed(self, seed=None):
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def reset(self):
        self.stock, self.day = 5, 0
        self.state = [self.stock, self.day]
        return self.state

    def step(self, action):
        assert self.action_space.contains(action)
        demand = self.np_random.randint(0, 4)
        self.stock = max(min(self.stock + action, self.capacity) - demand, 0)
        self.day += 1
        self.state = [self.stock, self.day]
        done = self.day == self.days
        return [self.state, 1, done, {'demand': demand}]

    def render(self, mode='human', close=False):
        print('CHECK day', self.day)
