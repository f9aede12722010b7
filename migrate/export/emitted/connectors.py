"""What it takes to feed an exported model as old RLlib fed the original."""

import numpy as np
import tree
from gymnasium import spaces
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.connectors.env_to_module import MeanStdFilter
from ray.rllib.connectors.env_to_module.observation_preprocessor import (
    SingleAgentObservationPreprocessor,
)
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.utils.filter import MeanStdFilter as RunningFilter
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


def require_sorted_keys(space):
    """The model finds each part of a Dict at its place among the sorted keys."""
    space = getattr(space, "original_space", space)
    if isinstance(space, spaces.Dict) and list(space) != sorted(space):
        raise ValueError(f"Sort the keys of the observation space, as Dict({{...}}) does: {space}")
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            require_sorted_keys(part)


class ScaleAtariMemory(SingleAgentObservationPreprocessor):
    """Old RLlib took any array of 128 numbers for an Atari's memory, and scaled it."""

    def preprocess(self, observation, episode):
        def scale(part):
            return (np.float32(part) - 128) / 128 if np.shape(part) == (128,) else part

        return tree.map_structure(scale, observation)


class RestoredFilter(MeanStdFilter):
    """Scales each policy's observations, starting from the statistics that it was trained with."""

    def __init__(self, *, folder, **kwargs):
        super().__init__(clip_by_value=np.inf, **kwargs)
        self.folder = folder

    def __call__(self, *, batch, episodes, **kwargs):
        if self._filters is None:
            self._init_new_filters()
        for episode in self.single_agent_episode_iterator(episodes):
            if scale := self._filters.get(episode.module_id or DEFAULT_MODULE_ID):
                scaled = scale(episode.get_observations(-1), update=self._update_stats)
                episode.set_observations(at_indices=-1, new_data=scaled)
        return batch

    def merge_states(self, states):
        merged = self.get_state()
        for policy in merged:  # RLlib's own expects every filter to have the same shape.
            merged = super().merge_states([{policy: state[policy]} for state in states])
        return merged

    def _init_new_filters(self):
        self._filters = {}
        for path in sorted(self.folder.glob("*.filter.npz")):
            with np.load(path) as saved:
                scale = RunningFilter(np.array([saved["mean"].size]), clip=self.clip_by_value)
                scale.running_stats.num_pushes = int(saved["count"])
                scale.running_stats.mean_array = saved["mean"].ravel()
                scale.running_stats.sum_sq_diff_array = saved["squares"].ravel()
            self._filters[path.name.removesuffix(".filter.npz")] = scale
        if not self._filters:
            raise FileNotFoundError(f"{self.folder} lacks the statistics, <policy>.filter.npz")


class ClipRewards(ConnectorV2):
    """Clips the rewards that are learned from. The new API stack ignores `clip_rewards`."""

    def __init__(self, *args, limit, **kwargs):
        super().__init__(*args, limit=limit, **kwargs)
        self.limit = limit

    def __call__(self, *, batch, episodes, **kwargs):
        for episode in self.single_agent_episode_iterator(episodes, False):
            for reward in np.float32(episode.get_rewards(slice(0, len(episode)))):
                limit = self.limit
                clipped = np.sign(reward) if limit is True else np.clip(reward, -limit, limit)
                self.add_batch_item(batch, "rewards", np.float32(clipped), episode)
        return batch


def share_weights(algorithm, **kwargs):
    """RLlib hands a spec's weights to remote runners, but not to a local one beside them."""
    algorithm.env_runner_group.sync_weights(
        from_worker_or_learner_group=algorithm.learner_group, inference_only=True
    )
