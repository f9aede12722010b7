"""Catches a scenario that names no class of the project."""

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
    for scenario in (scenario for scenario in scenarios if scenario.model):
        if any(scenario.matches(model.path, model.name) for model in models):
            continue
        # The class may have been migrated already, or lie in a file that was not asked for.
        name = scenario.model.rpartition(":")[2]
        files = [path for path in tree.python_files() if scenario.matches(path, name)]
        if any(_defines(tree, path, n) for path in files for n in (name, scenario.new_model) if n):
            continue
        known = {known: m for m in models for known in (m.name, *m.registered_as)}
        hint = "Name the class, not what it is registered as."
        if meant := closest(name, known, likeness=0.75):
            hint = f"Did you mean {known[meant].name!r}, in {known[meant].path}?"
        raise MigrateError(f"a scenario names {scenario.model!r}, which is not here. {hint}")


def _defines(tree: Tree, path: Path, name: str) -> bool:
    try:
        return bool(re.search(rf"\bclass\s+{re.escape(name)}\b", tree.read(path)))
    except SourceError:
        return False
