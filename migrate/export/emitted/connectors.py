"""Connectors that feed an RLModule as old RLlib fed the original."""

import numpy as np
import tree
from gymnasium import spaces
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.connectors.env_to_module import MeanStdFilter
from ray.rllib.connectors.env_to_module.observation_preprocessor import (
    SingleAgentObservationPreprocessor,
)
from ray.rllib.utils.spaces.space_utils import flatten_to_single_ndarray


class AddPreviousStep(ConnectorV2):
    """Adds the last action and reward to the batch. Both are zero when an episode starts."""

    def __init__(self, *args, for_learner=False, **kwargs):
        super().__init__(*args, for_learner=for_learner, **kwargs)
        self.for_learner = for_learner

    def __call__(self, *, rl_module, batch, episodes, **kwargs):
        for episode in self.single_agent_episode_iterator(episodes, not self.for_learner):
            times = range(len(episode)) if self.for_learner else [len(episode)]
            for time in times:
                action, reward = self.step_before(episode, time)
                self.add_batch_item(batch, "prev_actions", action, episode)
                self.add_batch_item(batch, "prev_rewards", np.float32(reward), episode)
        return batch

    def step_before(self, episode, time):
        space = episode.action_space
        is_first = time == 0 and episode.t_started == 0
        before = {"indices": time - 1, "neg_index_as_lookback": True}
        action = space.sample() if is_first else episode.get_actions(**before)
        if isinstance(space, (spaces.Tuple, spaces.Dict)):
            action = flatten_to_single_ndarray(action)
        if is_first:
            return np.zeros_like(action), 0.0
        return np.asarray(action), episode.get_rewards(**before)


class ScaleAtariMemory(SingleAgentObservationPreprocessor):
    """Old RLlib took any array of 128 numbers for an Atari's memory, and scaled it."""

    def preprocess(self, observation, episode):
        def scale(part):
            return (np.float32(part) - 128) / 128 if np.shape(part) == (128,) else part

        return tree.map_structure(scale, observation)


class RestoredFilter(MeanStdFilter):
    """Scales observations, starting from the statistics that the policy was trained with."""

    def __init__(self, *, statistics, **kwargs):
        super().__init__(clip_by_value=np.inf, **kwargs)
        self.statistics = statistics

    def _init_new_filters(self):
        super()._init_new_filters()
        running = self._filters[None].running_stats
        with np.load(self.statistics) as saved:
            running.num_pushes = int(saved["count"])
            running.mean_array = saved["mean"].reshape(running.shape)
            running.sum_sq_diff_array = saved["squares"].reshape(running.shape)


def share_weights(algorithm, **kwargs):
    """RLlib hands a spec's weights to remote runners, but not to a local one beside them."""
    algorithm.env_runner_group.sync_weights(
        from_worker_or_learner_group=algorithm.learner_group, inference_only=True
    )
