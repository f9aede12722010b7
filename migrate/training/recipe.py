"""Which algorithm an old trial ran, and what today's Ray needs to run the same one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from rnn_migrate.knowledge import losses
from rnn_migrate.knowledge.releases import RayVersion

ALGORITHMS = ("PPO", "IMPALA", "A3C", "A2C", "PG")
OldConfig = Mapping[str, Any]  # under the old names, with that release's defaults filled in

# One update from each whole batch, which is all that A2C and PG need of PPO's training step.
_WHOLE_BATCHES = {
    "num_epochs": 1,
    "minibatch_size": 0,
    "simple_optimizer": True,
    "vf_clip_param": math.inf,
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

    def for_config(self, old: OldConfig) -> Recipe:
        return replace(
            self,
            algorithm=self.algorithm if old.get("vtrace", True) else "A2C",
            bootstraps_at_time_limits=bool(old.get("no_done_at_end") or old.get("soft_horizon")),
            keeps_last_step=old.get("vtrace_drop_last_ts") is False,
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
        return f"Classic{self.loss}" if self.parts or self.fixed_settings else None

    @property
    def parts(self) -> dict[str, dict[str, Any]]:
        """What today's policy or learner must do otherwise, each with the options that it takes."""
        parts: dict[str, dict[str, Any]] = {}
        if losses.ends_returns_at_time_limits(self.ray) and not self.bootstraps_at_time_limits:
            parts["TimeLimitsEndReturns"] = {}
        if self.target == "rlmodule" and self.base == "PPO":
            parts["Advantages"] = {}
        elif self.loss in ("A2C", "PG"):
            parts["PlainAdvantages"] = {}
        elif losses.shuffles_before_minibatches(self.ray) and self.loss == "PPO":
            parts["ShuffleRows"] = {}
        if self.target == "tf":
            parts["SetIsTraining"] = {}
        parts.update(self._loss_parts())
        if self.target == "tf" and self.loss in ("PPO", "A2C"):
            parts["ClipGradients"] = {}
        if self.trained_on != "torch":
            is_keras = losses.has_keras_adam(self.ray, self.trained_on)
            parts["SameOptimizer"] = {"adam_epsilon": 1e-7} if is_keras else {}
        return parts

    def _loss_parts(self) -> Iterator[tuple[str, dict[str, Any]]]:
        is_learner = self.target == "rlmodule"
        if self.loss == "PPO" and losses.clips_value_change(self.ray):
            yield "ClipValueChange", {}
        elif self.loss == "A2C":
            is_masked = is_learner or losses.a3c_masks_padding(self.ray)
            yield "ActorCriticLoss", {} if is_masked else {"masks_padding": False}
        elif self.loss == "PG":
            if not is_learner:
                yield "DiscountedReturns", {}
            yield "PolicyGradientLoss", {}
        elif self.loss == "IMPALA":
            drops = losses.vtrace_drops_last_step(self.ray) and not self.keeps_last_step
            reads_logits = losses.vtrace_reads_behaviour_logits(self.ray)
            options = {
                "drops_last_step": drops and is_learner,
                "skips_another_recurrent_step": losses.vtrace_mask_is_one_short(self.ray),
                "reads_behaviour_logits": reads_logits and not is_learner,
            }
            if drops or is_learner:
                yield "VTraceLoss", {name: True for name in options if options[name]}

    @property
    def fixed_settings(self) -> dict[str, Any]:
        """The defaults of the class, which are part of the algorithm and no choice of a user's."""
        settings: dict[str, Any] = {}
        if self.loss in ("A2C", "PG"):
            settings |= _WHOLE_BATCHES
        if self.target == "rlmodule":
            settings["grad_clip_by"] = "global_norm"
            settings |= {"use_critic": False} if self.loss == "PG" else {}
        elif self.target == "tf" and self.loss == "IMPALA":
            # With this on, each variable's gradient is clipped on its own.
            each = losses.impala_clips_each_variable(self.ray, self.trained_on)
            settings |= {} if each else {"_tf_policy_handles_more_than_one_loss": False}
        return settings

    def corrections(self, old: OldConfig) -> dict[str, Any]:
        """Today's settings that a mere renaming of `old` would get wrong."""
        found: dict[str, Any] = {}
        for key in ("lr", "entropy_coeff", "kl_coeff"):
            if type(old.get(key)) is int:  # TensorFlow would make an integer variable of it
                found[key] = float(old[key])
        if self.loss == "PPO":
            found |= self._ppo_corrections(old)
        if self.algorithm == "A3C":
            found["train_batch_size"] = _fragment(old) * old.get("num_envs_per_worker", 1)
        if self.loss == "A2C":
            found |= self._a2c_corrections(old, found.get("train_batch_size"))
        return found | self._schedules({**old, **found})

    def _ppo_corrections(self, old: OldConfig) -> dict[str, Any]:
        found: dict[str, Any] = {}
        if not old.get("use_gae", True) and not losses.has_use_critic(self.ray):
            found["use_critic"] = False
        elif not old.get("use_gae", True) and losses.trains_values_only_with_gae(self.ray):
            found["vf_loss_coeff"] = 0.0
        if old.get("grad_clip") and not losses.ppo_clips_gradients(self.ray, self.trained_on):
            found["grad_clip"] = None
        if old.get("simple_optimizer") and not losses.simple_optimizer_takes_minibatches(self.ray):
            found["minibatch_size"] = old.get("train_batch_size", 4000)
        return found

    def _a2c_corrections(self, old: OldConfig, batch_size: int | None) -> dict[str, Any]:
        if not old.get("use_critic", True):
            return {"vf_loss_coeff": 0.0}
        if not losses.a3c_averages_values_and_entropy(self.ray, self.trained_on):
            return {}
        rows = batch_size or old.get("train_batch_size", 200)
        return {
            "vf_loss_coeff": 2 * old.get("vf_loss_coeff", 0.5) / rows,
            "entropy_coeff": old.get("entropy_coeff", 0.01) / rows,
        }

    def _schedules(self, old: OldConfig) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key in ("lr", "entropy_coeff"):
            name = f"{key}_schedule"
            if not (schedule := old.get(name)):
                continue
            if key == "lr" and not self._follows_lr_schedule:
                found[name] = None
                continue
            if not isinstance(schedule, list | tuple):  # the step at which it reaches zero
                schedule = [[0, old.get(key, 0.0)], [schedule, 0.0]]
            points = [[step, float(value)] for step, value in schedule]
            if self.target == "rlmodule":
                found |= {key: from_step_zero(points), name: None}
            elif repr(points) != repr(old[name]):
                found[name] = points
        return found

    @property
    def _follows_lr_schedule(self) -> bool:
        return losses.follows_lr_schedule(self.algorithm, self.ray, self.trained_on)

    def notes(self, old: OldConfig) -> list[str]:
        """Where training will differ, or differs from what the old config seems to say."""
        return list(self._notes(old))

    def _notes(self, old: OldConfig) -> Iterator[str]:
        if self.algorithm == "A3C":
            yield (
                "Today's Ray has no asynchronous gradients, so A3C goes on as A2C: the same loss "
                "and optimizer, with one update from all runners' fragments together."
            )
        if old.get("lr_schedule") and not self._follows_lr_schedule:
            yield "lr_schedule is left out: that release of Ray ignored it and trained with lr."
        if self.loss == "PPO" and "grad_clip" in self._ppo_corrections(old):
            yield "grad_clip is left out: that release's TensorFlow PPO ignored it."
        is_simple = self.loss == "PPO" and old.get("simple_optimizer")
        if is_simple and not losses.simple_optimizer_standardises(self.ray):
            yield "Advantages are now standardised, which that release's simple_optimizer skipped."
        if self.loss == "A2C" and losses.a3c_averages_values_and_entropy(self.ray, self.trained_on):
            yield (
                "vf_loss_coeff and entropy_coeff are divided by the batch size, as that release "
                "averaged those terms. This is exact for batches of just train_batch_size rows."
            )
        has_schedule = old.get("lr_schedule") or old.get("entropy_coeff_schedule")
        has_agents = any(old.get("multiagent", {}).get(k) for k in ("policies", "policy_graphs"))
        counted_agents = losses.schedules_count_agent_steps(self.ray)
        if has_schedule and has_agents and counted_agents == (self.target == "rlmodule"):
            was, now = ("agent", "environment")[:: 1 if counted_agents else -1]
            yield f"Schedules now count {now} steps, where they counted {was} steps."
        if self.target == "rlmodule" and self.loss != "PPO":
            yield (
                "A recurrent RLModule never learns from the padding of a short sequence. Old "
                f"{self.algorithm} could; --to tf and --to torch keep that."
            )


def from_step_zero(points: list[list[float]]) -> list[list[float]]:
    """A schedule as the new API stack wants it. Outside its points, one gave its last value."""
    first, last = points[0][0], points[-1][1]
    lead = [[step, last] for step in sorted({0, first - 1})] if first > 0 else []
    points = [*lead, *points]
    return points if len(points) > 1 else [*points, [1, last]]


def _fragment(old: OldConfig) -> int:
    sizes = (old.get(key) for key in ("sample_batch_size", "rollout_fragment_length"))
    return next((size for size in sizes if isinstance(size, int) and size > 0), 10)
