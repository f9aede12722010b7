"""Reads an old checkpoint into a `SavedCheckpoint`, and refuses other layouts by name."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate import unpickle
from rnn_migrate.checkpoint.readers.locate import find_checkpoint, find_params, read_params
from rnn_migrate.checkpoint.readers.saver import read_saver
from rnn_migrate.checkpoint.saved import (
    EVALUATOR,
    FLAT,
    NAMED,
    SAVER,
    Layout,
    SavedCheckpoint,
    SavedPolicy,
)
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.runtime.filter_files import FilterStatistics

_SUPPORTED = "Only TensorFlow policies of PPO, IMPALA, A3C and PG can be converted"
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive (an .npz or a PyTorch file)",
    b"\x89HDF": "an HDF5 file (Keras weights)",
    b"\x1f\x8b": "compressed with gzip",
    b"\x93NUMPY": "a numpy array",
    b"version https://git-lfs": "a Git LFS pointer whose content was never pulled",
}
# Parts of variable names that give another algorithm away.
_OTHER_ALGORITHMS = {
    "/q_func/": "DQN or Ape-X",
    "/target_q_func/": "DQN or Ape-X",
    "/target_policy/": "DDPG or TD3",
    "/log_alpha": "SAC",
}


def read_checkpoint(path: Path, params_file: Path | None = None) -> SavedCheckpoint:
    file = find_checkpoint(path)
    try:
        layout, found = (SAVER, read_saver(file)) if file.suffix == ".index" else _read_pickle(file)
        policies = {name: policy for name, policy in found.items() if policy is not None}
        if not policies:
            raise MigrateError("no policy in it has weights")
        for policy in policies.values():
            _check(policy)
    except OSError as error:
        raise MigrateError(f"cannot read {file}: {error.strerror}.") from None
    except MigrateError as error:
        raise MigrateError(f"cannot convert {file}: {error}.") from None
    params_file = params_file or find_params(file)
    params = read_params(params_file) if params_file else None
    weightless = tuple(name for name in found if name not in policies)
    return SavedCheckpoint(file, layout, policies, weightless, params, params_file)


def _read_pickle(file: Path) -> tuple[Layout, dict[str, SavedPolicy | None]]:
    key, worker = _read_worker(file)
    states, filters = worker.get("state"), worker.get("filters")
    if not isinstance(states, dict) or not isinstance(filters, dict):
        raise MigrateError(f'its "{key}" lacks the "state" and "filters" that RLlib saved')
    if not all(isinstance(name, str | int) for name in states):
        raise MigrateError("a policy's id is neither text nor a number")
    policies = {}
    for name in sorted(states, key=lambda name: (isinstance(name, str), name)):
        # Early releases called the only policy "default".
        policy_id = DEFAULT_POLICY if list(states) == ["default"] else str(name)
        policies[policy_id] = _policy(policy_id, states[name], filters.get(name))
    by_name = {isinstance(policy.weights, dict) for policy in policies.values() if policy}
    if len(by_name) > 1:
        raise MigrateError(f"some policies hold names and others a flat vector. {_SUPPORTED}")
    if True in by_name:
        return NAMED, policies
    return (EVALUATOR if key == "evaluator" else FLAT), policies


def _read_worker(file: Path) -> tuple[str, dict[str, Any]]:
    """The pickle within the pickle, and the key that it was under."""
    with file.open("rb") as stream:
        start = stream.read(32)
        if not start:
            raise MigrateError("the file is empty")
        for signature, kind in _SIGNATURES.items():
            if start.startswith(signature):
                raise MigrateError(f"it is {kind}, not an RLlib checkpoint")
        stream.seek(0)
        outer = unpickle.load(stream)
    if not isinstance(outer, dict):
        raise MigrateError("it is a pickle, but not an RLlib checkpoint")
    if "episodes_so_far" in outer:
        raise MigrateError(f"it was written by ES or ARS. {_SUPPORTED}")
    if "num_target_updates" in outer:
        raise MigrateError(f"it was written by DQN, DDPG or one of their kin. {_SUPPORTED}")
    key = next((key for key in ("worker", "evaluator") if key in outer), None)
    if key is None or not isinstance(outer[key], bytes | str):
        raise MigrateError('it is a pickle, but not an RLlib checkpoint: it has no "worker"')
    worker = unpickle.load(io.BytesIO(unpickle.as_bytes(outer.pop(key))))
    return key, worker if isinstance(worker, dict) else {}


def _policy(name: str, state: Any, saved_filter: Any) -> SavedPolicy | None:
    if state is None or (isinstance(state, dict | list) and not state):
        return None
    statistics = _filter(name, saved_filter)
    if unpickle.is_array(state):
        return SavedPolicy(name, unpickle.as_array(state, name).reshape(-1), filter=statistics)
    if isinstance(state, list) and all(map(unpickle.is_array, state)):
        raise MigrateError(f"policy {name!r} ran in eager mode, which saved a list without names")
    if isinstance(state, list):
        raise MigrateError(
            f"policy {name!r} holds weights and exploration state, as DQN, DDPG and their kin "
            f"saved them. {_SUPPORTED}"
        )
    if not isinstance(state, dict):
        raise MigrateError(f"policy {name!r} holds a state of its own making. {_SUPPORTED}")
    optimizer = state.pop("_optimizer_variables", {})
    if not isinstance(optimizer, dict) or any(
        re.search(r"\.(weight|bias)$", str(k)) for k in state
    ):
        raise MigrateError(f"policy {name!r} is a PyTorch policy. {_SUPPORTED}")
    return SavedPolicy(name, _arrays(state), _arrays(optimizer), statistics)


def _arrays(state: dict[Any, Any]) -> dict[str, np.ndarray]:
    return {str(name): unpickle.as_array(value, repr(name)) for name, value in state.items()}


def _filter(name: str, saved: Any) -> FilterStatistics | None:
    if saved is None or getattr(saved, "kind", None) == "NoFilter":
        return None
    what = f"the observation filter of policy {name!r}"
    try:
        settings = saved.state["demean"], saved.state["destd"], saved.state["clip"]
        sums = saved.state["rs"].state
        count, mean, squares = (unpickle.as_array(sums[key], what) for key in ("_n", "_M", "_S"))
        statistics = FilterStatistics(int(count), mean, squares)
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise MigrateError(f"{what} is damaged") from error
    if settings != (True, True, None):
        raise MigrateError(f"{what} has its own demean, destd or clip, which no config can give")
    is_whole = mean.shape == squares.shape and np.isfinite([mean, squares]).all()
    if not is_whole or statistics.count < 0 or (squares < 0).any():
        raise MigrateError(f"{what} is damaged or holds NaN")
    return statistics


def _check(policy: SavedPolicy) -> None:
    if not re.fullmatch(r"[\w][\w .+@=,-]{0,199}", policy.id):
        raise MigrateError(f"the policy id {policy.id!r} cannot be used as a file name")
    for name in policy.weights if isinstance(policy.weights, dict) else ():
        for part, algorithm in _OTHER_ALGORITHMS.items():
            if part in name:
                raise MigrateError(f"{name!r} shows that {algorithm} wrote it. {_SUPPORTED}")
