"""A trial's config, from the params.json and params.pkl that Tune keeps in its folder."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rnn_migrate.checkpoint.readers.contents import load_file
from rnn_migrate.checkpoint.readers.locate import find_params, read_json
from rnn_migrate.checkpoint.readers.policy_state import spec_fields
from rnn_migrate.checkpoint.readers.spaces import read_spaces
from rnn_migrate.checkpoint.readers.values import plain, table
from rnn_migrate.checkpoint.saved import Spaces
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import DEFAULT_POLICY


@dataclass(frozen=True)
class TrialFiles:
    params: dict[str, Any] | None = None
    file: Path | None = None
    spaces: dict[str, Spaces] = field(default_factory=dict)  # by policy


def read_trial(checkpoint: Path, given: Path | None) -> TrialFiles:
    """params.json is what people read and mend. params.pkl adds what JSON turned into text."""
    file = given or find_params(checkpoint)
    if file is None:
        return TrialFiles()
    if file.suffix == ".pkl":
        return _checked(_unpickled(file), file)
    params, twin = read_json(file), file.with_suffix(".pkl")
    try:
        whole = _unpickled(twin) if twin.exists() else TrialFiles()
    except MigrateError:
        whole = TrialFiles()  # params.json will do, and what is then missing is asked for
    for key in ("policies", "policy_graphs"):
        listed = table(params, "multiagent", key)
        for name, entry in table(whole.params, "multiagent", key).items():
            if isinstance(listed.get(name), str):
                listed[name] = entry
    return _checked(TrialFiles(params, file, whole.spaces), file)


def _unpickled(file: Path) -> TrialFiles:
    try:
        saved = load_file(file)
        if not (config := table(saved)) and not isinstance(saved, dict):
            raise MigrateError("it is not a trial's config")
        multiagent = table(config, "multiagent")
        listed = table(multiagent, "policies") or table(multiagent, "policy_graphs")
        specs = {DEFAULT_POLICY: config}
        for name, spec in listed.items():
            specs[str(name)] = fields = spec_fields(spec)
            listed[name] = [None, None, None, fields.get("config")]
        spaces = {
            name: read_spaces(spec.get("observation_space"), spec.get("action_space"))
            for name, spec in specs.items()
        }
        return TrialFiles(plain(config), file, spaces)
    except OSError as error:
        raise MigrateError(f"cannot read {file}: {error.strerror}.") from None
    except MigrateError as error:
        raise MigrateError(f"cannot read {file}: {error}.") from None


def _checked(trial: TrialFiles, file: Path) -> TrialFiles:
    if not isinstance(trial.params, dict):
        raise MigrateError(f"{file} is not a trial's config: it holds no JSON object.")
    for key in ("model", "multiagent"):
        if not isinstance(trial.params.get(key, {}), dict):
            raise MigrateError(f'{file} is not a trial\'s config: "{key}" is not an object.')
    return trial
