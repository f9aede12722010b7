"""Catches a scenario that misspells the name of its model."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from rnn_migrate.analysis.inventory import LegacyModel
from rnn_migrate.diagnostics import SourceError
from rnn_migrate.errors import MigrateError, closest
from rnn_migrate.project.tree import Tree
from rnn_migrate.scenario.record import Scenario


def check_model_names(
    tree: Tree, scenarios: Sequence[Scenario], models: Sequence[LegacyModel]
) -> None:
    """A mistyped name would lose the scenario's Ray version and spaces without a word."""
    uncovered = [m for m in models if not any(s.matches(m.path, m.name) for s in scenarios)]
    for scenario in scenarios if uncovered else ():
        if any(scenario.matches(model.path, model.name) for model in models):
            continue
        name = scenario.model.rpartition(":")[2]
        meant = closest(name, [model.name for model in uncovered], likeness=0.75)
        files = [path for path in tree.python_files() if scenario.matches(path, name)]
        if meant and not any(_defines(tree, p, name) for p in files):
            raise MigrateError(
                f"a scenario names {scenario.model!r}, which is not here. "
                f"Did you mean {meant!r}, in {next(m.path for m in uncovered if m.name == meant)}?"
            )


def _defines(tree: Tree, path: Path, name: str) -> bool:
    try:
        return bool(re.search(rf"\bclass\s+{re.escape(name)}\b", tree.read(path)))
    except SourceError:
        return False
