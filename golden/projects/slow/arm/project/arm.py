from collections import OrderedDict

import gym
import numpy as np
from gym import spaces


class Arm(gym.Env):
    def __init__(self, config):
        self.limit = config["limit"]
        self.observation_space = spaces.Dict(OrderedDict([
            ("target", spaces.Box(-1, 1, (2,))),
            ("grip", spaces.Discrete(2)),
            ("angle", spaces.Box(-np.pi, np.pi, ())),
        ]))
        self.action_space = spaces.Tuple((spaces.Discrete(2), spaces.Box(-1, 1, (1,))))

    def reset(self):
        self.t = 0
        return self.obs(0)

    def obs(self, grip):
        return OrderedDict(target=np.array([0.1, 0.2]), grip=grip, angle=np.array(0.5))

    def step(self, action):
        grip, torque = action
        assert abs(torque[0]) <= 1
        self.t += 1
        return self.obs(int(grip)), 1.0, self.t >= self.limit, {}
