import numpy as np
from gym.spaces import Box, Discrete, Tuple
from ray.rllib.env import MultiAgentEnv


class Junction(MultiAgentEnv):
    """Cars enter one after another, and leave after three steps."""

    def __init__(self, num_agents=3):
        self.num_agents = num_agents
        self.agents = {}
        self.observation_space = Tuple([Box(0, 10, (1,)), Discrete(2)])
        self.action_space = Discrete(2)

    def _obs(self, name):
        return ([self.agents[name]], self.t % 2)

    def reset(self):
        self.t, self.left = 0, 0
        self.agents = {"car_0": 0}
        return {"car_0": self._obs("car_0")}

    def step(self, action_dict):
        self.t += 1
        obs, rew, done, info = {}, {}, {}, {}
        for name in action_dict:
            self.agents[name] += 1
            obs[name], rew[name], info[name] = self._obs(name), 1.0, {"speed": 2}
            done[name] = self.agents[name] == 3
            if done[name]:
                del self.agents[name]
                self.left += 1
        if self.t < self.num_agents:
            name = "car_{}".format(self.t)
            self.agents[name] = 0
            obs[name], rew[name], done[name], info[name] = self._obs(name), 0.0, False, {}
        done["__all__"] = self.left == self.num_agents
        return obs, rew, done, info
