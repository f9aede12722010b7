"""Reads a converted folder, of this release or an earlier one, and runs its source."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import (
    USUAL_EARLY_RELEASE,
    USUAL_WRAPPING_RELEASE,
    RayVersion,
    wraps_modelv1,
)
from rnn_migrate.training.corrections import schedules
from rnn_migrate.training.recipe import Recipe
from rnn_migrate.training.source import module_source

FORMAT = 2
_FORMAT_1 = (
    "{} was converted by rnn-migrate 0.1, which kept only some of the trial's settings. The others "
    "are taken to be RLlib's defaults, vf_clip_param among them. Convert it again to keep them all."
)
# Format 1 names no release, only the checkpoint's layout.
_RELEASES: dict[str, RayVersion] = {
    'one flat vector under "evaluator"': USUAL_EARLY_RELEASE,
    'one flat vector under "worker"': wraps_modelv1.first,
}


@dataclass(frozen=True)
class SavedTraining:
    base: str  # today's algorithm that the trial goes on with
    settings: dict[str, Any]
    algorithm_class: Any = None  # where today's own would train in another way
    notes: list[str] = field(default_factory=list)


def read_settings(folder: Path) -> dict[str, Any]:
    try:
        settings: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        found, _, _ = settings["format"], settings["target"], settings["policies"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise MigrateError(f"{folder} holds no config.json that rnn-migrate wrote.") from error
    if found not in (1, FORMAT):
        raise MigrateError(f"{folder} has format {found}; this release reads up to {FORMAT}.")
    return settings


def saved_training(folder: Path, settings: dict[str, Any], chosen: str) -> SavedTraining:
    """`chosen` is the caller's algorithm, which stands in for one that format 1 did not name."""
    if settings["format"] == 1:
        return _from_format_1(folder, settings, chosen)
    base, algorithm_class = settings["runs_on"], None
    if base == chosen and settings["algorithm_class"]:
        module, _, name = settings["algorithm_class"].partition(":")
        path = folder / f"{module}.py"
        algorithm_class = getattr(run_source(_read(path), path.name), name)
    return SavedTraining(base, settings["training"], algorithm_class)


def _from_format_1(folder: Path, settings: dict[str, Any], chosen: str) -> SavedTraining:
    given, account = settings["training"], folder / "account.json"
    layout = json.loads(account.read_bytes())["layout"] if account.exists() else ""
    ray = _RELEASES.get(layout, USUAL_WRAPPING_RELEASE)
    if chosen not in ("PPO", "IMPALA"):
        return SavedTraining(chosen, given | schedules(given, settings["target"]))
    recipe = Recipe(chosen, ray, settings["target"])
    source = run_source(module_source([recipe]), "classic_algorithms.py")
    corrected = given | recipe.corrections(given) | recipe.fixed_settings
    notes = [_FORMAT_1.format(folder)] if layout else []
    return SavedTraining(chosen, corrected, getattr(source, str(recipe.class_name)), notes)


def run_source(source: str | bytes, file_name: str) -> ModuleType:
    """No import finds the result, so checkpoints and remote workers get its classes by value."""
    module = ModuleType(f"converted_{Path(file_name).stem}")
    exec(compile(source, file_name, "exec", dont_inherit=True), vars(module))
    return module


def exported_module(folder: Path, name: str) -> ModuleType:
    """Imported under its own name, unless that is taken, as by another folder's."""
    from ray import cloudpickle

    if str(folder) not in sys.path:  # `RLModule.from_checkpoint` looks for it there
        sys.path.insert(0, str(folder))
    path = folder / f"{name}.py"
    while name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(path):
        name += "_"
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path)
        code = compile(_read(path), path, "exec", dont_inherit=True)
        exec(code, vars(module))
        sys.modules[name] = module
    cloudpickle.register_pickle_by_value(sys.modules[name])  # remote runners cannot import it
    return sys.modules[name]


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise MigrateError(f"cannot read {path}: {error.strerror}.") from None
