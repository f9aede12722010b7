"""Connectors that feed an RLModule as the old API stack fed its model."""

from pathlib import Path

import numpy as np
import tree
from gymnasium import spaces
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.connectors.env_to_module.observation_preprocessor import (
    SingleAgentObservationPreprocessor,
)
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.utils import force_list
from ray.rllib.utils.spaces.space_utils import flatten_to_single_ndarray


class AddPreviousStep(ConnectorV2):
    """Adds the last action and reward, which are zero when an episode starts."""

    def __init__(self, *args, for_learner=False, **kwargs):
        super().__init__(*args, for_learner=for_learner, **kwargs)
        self.for_learner = for_learner

    def __call__(self, *, rl_module, batch, episodes, **kwargs):
        for episode in self.single_agent_episode_iterator(
            episodes, not self.for_learner
        ):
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
        raise ValueError(
            f"Sort the keys of the observation space, as Dict({{...}}) does: {space}"
        )
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            require_sorted_keys(part)


class ScaleAtariMemory(SingleAgentObservationPreprocessor):
    """Old RLlib took any array of 128 numbers for an Atari's memory, and scaled it."""

    def preprocess(self, observation, episode):
        def scale(part):
            return (np.float32(part) - 128) / 128 if np.shape(part) == (128,) else part

        return tree.map_structure(scale, observation)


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
        saved = dict(statistics or {})
        self.shared, self.recent = {policy: saved[policy][:3] for policy in saved}, {}
        self.options = {policy: saved[policy][3:] for policy in saved}
        super().__init__()

    def recompute_output_observation_space(self, observation_space, action_space):
        for step in self.steps:
            step.input_action_space = action_space
            step.input_observation_space = observation_space
            observation_space = step.observation_space
        return observation_space

    def __call__(self, *, batch, episodes, **kwargs):
        stepped = list(self.single_agent_episode_iterator(episodes))
        given = [episode.get_observations(-1) for episode in stepped]
        for step in self.steps:
            batch = step(batch=batch, episodes=episodes, **kwargs)
        for index, episode in enumerate(stepped):
            policy = episode.module_id or self.only_policy
            scaled = self.scale(policy, np.float64(episode.get_observations(-1)))
            keeps_type, limit = self.options.get(policy) or (False, 0.0)
            scaled = np.clip(scaled, -limit, limit) if limit else scaled
            if keeps_type:  # From Ray 1.10, whole numbers came out as whole numbers.
                scaled = scaled.astype(np.asarray(given[index]).dtype)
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


def saved_statistics(folder):
    found = {}
    for path in Path(folder).glob("*.filter.npz"):
        with np.load(path) as saved:
            sums = int(saved["count"]), saved["mean"].ravel(), saved["squares"].ravel()
            options = bool(saved.get("keeps_type")), float(saved.get("clip", 0))
        found[path.name.removesuffix(".filter.npz")] = (*sums, *options)
    if not found:
        raise FileNotFoundError(f"{folder} lacks the statistics, <policy>.filter.npz")
    return found


class ClipRewards(ConnectorV2):
    """Clips the rewards that are learned from, which the new API stack does not."""

    def __init__(self, *args, limit, **kwargs):
        super().__init__(*args, limit=limit, **kwargs)
        self.limit = limit

    def __call__(self, *, batch, episodes, **kwargs):
        for episode in self.single_agent_episode_iterator(episodes, False):
            for reward in np.float32(episode.get_rewards(slice(0, len(episode)))):
                limit = self.limit
                clipped = (
                    np.sign(reward) if limit is True else np.clip(reward, -limit, limit)
                )
                self.add_batch_item(batch, "rewards", np.float32(clipped), episode)
        return batch


class LoadWeights:
    """Loads modules once. With `load_state_path`, later checkpoints need that path."""

    def __init__(self, paths):
        self.paths = paths

    def __call__(self, *, algorithm, **kwargs):
        for module_id, path in self.paths.items():
            component = f"learner_group/learner/rl_module/{module_id}"
            algorithm.restore_from_path(path, component=component)
        # RLlib drops its own update of a remote runner while the first is under way.
        state = {"rl_module": algorithm.learner_group.get_weights()}
        algorithm.env_runner_group.foreach_env_runner(lambda one: one.set_state(state))
        settings, key = vars(algorithm.config), "callbacks_on_algorithm_init"
        settings[key] = [c for c in settings[key] if not isinstance(c, LoadWeights)]


def load_at_start(config, paths):
    """`paths` are the folders of saved modules, by the ids that `config` gives them."""
    on_init = [*force_list(config.callbacks_on_algorithm_init), LoadWeights(paths)]
    config.callbacks(on_algorithm_init=on_init)
