"""The spaces that a checkpoint holds: gym's pickled objects, or Ray 2's dictionaries."""

from __future__ import annotations

from typing import Any

import numpy as np

from rnn_migrate import unpickle
from rnn_migrate.checkpoint.readers.values import array_of, number
from rnn_migrate.checkpoint.saved import Spaces
from rnn_migrate.errors import MigrateError
from rnn_migrate.scenario.spaces import CONSTRUCTORS, Space
from rnn_migrate.unpickle import Pickled

_KINDS = {name.lower(): name for name in CONSTRUCTORS}


def read_spaces(observation: Any, action: Any) -> Spaces:
    found, problems = {}, []
    for which, saved in (("observation", observation), ("action", action)):
        try:
            found[which] = None if saved is None else _space(saved)
        except MigrateError as error:
            problems.append(f"its {which} space cannot be used: {str(error).removesuffix('.')}")
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            problems.append(f"its {which} space is damaged")
    return Spaces(found.get("observation"), found.get("action"), "; ".join(problems))


def _space(saved: Any) -> Space:
    fields = saved.state if isinstance(saved, Pickled) else saved
    if "original_space" in fields:  # what the environment gave, before it was flattened
        return _space(fields["original_space"])
    if isinstance(fields.get("space"), dict):
        return _space(fields["space"])
    name = saved.kind if isinstance(saved, Pickled) else fields["space"]
    kind = _KINDS.get(name.lower().replace("-", ""))
    if kind is None:
        raise MigrateError(f"{name!r} is not one of {', '.join(CONSTRUCTORS)}")
    if fields.get("start") is not None and array_of(fields["start"], "its start").any():
        raise MigrateError(f"its {kind} does not start at zero")
    return CONSTRUCTORS[kind](*_arguments(kind, fields))


def _arguments(kind: str, fields: dict[str, Any]) -> list[Any]:
    if kind == "Box":
        low, high = (array_of(fields[key], "a bound") for key in ("low", "high"))
        code = fields["dtype"]
        dtype = np.dtype(unpickle.type_code(code) if isinstance(code, Pickled) else code)
        return [_bound(low), _bound(high), list(low.shape), dtype.name]
    if kind == "MultiDiscrete":
        return [array_of(fields["nvec"], "its sizes").tolist()]
    if kind == "Tuple":
        return [_space(child) for child in fields["spaces"]]
    if kind == "Dict":
        if (keys := list(fields["spaces"])) != sorted(keys):
            raise MigrateError(
                f"its keys {keys} are not sorted, as today's connectors sort them. Make it a Tuple "
                "in that order, in the environment and in a scenario"
            )
        return [{key: _space(child) for key, child in fields["spaces"].items()}]
    size = fields["n"]
    return [[number(n) for n in size] if isinstance(size, list | tuple) else number(size)]


def _bound(bound: np.ndarray) -> Any:
    same = bound.size and (bound == bound.flat[0]).all()
    return bound.flat[0].item() if same else bound.tolist()
