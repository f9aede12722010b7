import numpy as np
from gym.spaces.box import Box
from gym.spaces.discrete import Discrete
from ray.rllib.env import MultiAgentEnv


class Base(object):
    def __init__(self, n):
        self.n, self.time = n, 0

    def reset(self):
        self.time = 0
        return self.get_state()

    def step(self, actions):
        self.time += 1
        state = self.get_state()
        done = {key: False for key in state}
        done["__all__"] = False
        return state, {key: 0.1 for key in state}, done, {key: {} for key in state}


class Lights(Base, MultiAgentEnv):
    @property
    def observation_space(self):
        return Box(low=0, high=1, shape=(2,), dtype=np.float32)

    @property
    def action_space(self):
        return Discrete(2)

    def get_state(self):
        return {"light%d" % i: np.array([i / self.n, self.time % 2]) for i in range(self.n)}

    def reset(self):
        obs = super().reset()
        self.first = obs["light0"]
        return obs


def make_create_env(params, version=0):
    name = "Lights-v{}".format(version)

    def create_env(*_):
        return Lights(params["n"])

    return create_env, name
