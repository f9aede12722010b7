import gym
import numpy as np
from gym.spaces import Box, Discrete, Tuple
from ray.rllib.env import MultiAgentEnv


class Flat(gym.Env):
    observation_space = Box(0, 20, (1,))
    action_space = Discrete(2)

    def reset(self):
        self.t = 0
        return np.array([0])

    def step(self, action):
        self.t += 1
        return np.array([self.t]), 1, self.t == 6, {}


class Layered(MultiAgentEnv):
    def __init__(self, env_config):
        self.flat = Flat()

    def reset(self):
        self.obs, self.jobs = self.flat.reset(), 0
        return {"boss": self.obs}

    def step(self, action_dict):
        if "boss" in action_dict:
            return self._boss_step(action_dict["boss"])
        return self._worker_step(list(action_dict.values())[0])

    def _boss_step(self, goal):
        self.goal, self.left = goal, 3
        self.jobs += 1
        self.worker = "worker_%d" % self.jobs
        return {self.worker: [self.obs, goal]}, {self.worker: 0}, {"__all__": False}, {}

    def _worker_step(self, action):
        self.left -= 1
        self.obs, reward, finished, _ = self.flat.step(action)
        obs, rew, done = {self.worker: [self.obs, self.goal]}, {self.worker: reward}, {"__all__": finished}
        if finished or not self.left:
            done[self.worker] = True
            obs["boss"], rew["boss"] = self.obs, 10
        return obs, rew, done, {}


WORKER_SPACE = Tuple([Flat.observation_space, Discrete(2)])
