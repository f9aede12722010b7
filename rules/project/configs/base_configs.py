"""`ppo.DEFAULT_CONFIG.copy()`, and the experiment files that `rllib train` ran."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rnn_migrate.analysis.node_index import position
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.syntax import looked_up, text_of
from rnn_migrate.knowledge.algorithms import RUNS_ON, algorithm_of_defaults
from rnn_migrate.knowledge.old_defaults import SECTIONS, old_defaults
from rnn_migrate.rules.codes import OLD_CONFIG
from rnn_migrate.rules.project.configs.launches import Launches, launches_in
from rnn_migrate.rules.project.configs.layout import rendered
from rnn_migrate.rules.project.configs.settings import Settings
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer

_WORDS = ("DEFAULT_CONFIG", "_default_config", "COMMON_CONFIG")
_COMPUTED = "<any>"
_RUNNER = '''\
"""Runs an experiment file, as `rllib train -f` did: python run_experiments.py FILE"""

import sys

import yaml
from ray import tune

with open(sys.argv[1]) as file:
    experiments = yaml.safe_load(file)
tune.run_experiments(experiments)
'''


@fixer(
    "base-configs",
    "A copy of `DEFAULT_CONFIG` becomes a dict of just the defaults that the project reads.",
    Stage.CONFIGS,
    before="from ray.rllib.agents import ppo\n\nconfig = ppo.DEFAULT_CONFIG.copy()\n"
    'config["lr"] *= 2\nppo.PPOTrainer(config, "maze")',
    after='config = {\n    "lr": 5e-05,',
)
def expand_defaults(draft: Draft) -> None:
    for file in draft.python_files(*_WORDS):
        aliases = [a.asname for a in file.nodes(ast.alias) if a.name.endswith(_WORDS)]
        for node in (*file.nodes(ast.Attribute), *file.nodes(ast.Name)):
            is_named = last_name(node).endswith(_WORDS) or last_name(node) in aliases
            if is_named and isinstance(getattr(node, "ctx", None), ast.Load):
                _expand(draft, launches_in(draft), file, node)


def _expand(draft: Draft, launches: Launches, file: PythonFile, node: ast.expr) -> None:
    algorithm = _algorithm(draft, launches, file, node)
    values = launches.flow.values(file, node)

    def derives(settings: Settings) -> bool:
        meant = (v for made in settings.dicts for v in launches.flow.values(made.file, made.node))
        return any(value in values for value in meant)

    users = [launch for launch in launches.all if derives(launch.config)]
    if algorithm not in RUNS_ON or _is_changed_in_place(file, node):
        return
    defaults = old_defaults(algorithm, draft.origin.release)
    if (lookup := looked_up(read := file.parent[node])) and not isinstance(read, ast.Compare):
        if (key := text_of(lookup[1])) in defaults and key not in SECTIONS:
            return draft.replace(file, read, rendered(file, defaults[str(key)]))
    if not users or not all(launch.can_run for launch in users):
        return
    reads = list(_reads(launches))
    kept: dict[str, Any] = {}
    for key, place in reads:
        if key in defaults and key not in kept:
            if derives(Settings(launches.flow, launches.flow.dict_values(place.file, place.node))):
                kept[key] = defaults[key]
    for section in kept.keys() & set(SECTIONS):
        kept[section] = {k: v for k, v in kept[section].items() if k in dict(reads)}
    for place in (place for key, place in reads if key == _COMPUTED):
        if derives(Settings(launches.flow, launches.flow.dict_values(place.file, place.node))):
            kept = defaults
            message = "a computed key is looked up in the defaults, which now have today's keys"
            draft.report(place.file, place.node, OLD_CONFIG, message)
    whole = _with_copy(file, node)
    _list_shared_changes(draft, launches, Definition(file, whole))
    start, end = file.range(whole)
    if not kept and file.text.endswith("{**", 0, start) and file.text.startswith(", ", end):
        return draft.replace(file, (start - len("**"), end + len(", ")), "")
    draft.replace(file, whole, rendered(file, kept))


def _list_shared_changes(draft: Draft, launches: Launches, copy: Definition) -> None:
    """A shallow copy had the very `model` dict of the defaults, and so of every later trainer."""
    file = copy.file
    others = [one for one in launches.all if one.file is file and copy not in one.config.dicts]
    for store in file.nodes(ast.Subscript) if others and last_name(copy.node) != "deepcopy" else ():
        whole, key = looked_up(store.value) or (None, None)
        if isinstance(store.ctx, ast.Store) and text_of(key) == "model":
            is_later = any(position(one.node) > position(store) for one in others)
            if is_later and copy in launches.flow.values(file, whole):
                message = "this also changed the default `model` of the trainers that follow"
                draft.report(file, store, OLD_CONFIG, f"{message}: set it for them too")


def _is_changed_in_place(file: PythonFile, node: ast.expr) -> bool:
    """That changed every trainer made afterwards. Its import is then listed."""
    above: ast.AST = node
    while isinstance(file.parent[above], ast.Subscript):
        above = file.parent[above]
    is_updated = getattr(file.parent[above], "attr", "") == "update"
    return is_updated or isinstance(getattr(above, "ctx", None), ast.Store)


def _algorithm(draft: Draft, launches: Launches, file: PythonFile, node: ast.expr) -> str:
    """For defaults that every algorithm shares, PG: it adds the least to them."""
    if isinstance(node, ast.Attribute) and node.attr == "_default_config":
        choice = launches.choice(file, node.value)
        return next(iter(choice.algorithms), "PG" if choice.is_rllib else "")
    name = draft.name(file, node)
    is_common = name.startswith("ray.rllib.") and name.endswith("COMMON_CONFIG")
    return "PG" if is_common else algorithm_of_defaults(name) or ""


def _reads(launches: Launches) -> Iterator[tuple[str, Definition]]:
    for file in map(launches.view.python, launches.writers):
        for node in (*file.nodes(ast.Subscript), *file.nodes(ast.Call), *file.nodes(ast.Compare)):
            is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
            if is_stored and not isinstance(file.parent[node], ast.AugAssign):
                continue
            if lookup := looked_up(node):
                key = _COMPUTED if isinstance(lookup[1], ast.Name) else text_of(lookup[1])
                yield from [(key, Definition(file, lookup[0]))] if key else ()


def _with_copy(file: PythonFile, node: ast.expr) -> ast.AST:
    above = file.parent[node]
    if isinstance(above, ast.Attribute) and above.attr == "copy":
        return file.parent[above]
    is_copied = isinstance(above, ast.Call) and last_name(above) in ("copy", "deepcopy", "dict")
    return above if is_copied and not getattr(above, "keywords", ()) else node


@fixer(
    "an-experiment-runner",
    "`rllib train` is gone, so experiment files that no script loads get `run_experiments.py`.",
    Stage.CONFIGS,
    before="maze:\n  run: PPO\n  env: CartPole-v1\n  config:\n    num_sgd_iter: 3",
    after="    num_epochs: 3",
    file="maze.yaml",
)
def add_runner(draft: Draft) -> None:
    if not any(draft.other_files(".yaml", ".yml")) or draft.workspace.mentioning("run_experiments"):
        return
    alone = [one for one in launches_in(draft).all if one.can_run and not one.is_upgraded]
    folders = [launch.file.path.parent for launch in alone if not launch.handover]
    if folders and not draft.workspace.mentioning("yaml"):
        draft.write(Path(os.path.commonpath(folders), "run_experiments.py"), _RUNNER)
