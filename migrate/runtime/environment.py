"""Has an environment end its episodes as it did, and notices one that would be read otherwise."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from rnn_migrate.emitting import Library
from rnn_migrate.errors import MigrateError
from rnn_migrate.runtime.folder import run_source

_WRAPPERS = ("rules/project/emitted/gym_compat.py", "runtime/emitted/episodes.py")


def end_episodes(config: Any, settings: Mapping[str, Any]) -> Iterator[str]:
    """Yields a warning if there is no environment to wrap."""
    if config.env is None or config.is_atari:  # whose steps RLlib's own wrappers would merge
        yield f"The old trial ended its episodes by {settings}. End them so in the environment."
        return
    # As source, so that a later checkpoint does not need rnn-migrate.
    source = run_source(Library(_WRAPPERS).complete("", "ending_episodes"), "episodes.py")
    config.environment(source.ending_episodes(config, **settings))


def check_key_order(space: Any) -> None:
    for part in _parts(space):
        if hasattr(part, "keys") and (keys := list(part.keys())) != sorted(keys):
            raise MigrateError(
                f"the observation's keys {keys} are not sorted. Old gym sorted those of "
                "Dict(a=..., b=...) and gymnasium does not, so write Dict({...}). If the old space "
                "had this order too, convert --to tf and use Converted(..., any_key_order=True)."
            )


def check_filterable(space: Any, keeps_type: bool = False) -> None:
    """Today's filter rounds its result back to whole numbers, and sees a MultiDiscrete one-hot."""
    is_whole = bool(space.shape) and space.dtype.kind != "f"
    if (is_whole and not keeps_type) or any(hasattr(part, "nvec") for part in _parts(space)):
        raise MigrateError(
            f"the policy's MeanStdFilter cannot scale {space} as it did. Have the environment "
            "declare and return float32 arrays, as the scenario says."
        )


def _parts(space: Any) -> Iterator[Any]:
    yield space
    children = getattr(space, "spaces", ())
    for child in children.values() if isinstance(children, dict) else children:
        yield from _parts(child)
