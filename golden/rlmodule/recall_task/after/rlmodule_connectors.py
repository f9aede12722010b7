"""Connectors that feed an RLModule as the old API stack fed its model."""

import numpy as np
from gymnasium import spaces
from ray.rllib.connectors.connector_v2 import ConnectorV2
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
