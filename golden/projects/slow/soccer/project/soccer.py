import numpy as np
from gym import spaces
from ray.rllib import MultiAgentEnv


class Soccer(MultiAgentEnv):
    def __init__(self, config):
        self.players = ["left_0", "left_1", "right_0"]
        self.observation_space = spaces.Box(-1, 1, (4,))
        self.action_space = spaces.Discrete(3)

    def reset(self):
        return dict(zip(self.players, np.zeros((3, 4))))

    def step(self, actions):
        rewards = {p: 1.0 if p.startswith("left") else -1.0 for p in actions}
        return self.reset(), rewards, dict(__all__=False), {}
