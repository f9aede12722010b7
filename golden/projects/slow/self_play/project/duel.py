import gym
import numpy as np
from ray.rllib.env.multi_agent_env import MultiAgentEnv

OBS = gym.spaces.Dict({"board": gym.spaces.Box(0, 9, (2, 3)), "turn": gym.spaces.Discrete(2)})
ACT = gym.spaces.Discrete(3)


class Duel(MultiAgentEnv):
    """The players take turns."""

    def __init__(self, config=None):
        self.moves = 0

    def _see(self, player):
        return {"turn": player, "board": np.full((2, 3), self.moves)}

    def reset(self):
        self.moves = 0
        return {0: self._see(0)}

    def step(self, actions):
        self.moves += 1
        if self.moves == 4:
            return ({p: self._see(p) for p in (0, 1)}, {0: 1, 1: -1}, {"__all__": True}, {})
        player = self.moves % 2
        result = {player: self._see(player)}, {player: 0}, {"__all__": False}, {}
        return result
