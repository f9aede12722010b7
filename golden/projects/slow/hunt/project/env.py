import numpy as np
from gym import spaces
from ray import rllib


class Hunt(rllib.MultiAgentEnv):
    def __init__(self, env_config):
        self.n_prey = env_config["n_prey"]
        self.agents = ["wolf"] + ["sheep_%d" % i for i in range(self.n_prey)]
        self.observation_space = spaces.Box(-1.0, 1.0, (3,))
        self.action_space = spaces.Discrete(4)
        self.dones = set()

    def _obs(self, name):
        return np.array([self.t / 10.0, len(self.agents) / 10.0, name == "wolf"], dtype=float)

    def reset(self):
        self.t = 0
        self.agents = ["wolf"] + ["sheep_%d" % i for i in range(self.n_prey)]
        return {a: self._obs(a) for a in self.agents}

    def step(self, action_dict):
        self.t += 1
        obs, rew, done, info = {}, {}, {}, {}
        for name, action in action_dict.items():
            eaten = name != "wolf" and self.t == 2 * (int(name[-1]) + 1)
            obs[name], rew[name], done[name], info[name] = self._obs(name), 0.5, eaten, {"eaten": int(eaten)}
            if eaten:
                rew[name] = -1
                self.agents.remove(name)
        done["__all__"] = len(self.agents) == 1
        return obs, rew, done, info
