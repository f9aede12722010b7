import numpy as np
from gym import Env
from gym.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple


class Rooms(Env):
    def __init__(self):
        self.observation_space = Dict(view=Box(0, 255, (3, 3, 1), np.uint8), at=MultiDiscrete([5, 5]))
        self.action_space = Tuple([Discrete(4), Box(0, 1, (1,))])

    def reset(self):
        return self.step((0, [0.0]))[0]

    def step(self, action):
        move, speed = action
        obs = dict(view=np.zeros((3, 3, 1), np.uint8), at=np.array([1, 4]))
        return obs, -1.0, False, {}
