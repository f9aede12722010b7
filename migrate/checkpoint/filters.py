"""Carries `MeanStdFilter` statistics over, so that observations are scaled as they were."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_formats import has_todays_filter
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.stock_networks import ATARI_MEMORY, one_hots_multi_discrete
from rnn_migrate.runtime.filter_files import FilterStatistics
from rnn_migrate.scenario.spaces import Space

# What each filter adds to the standard deviation before dividing by it.
OLD_EPSILON = 1e-8
NEW_EPSILON = 1e-6


def check_filter(
    statistics: FilterStatistics, observation: Space, ray: RayVersion, new_stack: bool
) -> None:
    """Refuse a filter that today's RLlib would apply differently."""
    advice = f"make the observation {_as_floats(observation)}, in the environment and the scenario"
    has_choices = any(leaf.kind == "MultiDiscrete" for leaf in observation.leaves())
    if has_choices and one_hots_multi_discrete(ray) and not new_stack:
        raise MigrateError("its MeanStdFilter ran over a MultiDiscrete. Convert it --to rlmodule")
    if has_choices and not one_hots_multi_discrete(ray):
        raise MigrateError(
            "its MeanStdFilter ran over a MultiDiscrete observation as raw numbers, and today's "
            f"would see one-hot values. To give the model the same numbers, {advice}"
        )
    is_whole = observation.kind == "MultiBinary" or (
        observation.kind == "Box" and not observation.dtype.startswith("float")
    )
    if is_whole and not new_stack and not keeps_type(observation, ray):
        raise MigrateError(
            f"its MeanStdFilter ran over {observation}, and the old API stack's filter now rounds "
            f"its result back to whole numbers. Convert it --to rlmodule, or {advice}"
        )
    if statistics.mean.size != _flat_size(observation):
        raise MigrateError(
            f"its MeanStdFilter covers {statistics.mean.size} numbers, but the scenario's "
            f"observation, {observation}, has {_flat_size(observation)}"
        )


def keeps_type(observation: Space, ray: RayVersion) -> bool:
    """Any other observation had been made into floats by a preprocessor."""
    is_array = observation.kind in ("Box", "MultiBinary") and observation.shape != ATARI_MEMORY
    return is_array and has_todays_filter(ray)


def _as_floats(space: Space) -> Space:
    """A space that old RLlib flattened to the same numbers."""
    if space.kind == "MultiDiscrete":
        return Space("Box", (len(space.sizes),), 0, max(space.sizes) - 1)
    if space.kind == "MultiBinary":
        return Space("Box", space.shape, 0, 1)
    return replace(space, dtype="float32", children=tuple(map(_as_floats, space.children)))


def _flat_size(space: Space) -> int:
    return sum(sum(leaf.sizes) or int(np.prod(leaf.shape)) for leaf in space.leaves())


def old_divisor(old: FilterStatistics) -> np.ndarray:
    variance = old.squares / (old.count - 1) if old.count > 1 else np.square(old.mean)
    return np.asarray(np.sqrt(variance) + OLD_EPSILON)


def for_today(old: FilterStatistics, ray: RayVersion) -> FilterStatistics:
    """Statistics under which today's filter divides by what the old one did.

    The larger epsilon is taken out of the deviation. Left in, it would shrink a feature that
    varies by 0.001 by a thousandth.
    """
    if old.count == 0 or has_todays_filter(ray):
        return old
    count = max(old.count, 2)
    deviation = np.maximum(old_divisor(old) - NEW_EPSILON, 0)
    return replace(old, count=count, squares=np.square(deviation) * (count - 1))


def notes_on_type(old: FilterStatistics, observation: Space, new_stack: bool) -> list[str]:
    """An environment may return integers where it declares floats. Whole sums are a sign of it."""
    sums = old.count * old.mean
    is_float = observation.kind == "Box" and observation.dtype.startswith("float")
    if not is_float or old.keeps_type != new_stack or np.abs(sums - sums.round()).max() > 1e-3:
        return []
    advice = (
        "the old filter rounded its result: declare an integer Box, so that today's does too"
        if new_stack
        else "today's filter rounds its result, and the old one did not: return floats"
    )
    return [f"Its observations were whole numbers. If the environment returns integers, {advice}."]


def notes_on(old: FilterStatistics, ray: RayVersion) -> list[str]:
    """Where a feature varied by less than today's epsilon, no statistics can match."""
    still = np.flatnonzero(old_divisor(old) < NEW_EPSILON).tolist()
    if not still or has_todays_filter(ray):
        return []
    which = ", ".join(map(str, still[:10])) + (f" and {len(still) - 10} more" * (len(still) > 10))
    return [
        f"These observation features did not vary in training: {which}. They still give zero "
        "while they keep that value. If one changes, the old filter multiplied the change by up "
        "to 1e8, and today's multiplies it by 1e6."
    ]
