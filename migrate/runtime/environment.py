"""Notices an environment that today's old API stack would feed to a policy in another way."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rnn_migrate.errors import MigrateError


def check_key_order(space: Any) -> None:
    for part in _parts(space):
        if hasattr(part, "keys") and (keys := list(part.keys())) != sorted(keys):
            raise MigrateError(
                f"the observation's keys {keys} are not sorted. Old gym sorted those of "
                "Dict(a=..., b=...) and gymnasium does not, so write Dict({...}). If the old space "
                "had this order too, convert --to tf and use Converted(..., any_key_order=True)."
            )


def check_filterable(space: Any) -> None:
    """Today's filter rounds its result back to whole numbers, and sees a MultiDiscrete one-hot."""
    is_whole = bool(space.shape) and space.dtype.kind != "f"
    if is_whole or any(hasattr(part, "nvec") for part in _parts(space)):
        raise MigrateError(
            f"the policy's MeanStdFilter cannot scale {space} as it did. Have the environment "
            "declare and return float32 arrays, as the scenario says."
        )


def _parts(space: Any) -> Iterator[Any]:
    yield space
    children = getattr(space, "spaces", ())
    for child in children.values() if isinstance(children, dict) else children:
        yield from _parts(child)
