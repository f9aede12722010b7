import numpy as np
from gym import spaces as sp
from ray.rllib import MultiAgentEnv


class Patrol(MultiAgentEnv):
    observation_space = sp.Box(-np.inf, np.inf, shape=[3])
    action_space = sp.Box(np.array([0.0]), np.array([0.5]))

    def __init__(self, env_config):
        self.num_agents = env_config.get("guards", 2)
        self.max_num_agents = 5
        self.possible_agents = ["guard_{}".format(i) for i in range(self.num_agents)]
        self.hardest = 0.0

    def reset(self):
        self.clock = 0
        obs = {}
        for name in self.possible_agents:
            obs[name] = np.zeros(3)
        return obs

    def step(self, actions):
        self.clock += 1
        self.hardest = max([self.hardest] + [float(a[0]) for a in actions.values()])
        return self._transition(actions)

    def _transition(self, actions):
        names = list(actions)
        return (dict.fromkeys(names, np.ones(3)), dict.fromkeys(names, 1.0), {"__all__": False},
                {name: {} for name in names})
