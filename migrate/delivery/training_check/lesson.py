"""What both sides are trained on, and what a side made of it."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rnn_migrate.training.settings import Training

End = Literal["terminated", "time limit", "cut"]
_FRAGMENT = 24  # where the algorithm does not care


@dataclass(frozen=True)
class EpisodeStart:
    """The start of an episode."""

    length: int
    end: End


@dataclass(frozen=True)
class Lesson:
    pieces: list[EpisodeStart]
    timestep: int  # where the schedules stand
    value_shift: float  # how far the saved values are moved, to bring PPO's clipping into play
    clip_rewards: float | bool | None
    # Small rewards let the entropy and the KL term show, and large ones reach the clips.
    reward_scales: tuple[float, ...] = (0.1, 30.0)
    steps: int = 3
    adam_steps: int = 1000


@dataclass(frozen=True)
class Round:
    """The steps on the batch at one scale of rewards."""

    terms: list[dict[str, float]]  # of the loss, for each step
    changes: dict[str, np.ndarray]  # to each weight, over all steps


def lesson_for(
    training: Training, policy_id: str, entry: Mapping[str, Any], sequence: int | None
) -> Lesson:
    """`sequence` is a recurrent model's `max_seq_len`."""
    recipe, settings = training.recipe, training.settings | training.per_policy.get(policy_id, {})
    assert recipe
    is_noted = recipe.differs_at_time_limits and sequence is None
    limit: End = "terminated" if recipe.bootstraps_at_time_limits or is_noted else "time limit"
    if sequence is None:
        size = settings["rollout_fragment_length"] if recipe.loss == "IMPALA" else _FRAGMENT
        lengths = [size // 2, size - size // 2, size // 3, size - size // 3]
    else:
        lengths = [sequence + 2, sequence, sequence // 2 + 1, sequence + sequence // 2]
    ends: list[End] = ["terminated", "cut", limit, "cut"]
    pieces = [
        EpisodeStart(length, end) for length, end in zip(lengths, ends, strict=True) if length
    ]
    keys = ("lr", "lr_schedule", "entropy_coeff", "entropy_coeff_schedule")
    last_steps = [value[-1][0] for key in keys if isinstance(value := settings.get(key), list)]
    shift = min(2 * settings.get("vf_clip_param", 0.0), 200.0)
    return Lesson(pieces, int(min(last_steps, default=0)) // 3, shift, entry["clip_rewards"])


def read_rounds(path: Path) -> list[dict[str, Any]]:
    """What one of our own workers has just written."""
    with path.open("rb") as file:
        return list(_with_arrays(pickle.load(file)))


def _with_arrays(value: Any) -> Any:
    if isinstance(value, tuple):
        dtype, shape, data = value
        return np.frombuffer(data, dtype).reshape(shape).copy()
    if isinstance(value, dict):
        return {key: _with_arrays(item) for key, item in value.items()}
    return [_with_arrays(item) for item in value] if isinstance(value, list) else value
