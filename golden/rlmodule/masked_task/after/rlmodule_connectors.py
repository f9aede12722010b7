"""Connectors that feed an RLModule as the old API stack fed its model."""

import numpy as np
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.core import DEFAULT_MODULE_ID


def pooled(first, second):
    """The count, mean and sum of squared deviations of two samples together."""
    count, gap = first[0] + second[0], second[1] - first[1]
    share = second[0] / max(count, 1)
    squares = first[2] + second[2] + gap**2 * first[0] * share
    return count, first[1] + gap * share, squares


class RestoredFilter(ConnectorV2):
    """Runs `steps`, then scales each policy's observations by its running statistics.

    RLlib merges the runners' statistics only for a pipeline's first connector, which
    is why the steps before the scaling are in here.
    """

    NOTHING = (0, 0.0, 0.0)

    def __init__(self, steps, statistics=None, only_policy=DEFAULT_MODULE_ID):
        self.steps, self.only_policy, self.update_stats = steps, only_policy, True
        self.shared, self.recent = dict(statistics or {}), {}
        super().__init__()

    def recompute_output_observation_space(self, observation_space, action_space):
        for step in self.steps:
            step.input_action_space = action_space
            step.input_observation_space = observation_space
            observation_space = step.observation_space
        return observation_space

    def __call__(self, *, batch, episodes, **kwargs):
        for step in self.steps:
            batch = step(batch=batch, episodes=episodes, **kwargs)
        for episode in self.single_agent_episode_iterator(episodes):
            policy = episode.module_id or self.only_policy
            scaled = self.scale(policy, np.float64(episode.get_observations(-1)))
            episode.set_observations(at_indices=-1, new_data=np.float32(scaled))
        return batch

    def scale(self, policy, observation):
        recent = self.recent.get(policy, self.NOTHING)
        if self.update_stats:
            recent = self.recent[policy] = pooled(recent, (1, observation, 0.0))
        count, mean, squares = pooled(self.shared.get(policy, self.NOTHING), recent)
        return (observation - mean) / (np.sqrt(squares / max(count - 1, 1)) + 1e-6)

    def get_state(self, *args, **kwargs):
        return {"shared": dict(self.shared), "recent": dict(self.recent)}

    def set_state(self, state):
        self.shared, self.recent = dict(state["shared"]), dict(state["recent"])

    def merge_states(self, states):
        for state in states:
            for policy, recent in state["recent"].items():
                before = self.shared.get(policy, self.NOTHING)
                self.shared[policy] = pooled(before, recent)
        return self.get_state()
