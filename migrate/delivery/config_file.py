"""Writes a converted folder's config.json, and the algorithm class that it names."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rnn_migrate import __version__
from rnn_migrate.delivery.behaviour import Behaviour
from rnn_migrate.delivery.staging import listing
from rnn_migrate.emitting import Library
from rnn_migrate.knowledge.algorithms import needs_buffer_mended
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.knowledge.targets import NEWEST_TARGET
from rnn_migrate.runtime.folder import FORMAT
from rnn_migrate.scenario.spaces import Space
from rnn_migrate.training.settings import Training
from rnn_migrate.training.source import MODULE, module_source

_MENDED_ALGORITHMS = ("training/emitted/algorithms.py", "rules/project/emitted/trainer_compat.py")
_OF_ONE_POLICY = ("weights", "filter", "progress", "training")


def policy_entry(
    model_class: str,
    model: Mapping[str, Any],
    behaviour: Behaviour,
    spaces: tuple[Space, Space],
    weights: str,
    filter_file: str | None,
) -> dict[str, Any]:
    return {
        "model_class": model_class,
        "model": model,
        "observation_filter": "MeanStdFilter" if filter_file else "NoFilter",
        **behaviour.settings(),
        "observation_space": str(spaces[0]),
        "action_space": str(spaces[1]),
        "weights": weights,
        "filter": filter_file,
    }


def write_config(folder: Path, target: str, entries: Mapping[str, Any], training: Training) -> None:
    recipe, algorithm_class = training.recipe, None
    if recipe and recipe.class_name:
        mixins = [] if target == "rlmodule" else ["ActsAsBefore"]
        (folder / f"{MODULE}.py").write_text(module_source([recipe], mixins=mixins), "utf-8")
        algorithm_class = f"{MODULE}:{recipe.class_name}"
    elif target != "rlmodule" and needs_buffer_mended(training.algorithm, NEWEST_TARGET):
        name, library = f"Classic{training.algorithm}", Library(_MENDED_ALGORITHMS)
        about = f'"""{training.algorithm} on the old API stack of today\'s RLlib."""'
        source = library.around(about, name)
        (folder / f"{MODULE}.py").write_text(source, "utf-8")
        algorithm_class = f"{MODULE}:{name}"
    first = entries.get(DEFAULT_POLICY) or next(iter(entries.values()))
    config = {
        "format": FORMAT,
        "written_by": f"rnn-migrate {__version__}",
        "target": target,
        **{key: value for key, value in first.items() if key not in _OF_ONE_POLICY},
        "framework": "tf2" if target == "tf" else "torch",
        "enable_rl_module_and_learner": target == "rlmodule",
        "enable_env_runner_and_connector_v2": target == "rlmodule",
        "algorithm": training.algorithm,
        "runs_on": training.runs_on,
        "algorithm_class": algorithm_class,
        "training": training.settings,
        "training_notes": training.notes,
        "episodes": training.episodes,
        "policies_to_train": training.policies_to_train,
        "policies": {
            name: {**entry, "training": training.per_policy.get(name, {})}
            for name, entry in entries.items()
        },
        "files": {name: sha for name, sha in listing(folder).items() if name != "config.json"},
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2, default=str) + "\n", "utf-8")
