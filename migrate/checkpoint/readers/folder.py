"""Reads the folders of Ray 2.1 and later: of an algorithm, or of one policy."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rnn_migrate.checkpoint.readers.contents import Contents, load_file
from rnn_migrate.checkpoint.readers.locate import read_json, state_file
from rnn_migrate.checkpoint.readers.policy_state import PolicyState, spec_fields
from rnn_migrate.checkpoint.readers.values import items_of, name_of, table
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.algorithms import algorithm_of_class
from rnn_migrate.knowledge.checkpoint_formats import FOLDER
from rnn_migrate.knowledge.releases import DEFAULT_POLICY

_NEW_STACK_SWITCHES = (
    "_enable_rl_module_api",
    "_enable_new_api_stack",
    "enable_rl_module_and_learner",
)
_NEW_STACK = (
    "it was written by the new API stack of Ray 2, whose models are RLModules already. Only the "
    "old API stack's checkpoints need converting"
)


def read_folder(folder: Path) -> Contents:
    if any((folder / name).exists() for name in ("learner_group", "class_and_ctor_args.pkl")):
        raise MigrateError(_NEW_STACK)
    file = folder / "rllib_checkpoint.json"
    about = table(read_json(file)) if file.exists() else {}
    version = about.get("ray_version")
    if not state_file(folder, "algorithm"):
        state = _policy_state(folder)
        name = table(spec_fields(state.get("policy_spec")), "config").get("__policy_id")
        name = folder.name if folder.absolute().parent.name == "policies" else name
        return Contents(FOLDER, {name or DEFAULT_POLICY: PolicyState(state)}, ray_version=version)
    state = _state(folder, "algorithm")
    worker = table(state, "worker")
    names = [name for name in items_of(worker.get("policy_ids")) if isinstance(name, str)]
    children = {path.name: path for path in (folder / "policies").glob("*") if path.is_dir()}
    # RLlib can be told to save only the policies that it trains.
    listed = items_of(about.get("policy_ids"))
    if missing := [name for name in names if name in listed and name not in children]:
        raise MigrateError(f"it lacks the folder policies/{missing[0]}")
    filters = table(worker, "filters")
    policies = {
        name: PolicyState(_policy_state(path), filters.get(name)) for name, path in children.items()
    }
    kind = name_of(state.get("algorithm_class"))
    counters = table(state, "counters") or table(state, "train_exec_impl", "counters")
    return Contents(
        FOLDER,
        dict.fromkeys(names, PolicyState(None)) | policies,
        algorithm=algorithm_of_class(kind),
        ray_version=version,
        counters={**counters, "training_iteration": state.get("training_iteration")},
        ignored=("its replay buffer",) if "local_replay_buffer" in state else (),
    )


def _policy_state(folder: Path) -> dict[str, Any]:
    state = _state(folder, "policy")
    config = table(spec_fields(state.get("policy_spec")), "config")
    if any(config.get(key) is True for key in _NEW_STACK_SWITCHES):
        raise MigrateError(_NEW_STACK)
    if not {"weights", "global_timestep"} <= state.keys():
        raise MigrateError(f"the policy's state in {folder.name} holds no weights")
    return state


def _state(folder: Path, kind: str) -> dict[str, Any]:
    file = state_file(folder, kind)
    if file is None:
        raise MigrateError(f"the Ray 2 folder {folder.name} lacks {kind}_state.pkl")
    try:
        state = load_file(file)
    except MigrateError as error:
        raise MigrateError(f"{file.name}: {error}") from None
    if not isinstance(state, dict):
        raise MigrateError(f"{file.name} is not a state that RLlib saved")
    return state
