"""A task that needs memory, written without gym so that old and current Ray can both wrap it."""

import numpy as np

CUES = 3
STEPS = 4
CHANCE = (STEPS - 1) / CUES
# Far from zero mean and unit spread, so that a policy is lost without its observation filter.
SCALE = np.array([30.0, 0.002, 5.0, 1.0, 100.0, 1.0])
OFFSET = np.array([100.0, 0.0, -40.0, 7.0, 0.0, 3.0])


class Recall:
    """The first observation shows a cue. Each later step pays 1 for repeating it unseen."""

    def __init__(self, seed):
        self.random = np.random.RandomState(seed)

    def reset(self):
        self.cue, self.time = self.random.randint(CUES), 0
        return self._observe()

    def step(self, action):
        reward = float(self.time > 0 and action == self.cue)
        self.time += 1
        return self._observe(), reward, self.time == STEPS

    def _observe(self):
        signal = 0.1 * self.random.randn(len(SCALE))
        signal[-1] = 0.0  # a feature that never varies
        if self.time == 0:
            signal[self.cue] += 1.0
        return (signal * SCALE + OFFSET).astype(np.float32)


def play(act, initial_state, steps=1000, seed=1):
    """The actions taken and the mean return. `act(obs, state, action, reward)` takes one step."""
    task, actions, total = Recall(seed), [], 0.0
    while len(actions) < steps:
        obs, state, action, reward, done = task.reset(), initial_state, 0, 0.0, False
        while not done:
            action, state = act(obs, state, action, reward)
            obs, reward, done = task.step(action)
            actions.append(int(action))
            total += reward
    return actions, total / (len(actions) / STEPS)
