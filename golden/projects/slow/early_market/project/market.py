import numpy as np
from gym.spaces import Box, Discrete
from ray.rllib.env import MultiAgentEnv


class Market(MultiAgentEnv):
    """Sellers leave one after another."""

    def __init__(self, num_agents=3):
        self.num_agents = num_agents
        self.agents = {"seller-%d" % i: i for i in range(num_agents)}

    @property
    def observation_space(self):
        return Box(0.0, 20.0, (2,))

    @property
    def action_space(self):
        return Discrete(3)

    def reset(self):
        self.day = 0
        return {name: [0, i] for name, i in self.agents.items()}

    def step(self, action_dict):
        self.day += 1
        obs, rew, done, info = {}, {}, {}, {}
        for name in action_dict:
            i = self.agents[name]
            obs[name], rew[name], done[name], info[name] = [self.day, i], 1.0 + i, self.day >= 2 + i, {}
        done["__all__"] = self.day >= 1 + self.num_agents
        return obs, rew, done, info
