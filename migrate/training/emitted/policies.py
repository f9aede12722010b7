"""Mixins for algorithms, and for old-stack policies of either framework."""

from ray.rllib.evaluation.postprocessing import compute_advantages


class OldResultKeys:
    """Results have the figures of episodes at the top, and `timesteps_this_iter`."""

    def step(self):
        result = super().step()
        result.update(result.get("env_runners", {}))
        if "num_env_steps_sampled_this_iter" in result:
            result["timesteps_this_iter"] = result["num_env_steps_sampled_this_iter"]
        for policy_info in result.get("info", {}).get("learner", {}).values():
            policy_info.update(policy_info.get("learner_stats", {}))
        return result

    def evaluate(self, *args, **kwargs):
        result = super().evaluate(*args, **kwargs)
        return {**result, **result.get("env_runners", {})}


class CallsEvalFunction:
    """On the old API stack, RLlib now gives `custom_eval_function` no arguments."""

    def evaluate(self, *args, **kwargs):
        settings = vars(self.config)  # which is frozen
        key, workers = "custom_evaluation_function", self.eval_env_runner_group
        function = settings[key]
        settings[key] = function and (lambda: function(self, workers))
        try:
            return super().evaluate(*args, **kwargs)
        finally:
            settings[key] = function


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
