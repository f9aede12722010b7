"""Which algorithm an old trial ran, and what today's Ray needs to run the same one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from rnn_migrate.knowledge import losses
from rnn_migrate.knowledge.releases import RayVersion, has_todays_gaussian_entropy
from rnn_migrate.training.corrections import (
    Correction,
    OldConfig,
    for_actor_critic,
    for_ppo,
    for_schedules,
)

ALGORITHMS = ("PPO", "IMPALA", "A3C", "A2C", "PG")

# One update from each whole batch, which is all that A2C and PG need of PPO's training step.
_WHOLE_BATCHES = {
    "num_epochs": 1,
    "minibatch_size": 0,
    "simple_optimizer": True,
    "vf_clip_param": 1e9,  # which only keeps that step from warning about large rewards
}


@dataclass(frozen=True)
class Recipe:
    algorithm: str
    ray: RayVersion
    target: str  # "tf", which serves tf2 as well, "torch" or "rlmodule"
    trained_on: str = "tf"
    # What a config could choose. See `for_config`.
    bootstraps_at_time_limits: bool = False
    keeps_last_step: bool = False
    has_rmsprop: bool = False
    gaussian_entropy: bool = True  # whether one may count in the loss
    has_simple_optimizer: bool = False
    reports_unclipped_rewards: bool = False  # asked for by a script that may clip them

    def for_config(self, old: OldConfig) -> Recipe:
        return replace(
            self,
            algorithm=self.algorithm if old.get("vtrace", True) else "A2C",
            bootstraps_at_time_limits=bool(old.get("no_done_at_end") or old.get("soft_horizon")),
            has_simple_optimizer=old.get("simple_optimizer") is True,
            keeps_last_step=old.get("vtrace_drop_last_ts") is False,
            has_rmsprop=old.get("opt_type", "adam") != "adam",
            gaussian_entropy=bool(old.get("entropy_coeff", 1) or old.get("entropy_coeff_schedule")),
        )

    @property
    def loss(self) -> str:
        return "A2C" if self.algorithm == "A3C" else self.algorithm

    @property
    def base(self) -> str:
        """Today's algorithm whose sampling and config it uses."""
        return "IMPALA" if self.algorithm == "IMPALA" else "PPO"

    @property
    def class_name(self) -> str | None:
        """None where today's own class trains in the same way."""
        return f"Classic{self.algorithm}" if self.parts or self.fixed_settings else None

    @property
    def parts(self) -> dict[str, dict[str, Any]]:
        """What today's policy or learner must do otherwise, each with the options that it takes.

        They become mixins in this order, so each wraps those after it.
        """
        parts: dict[str, dict[str, Any]] = {}
        if self.reports_unclipped_rewards and self.target != "rlmodule":
            parts["ClipRewardsLate"] = {}
        if losses.ends_returns_at_time_limits(self.ray) and not self.bootstraps_at_time_limits:
            parts["TimeLimitsEndReturns"] = {}
        if self.target == "rlmodule" and self.base == "IMPALA" and not self._drops_last_step:
            parts["Bootstraps"] = {}
        if self.target == "rlmodule":
            parts["DropExtraRows"] = {}
        if self.target == "rlmodule" and self.base == "PPO":
            parts["Advantages"] = {}
        elif self.loss in ("A2C", "PG"):
            parts["PlainAdvantages"] = {}
        elif self.loss == "PPO" and losses.shuffles_before_minibatches(self.ray):
            parts["ShuffleRows"] = {}
        if self.target != "rlmodule" and self.loss != "PPO":
            parts["WholeDummyBatch"] = {}
        if self.target == "tf":
            parts["SetIsTraining"] = {}
        was_halved = self.trained_on != "torch" and not has_todays_gaussian_entropy(self.ray)
        if was_halved and self.gaussian_entropy and self.loss != "PG":
            parts["HalveLogStdInEntropy"] = {}
        parts.update(self._loss_parts())
        if self.target == "tf" and self.loss in ("PPO", "A2C"):
            parts["ClipGradients"] = {}
        elif self.target == "torch" and self._clips_each_variable:
            parts["ClipEachGradient"] = {}
        if self.trained_on != "torch" or self.target == "tf":
            is_keras = self.trained_on == "tf2" and losses.eager_mode_has_keras_adam(self.ray)
            parts["SameOptimizer"] = {"adam_epsilon": 1e-7} if is_keras else {}
        elif self.has_rmsprop and self.target == "rlmodule":
            parts["RMSProp"] = {}
        return parts

    def _loss_parts(self) -> Iterator[tuple[str, dict[str, Any]]]:
        is_learner = self.target == "rlmodule"
        if self.loss == "PPO" and losses.clips_value_change(self.ray):
            yield "ClipValueChange", {}
        elif self.loss == "A2C":
            if self.trained_on == "torch" and losses.torch_a3c_averages_values_and_entropy(
                self.ray
            ):
                is_summed = losses.torch_a3c_sums_entropy(self.ray)
                yield "AverageValuesAndEntropy", {"sums_entropy": True} if is_summed else {}
            is_masked = losses.a3c_masks_padding(self.ray)
            yield "ActorCriticLoss", {} if is_masked else {"masks_padding": False}
        elif self.loss == "PG":
            if not is_learner:
                yield "DiscountedReturns", {}
            yield "PolicyGradientLoss", {}
        elif self.loss == "IMPALA" and (self._drops_last_step or is_learner):
            options = {
                "drops_last_step": self._drops_last_step and is_learner,
                "skips_another_recurrent_step": losses.vtrace_mask_is_one_short(self.ray),
                "reads_behaviour_logits": losses.vtrace_reads_behaviour_logits(self.ray),
            }
            yield "VTraceLoss", {name: True for name in options if options[name]}

    @property
    def samples_whole_rounds(self) -> bool:
        """A fragment from every runner, as often as it takes to fill a batch."""
        is_simple = self.has_simple_optimizer or self.trained_on != "tf"
        return self.loss != "PPO" or is_simple or losses.ppo_samples_whole_rounds(self.ray)

    @property
    def _drops_last_step(self) -> bool:
        return losses.vtrace_drops_last_step(self.ray) and not self.keeps_last_step

    @property
    def differs_at_time_limits(self) -> bool:
        """V-trace ran on into the next episode's rows, which a learner does not get in order."""
        is_learner = (self.base, self.target) == ("IMPALA", "rlmodule")
        return is_learner and not losses.ends_returns_at_time_limits(self.ray)

    @property
    def _clips_each_variable(self) -> bool:
        is_tensorflows = self.loss == "IMPALA" and self.trained_on != "torch"
        return is_tensorflows and losses.tensorflow_impala_clips_each_variable(self.ray)

    @property
    def fixed_settings(self) -> dict[str, Any]:
        """The defaults of the class, which are part of the algorithm and no choice of a user's."""
        settings: dict[str, Any] = {}
        if self.loss in ("A2C", "PG"):
            settings |= _WHOLE_BATCHES
        if self.target == "rlmodule":
            settings["grad_clip_by"] = "norm" if self._clips_each_variable else "global_norm"
            settings |= {"use_critic": False} if self.loss == "PG" else {}
        elif self.target == "tf" and self.loss == "IMPALA" and not self._clips_each_variable:
            # With this on, each variable's gradient is clipped on its own.
            settings["_tf_policy_handles_more_than_one_loss"] = False
        return settings

    def corrections(self, old: OldConfig) -> dict[str, Any]:
        """Today's settings that a mere renaming of `old` would get wrong."""
        return {
            key: value for one in self.each_correction(old) for key, value in one.settings.items()
        }

    def notes(self, old: OldConfig) -> list[str]:
        return [one.note for one in self.each_correction(old) if one.note]

    def each_correction(self, old: OldConfig) -> Iterator[Correction]:
        yield from for_schedules(old, self.loss, self.ray, self.trained_on, self.target)
        if self.loss == "PPO":
            yield from for_ppo(old, self.ray, self.trained_on)
        elif self.loss == "A2C":
            yield from for_actor_critic(old, self.algorithm == "A3C")
        if self.differs_at_time_limits:
            yield Correction(
                {},
                "Without a recurrent model, V-trace now stops at a time limit, where it ran on "
                "into the next episode. --to torch keeps that.",
            )
        if self.has_rmsprop and (self.trained_on, self.target) == ("torch", "tf"):
            note = "TensorFlow's RMSProp takes other steps than PyTorch's. --to torch keeps them."
            yield Correction({}, note)
