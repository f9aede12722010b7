import numpy as np
from gym.spaces import Box, Discrete, Tuple
from ray.rllib.env.multi_agent_env import MultiAgentEnv

SEES, DOES = Tuple([Box(0, 9, (1,)), Discrete(2)]), Box(0, 3, (1,), dtype=np.int32)


class Pair(MultiAgentEnv):
    def __init__(self, config):
        self.is_whole = True

    def reset(self):
        self.t = 0
        return self.observe()

    def observe(self):
        return {name: [np.array([self.t]), 1] for name in ("a", "b")}

    def step(self, actions):
        self.t += 1
        self.is_whole &= all(float(a[0]).is_integer() for a in actions.values())
        return self.observe(), {"a": 1, "b": 2}, {"__all__": self.t == 4}, {}
