import gym
import numpy as np
from ray.rllib import MultiAgentEnv


class Herd(gym.Env, MultiAgentEnv):
    def __init__(self, env_config):
        self.num_agents = env_config["sheep"] + 1
        self.agents = ["dog"] + ["sheep%d" % i for i in range(env_config["sheep"])]
        self.observation_space = gym.spaces.Box(-1, 1, (3, 3))
        self.action_space = gym.spaces.Discrete(4)

    def get_observation_space(self):
        return self.observation_space

    def reset(self):
        self.steps = 0
        return dict.fromkeys(self.agents, np.zeros((3, 3)))

    def step(self, action_dict):
        self.steps += 1
        observations, rewards, dones = {}, {}, {"__all__": False}
        for name in action_dict:
            observations[name] = np.eye(3)
            rewards[name] = 2 if name == "dog" else -1
            dones[name] = name == "sheep0" and self.steps == 2
        return observations, rewards, dones, {name: {} for name in action_dict}
