"""Reads the single `checkpoint-N` file of Ray 0.6 to 2.0: a pickle within a pickle."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

from rnn_migrate import unpickle
from rnn_migrate.checkpoint.readers.contents import Contents, load_file
from rnn_migrate.checkpoint.readers.policy_state import PolicyState, without_exploration
from rnn_migrate.checkpoint.readers.values import items_of, table
from rnn_migrate.checkpoint.trial import unsupported
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge import checkpoint_formats as formats


def read_file(file: Path) -> Contents:
    outer = load_file(file)
    if not isinstance(outer, dict):
        raise MigrateError("it is a pickle, but not an RLlib checkpoint")
    if "episodes_so_far" in outer:
        raise unsupported("ES or ARS")
    key = next((key for key in ("worker", "evaluator") if key in outer), None)
    if key is None or not isinstance(outer[key], bytes | str):
        raise MigrateError('it is a pickle, but not an RLlib checkpoint: it has no "worker"')
    worker = table(unpickle.load(io.BytesIO(unpickle.as_bytes(outer.pop(key)))))
    states, filters = worker.get("state"), worker.get("filters")
    if not isinstance(states, dict) or not isinstance(filters, dict):
        raise MigrateError(f'its "{key}" lacks the "state" and "filters" that RLlib saved')
    specs = table(worker, "policy_specs")
    return Contents(
        _layout(key, [state for state in states.values() if state is not None]),
        {name: PolicyState(states[name], filters.get(name), specs.get(name)) for name in states},
        table(worker, "policy_config"),
        marks=_marks(worker),
        counters=_counters(outer),
        ignored=("its replay buffer",) if "local_replay_buffer" in outer else (),
    )


def _layout(key: str, states: list[Any]) -> formats.Layout:
    if any("global_timestep" in table(state) for state in states):
        return formats.WITH_TIMESTEP
    if key == "evaluator":
        return formats.EARLY_TORCH if any(map(table, states)) else formats.EVALUATOR
    states = [without_exploration(state)[0] for state in states]
    if any(map(unpickle.is_array, states)):
        return formats.FLAT
    is_list = any(isinstance(state, list) or "_state" in table(state) for state in states if state)
    return formats.LISTED if is_list else formats.NAMED


def _marks(worker: dict[str, Any]) -> dict[str, bool]:
    marks = {key: key in worker for key in ("policy_specs", "policy_config")}
    for key in ("_optimizer_variables", "current_kl_coeff"):
        marks[key] = any(key in table(state) for state in worker["state"].values())
    for saved in worker["filters"].values():
        if fields := table(getattr(saved, "state", None)):
            marks["no_preprocessor"] = "no_preprocessor" in fields
    return marks


def _counters(outer: dict[str, Any]) -> dict[str, Any]:
    if len(steps := items_of(outer.get("optimizer"))) == 2:  # those trained, and those sampled
        return {"num_steps_sampled": steps[1]}
    return table(outer, "train_exec_impl", "counters")
