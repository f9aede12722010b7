import gym
import numpy as np
from gym import spaces
from gym.utils import EzPickle, seeding


class Recall(gym.Env, EzPickle):
    def __init__(self, length=4):
        EzPickle.__init__(self, length)
        self.length = length
        self.observation_space = spaces.Dict({"mask": spaces.MultiBinary(3), "cue": spaces.Discrete(3)})
        self.action_space = spaces.Discrete(3)
        self.np_random = None
        self.seed()

    def seed(self, seed=None):
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def reset(self, cue=None):
        self.cue = self.np_random.randint(3) if cue is None else cue
        self.t = 0
        return self._get_obs()

    def _get_obs(self):
        return {"cue": self.cue if self.t == 0 else 0, "mask": np.ones(3, dtype=np.int8)}

    def step(self, action: int):
        self.t += 1
        if self.t < self.length:
            return self._get_obs(), 0, False, {}
        else:
            return self._get_obs(), 1, True, {}


class Flat(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Box(0, 1, (spaces.flatdim(env.observation_space),))

    def observation(self, obs):
        return spaces.flatten(self.env.observation_space, obs)


ENVS = {"recall": Recall}


def create(name, **kwargs):
    return Flat(ENVS[name](**kwargs))
