"""Settings whose old value, under today's name, would train in another way."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rnn_migrate.knowledge import losses
from rnn_migrate.knowledge.checkpoint_formats import DEPRECATED
from rnn_migrate.knowledge.releases import RayVersion

OldConfig = Mapping[str, Any]  # under the old names, with that release's defaults filled in


@dataclass(frozen=True)
class Correction:
    settings: dict[str, Any]
    note: str = ""  # where training will differ, or differs from what the old config says


def for_ppo(old: OldConfig, ray: RayVersion, trained_on: str) -> Iterator[Correction]:
    if not old.get("use_gae", True) and not losses.has_use_critic(ray):
        yield Correction({"use_critic": False})
    elif not old.get("use_gae", True) and losses.trains_values_only_with_gae(ray):
        yield Correction({"vf_loss_coeff": 0.0})
    clipped = trained_on == "torch" or losses.tensorflow_ppo_clips_gradients(ray)
    if old.get("grad_clip") and not clipped:
        yield Correction({"grad_clip": None}, _ignored("grad_clip"))
    if old.get("simple_optimizer") and not losses.simple_optimizer_takes_minibatches(ray):
        yield Correction({"minibatch_size": 0})
    if old.get("simple_optimizer") and not losses.simple_optimizer_standardises(ray):
        yield Correction({}, "Advantages are now standardised, which simple_optimizer skipped.")


def for_actor_critic(old: OldConfig, is_asynchronous: bool) -> Iterator[Correction]:
    if is_asynchronous:
        sizes = (old.get(key) for key in ("sample_batch_size", "rollout_fragment_length"))
        fragment = next((size for size in sizes if isinstance(size, int) and size > 0), 10)
        yield Correction(
            {"train_batch_size": fragment * old.get("num_envs_per_worker", 1)},
            "Today's Ray has no asynchronous gradients, so A3C goes on as A2C: the same loss and "
            "optimizer, with one update from all runners' fragments together. train_batch_size "
            "is set to one runner's share.",
        )
    if not old.get("use_critic", True):
        yield Correction({"vf_loss_coeff": 0.0})


def for_replay(old: OldConfig) -> Iterator[Correction]:
    first, last = old.get("prioritized_replay_beta"), old.get("final_prioritized_replay_beta")
    if old.get("prioritized_replay") is True and first != last and DEPRECATED not in (first, last):
        yield Correction({}, f"prioritized_replay_beta stays at {first}, where it moved to {last}.")


def dqn_on_new_stack(today: Mapping[str, Any], has_agents: bool) -> dict[str, Any]:
    """From the old API stack's `exploration_config` and `replay_buffer_config`."""
    given, buffer = today.get("exploration_config", {}), today.get("replay_buffer_config", {})
    first, last = float(given.get("initial_epsilon", 1.0)), float(given.get("final_epsilon", 0.02))
    start = given.get("warmup_timesteps", 0)
    end = start + max(int(given.get("epsilon_timesteps", 10000)), 1)
    is_prioritized = "Prioritized" in str(buffer.get("type", "Prioritized"))
    kind = f"{'MultiAgent' * has_agents}{'Prioritized' * is_prioritized}EpisodeReplayBuffer"
    options = {"type": kind, "capacity": buffer.get("capacity", 50000)}
    for key, default in (("alpha", 0.6), ("beta", 0.4)) if is_prioritized else ():
        options[key] = buffer.get(f"prioritized_replay_{key}", default)
    schedule = [*([step, first] for step in sorted({0, start})), [end, last]]
    return {"epsilon": schedule, "replay_buffer_config": options}


def for_schedules(
    old: OldConfig, loss: str, ray: RayVersion, trained_on: str, target: str
) -> Iterator[Correction]:
    if old.get("lr_schedule") and losses.ignores_lr_schedule(loss, ray, trained_on):
        old = {**old, "lr_schedule": None}
        yield Correction({"lr_schedule": None}, _ignored("lr_schedule"))
    yield Correction(schedules(old, target))
    has_schedule = old.get("lr_schedule") or old.get("entropy_coeff_schedule")
    agents = old.get("multiagent") or {}
    has_agents = agents.get("policies") or agents.get("policy_graphs")
    was = "agent" if losses.schedules_count_agent_steps(ray) else "environment"
    now = "environment" if target == "rlmodule" else "agent"
    if has_schedule and has_agents and was != now:
        yield Correction({}, f"Schedules now count {now} steps, where they counted {was} steps.")


def schedules(old: OldConfig, target: str) -> dict[str, Any]:
    """With floats throughout, since TensorFlow makes an integer variable of a whole number."""
    keys = ("lr", "entropy_coeff", "kl_coeff")
    found: dict[str, Any] = {key: float(old[key]) for key in keys if type(old.get(key)) is int}
    for key in ("lr", "entropy_coeff"):
        name = f"{key}_schedule"
        if not (schedule := old.get(name)):
            continue
        if not isinstance(schedule, list | tuple):  # the step at which it reaches zero
            schedule = [[0, old.get(key, 0.0)], [schedule, 0.0]]
        points = [[step, float(value)] for step, value in schedule]
        if target == "rlmodule":  # where a schedule goes in the setting's own place
            found |= {key: _from_step_zero(points), name: None}
        elif repr(points) != repr(old[name]):
            found[name] = points
    return found


def _from_step_zero(points: list[list[float]]) -> list[list[float]]:
    """Before its first point, a schedule gave its last value."""
    first, last = points[0][0], points[-1][1]
    lead = [[step, last] for step in sorted({0, first - 1})] if first > 0 else []
    points = [*lead, *points]
    return points if len(points) > 1 else [*points, [1, last]]


def _ignored(key: str) -> str:
    return f"{key} is left out: that release of Ray accepted it, and trained without it."
