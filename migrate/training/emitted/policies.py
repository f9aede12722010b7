"""Mixins for old-stack policies of either framework."""

import numpy as np
from ray.rllib.evaluation.postprocessing import compute_advantages


class WholeDummyBatch:
    """RLlib cuts its dummy batch to `train_batch_size`, which can split a sequence."""

    def _initialize_loss_from_dummy_batch(self, *args, **kwargs):
        config = self.config
        self.config = {**config, "train_batch_size": float("inf")}
        super()._initialize_loss_from_dummy_batch(*args, **kwargs)
        self.config = config


class ShuffleRows:
    """Without this, a minibatch is a run of consecutive steps."""

    def load_batch_into_buffer(self, batch, buffer_index=0):
        if not self.is_recurrent():
            batch.shuffle()
        return super().load_batch_into_buffer(batch, buffer_index)


class ClipRewardsLate:
    """Only the loss saw clipped rewards. Today the episodes' figures would too."""

    @property
    def agent_connectors(self):
        return vars(self).get("_connectors")

    @agent_connectors.setter
    def agent_connectors(self, pipeline):
        self._connectors = pipeline
        if pipeline is not None and self.config["clip_rewards"]:
            pipeline.remove("ClipRewardAgentConnector")

    def postprocess_trajectory(self, batch, other_agent_batches=None, episode=None):
        limit, rewards = self.config["clip_rewards"], batch["rewards"]
        if limit is True:
            batch["rewards"] = np.sign(rewards)
        elif limit:
            batch["rewards"] = np.clip(rewards, -limit, limit)
        return super().postprocess_trajectory(batch, other_agent_batches, episode)


class TimeLimitsEndReturns:
    """An episode that runs out of time is over: gym had only one `done`."""

    def postprocess_trajectory(self, batch, other_agent_batches=None, episode=None):
        if batch["truncateds"][-1]:
            batch["terminateds"][-1] = True
        return super().postprocess_trajectory(batch, other_agent_batches, episode)


class PlainAdvantages:
    """Keeps the advantages from PPO's training step, which would standardise them."""

    def postprocess_trajectory(self, batch, other_agent_batches=None, episode=None):
        batch = super().postprocess_trajectory(batch, other_agent_batches, episode)
        batch["plain_advantages"] = batch["advantages"]
        return batch

    def update_kl(self, sampled_kl):
        """There is no KL penalty to adapt."""


class DiscountedReturns:
    """The advantage is the return up to the end of the fragment, with no baseline."""

    def postprocess_trajectory(self, batch, other_agent_batches=None, episode=None):
        gamma = self.config["gamma"]
        return compute_advantages(batch, 0.0, gamma, use_gae=False, use_critic=False)
