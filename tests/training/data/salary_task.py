"""A task whose returns are in the hundreds, without gym so that any Ray can wrap it."""

import numpy as np

STEPS = 10


class Salary:
    """Each step pays 30, and 1 more for the first action."""

    def reset(self):
        self.time = 0
        return self._observe()

    def step(self, action):
        self.time += 1
        return self._observe(), 30.0 + float(action == 0), self.time == STEPS

    def _observe(self):
        return np.cos(np.arange(6) * self.time / STEPS).astype(np.float32)
