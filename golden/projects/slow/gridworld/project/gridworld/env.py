import gym
import numpy as np
from gym import spaces


class GridWorld(gym.Env):
    """Walk to the corner."""

    def __init__(self, env_config=None):
        env_config = env_config or {}
        self.n = env_config.get("n", 4)
        self.action_space = spaces.Discrete(4)
        self.observation_space = spaces.Dict({
            "pos": spaces.MultiDiscrete([self.n, self.n]),
            "keys": spaces.MultiBinary(3),
            "clock": spaces.Box(0, np.inf, shape=()),
        })
        self.rng = np.random.RandomState(env_config.get("seed", 0))

    def _observe(self):
        return dict(pos=self.pos, keys=[0, 1, 0], clock=np.array(self.t, dtype=np.float32))

    def reset(self):
        self.t = 0
        self.pos = self.rng.randint(self.n, size=2)
        return self._observe()

    def step(self, a):
        self.t += 1
        info = dict(success=self.t == 5)
        result = (self._observe(), -0.25, self.t == 5, info)
        return result


if __name__ == "__main__":
    e = GridWorld()
    print(e.reset(), e.step(0))
