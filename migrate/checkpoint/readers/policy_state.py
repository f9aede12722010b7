"""One policy's saved state, in any release's form. Other kinds of policy are refused by name."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnn_migrate import unpickle
from rnn_migrate.checkpoint.readers import optimizers
from rnn_migrate.checkpoint.readers.filter_state import filter_fields, read_filter
from rnn_migrate.checkpoint.readers.spaces import read_spaces
from rnn_migrate.checkpoint.readers.values import name_of, number, plain, table
from rnn_migrate.checkpoint.saved import Arrays, SavedPolicy
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_algorithms import algorithm_of_policy, algorithm_of_weights
from rnn_migrate.scenario.record import Framework

_SPEC_FIELDS = ("policy_class", "observation_space", "action_space", "config")
_TORCH_NAME = re.compile(r"\.(weight|bias)(_[ih]h_l\d+)?$")


@dataclass(frozen=True)
class PolicyState:
    """What the files hold for one policy, as it came out of them."""

    state: Any
    filter: Any = None
    spec: Any = None


def spec_fields(spec: Any) -> dict[str, Any]:
    """A `PolicySpec` was a tuple, then a named tuple, then an object, then a dictionary."""
    if isinstance(spec, unpickle.Pickled):
        spec = spec.state or spec.args
    if isinstance(spec, list | tuple):
        return dict(zip(_SPEC_FIELDS, spec, strict=False))
    return table(spec)


def read_policy(policy_id: str, saved: PolicyState) -> SavedPolicy | None:
    """None if it has no weights."""
    try:
        return _read(policy_id, saved)
    except MigrateError as error:
        raise MigrateError(f"policy {policy_id!r}: {error}") from None


def _read(policy_id: str, saved: PolicyState) -> SavedPolicy | None:
    state, explorer = without_exploration(saved.state)
    extras, held = table(state), state
    if "global_timestep" in extras or "_state" in extras:
        held = extras.get("weights", extras.get("_state"))
    elif extras:
        held = {name: x for name, x in extras.items() if name != "_optimizer_variables"}
    if held is None or (isinstance(held, dict | list) and not held):
        return None
    weights, framework = _weights(held)
    by_name = weights if isinstance(weights, dict) else {}
    slots = extras.get("_optimizer_variables")
    if framework == "tf2":
        optimizer, adam = optimizers.read_eager(slots)
    else:
        read = optimizers.read_torch if framework == "torch" else optimizers.read_graph
        optimizer, adam = read(slots, by_name)
    spec = spec_fields(extras.get("policy_spec") or saved.spec)
    kind = name_of(spec.get("policy_class"))
    algorithm = algorithm_of_policy(kind)
    fields = filter_fields(saved.filter, state)
    return SavedPolicy(
        policy_id,
        weights,
        optimizer,
        None if fields is None else read_filter(fields),
        framework,
        algorithm or algorithm_of_weights(by_name) or explorer,
        plain(table(spec.get("config"))),
        read_spaces(spec.get("observation_space"), spec.get("action_space")),
        adam,
        number(extras.get("current_kl_coeff")),
        number(extras.get("global_timestep")),
        None if algorithm else kind or None,
    )


def without_exploration(state: Any) -> tuple[Any, str | None]:
    """Early DQN kept its weights in a list with one number, and DDPG with two. Names which."""
    if isinstance(state, list) and len(state) in (2, 3) and isinstance(state[-1], float | bool):
        return state[0], "DQN" if len(state) == 2 else "DDPG or TD3"
    return state, None


def _weights(held: Any) -> tuple[Arrays | np.ndarray, Framework]:
    if unpickle.is_array(held):
        return unpickle.as_array(held, "its weights").reshape(-1), "tf"
    if isinstance(held, list) and all(map(unpickle.is_array, held)):
        return _arrays(dict(enumerate(held))), "tf2"
    if not isinstance(held, dict) or not all(isinstance(name, str) for name in held):
        raise MigrateError("it holds a state of its own making")
    return _arrays(held), "torch" if any(map(_TORCH_NAME.search, held)) else "tf"


def _arrays(state: dict[Any, Any]) -> dict[str, np.ndarray]:
    return {str(name): unpickle.as_array(value, repr(name)) for name, value in state.items()}
