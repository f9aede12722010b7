"""Hands a config through `upgraded`, where the source does not show enough to edit it."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.values.syntax import in_order
from rnn_migrate.knowledge.algorithms import RUNS_ON
from rnn_migrate.knowledge.config_keys import (
    EXPLORATION_FACTORS,
    Renamed,
    Switch,
    changed_keys,
    fate,
)
from rnn_migrate.knowledge.old_defaults import old_defaults
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.todays_settings import is_idle, to_write_out
from rnn_migrate.rules.project import import_block
from rnn_migrate.rules.project.configs.launches import Launch
from rnn_migrate.rules.project.configs.layout import rendered
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import supplied, supplied_path
from rnn_migrate.training.recipe import ALGORITHMS, Recipe

MODULE = "trainer_compat"
# Where only a run knows the value, these say that there is one.
SOME_VALUE = {"grad_clip": 1.0, "lr_schedule": [[0, 1.0]]}


def can_wrap(launch: Launch) -> bool:
    return all(
        entry.file.path.suffix in (".py", ".ipynb") and _algorithm_code(launch, entry.holder)
        for entry in launch.given("config")
    ) and bool(launch.given("config"))


def wrap(draft: Draft, launch: Launch, ray: RayVersion) -> None:
    for entry in launch.given("config"):
        opening = (
            f"{upgrader(draft, entry.file, launch, ray)}({_algorithm_code(launch, entry.holder)}, "
        )
        draft.wrap_once(entry.file, entry.value, opening, ")")


def _algorithm_code(launch: Launch, holder: ast.AST) -> str | None:
    """How the algorithm can be named where the config is handed over."""
    file, node = launch.algorithm.file, launch.algorithm.node
    if len(launch.choice.algorithms) == 1 and not launch.choice.is_open:
        return rendered(file, launch.choice.algorithms[0])
    if isinstance(node, ast.Call) and in_order(node):  # `get_agent_class(name)(config)`
        node = in_order(node)[0]
    is_near = holder in file.parent and file.scope(holder) is file.scope(node)
    return file.code(node) if is_near else None


def upgrader(draft: Draft, file: PythonFile, launch: Launch, ray: RayVersion) -> str:
    """Its tables gain the rows of the algorithms that the launch may run."""
    name = supplied(draft, file, MODULE, "upgraded")
    is_known = launch.choice.algorithms and not launch.choice.is_open
    others = RUNS_ON.keys() - launch.choice.algorithms if is_known else ()
    tables = _tables(ray, draft.request.to_ray).items()
    fill_in(draft, file, {n: {k: v for k, v in t.items() if k not in others} for n, t in tables})
    return name


@functools.cache
def _tables(ray: RayVersion, target: RayVersion) -> Mapping[str, Any]:
    each = {a: {**to_write_out(a, {}, ray, target), "eager_tracing": False} for a in RUNS_ON}
    shared = {
        k: v for k, v in each["PPO"].items() if all(d.get(k, ...) == v for d in each.values())
    }
    own = {a: {k: v for k, v in found.items() if k not in shared} for a, found in each.items()}
    rows = {key: fate(key, target) for key in changed_keys(target)}
    rows |= dict.fromkeys(EXPLORATION_FACTORS, Renamed(()))
    return {
        "OLD_DEFAULTS": {"all": shared, **own},
        "RENAMED_KEYS": {k: row.paths for k, row in rows.items() if isinstance(row, Renamed)},
        "REPLACED_FLAGS": {
            k: [*vars(r).values()] for k, r in rows.items() if isinstance(r, Switch)
        },
        "IGNORED_KEYS": {a: keys for a in RUNS_ON if (keys := _ignored_keys(a, ray))},
        "EXPLORATION_FACTORS": {
            k: old_defaults("DQN", ray).get(k, -1) for k in EXPLORATION_FACTORS
        },
    }


def _ignored_keys(algorithm: str, ray: RayVersion) -> list[str]:
    keys = [key for key in ["model.vf_share_layers"] if is_idle(algorithm, key, True, ray)]
    if algorithm in ALGORITHMS:
        old = old_defaults(algorithm, ray) | SOME_VALUE
        corrected = Recipe(algorithm, ray, "tf").corrections(old)
        keys += [key for key in SOME_VALUE if corrected.get(key, ...) is None]
    return keys


def fill_in(draft: Draft, user: PythonFile, tables: Mapping[str, Any]) -> None:
    """Adds the rows that they lack. The emitted module has them empty."""
    path = supplied_path(draft, user, MODULE)
    text = draft.text(path) if draft.exists(path) else ""
    for name, table in tables.items():
        if found := re.search(rf"(?ms)^{name} = \{{(?:\}}|(\r?\n.*?)^\}})", text):
            rows = found[1] or user.newline
            present = re.findall(r"(?m)^    [\"'](.+?)[\"']:", rows)
            if new := {key: row for key, row in table.items() if key not in present}:
                lines = _lines(PythonFile(path, "", ast.Module([], [])), new, "")
                added = lines.removeprefix("{\n").replace("\n", user.newline)
                text = text.replace(found[0], f"{name} = {{{rows}{added}")
    if text:
        draft.write(path, text)


def _lines(file: PythonFile, value: Any, indent: str) -> str:
    if not isinstance(value, Mapping) or not value:
        return rendered(file, value)
    inner = f"{indent}    "
    items = (f"{inner}{rendered(file, k)}: {_lines(file, v, inner)},\n" for k, v in value.items())
    return f"{{\n{''.join(items)}{indent}}}"


def add_imports(draft: Draft, path: Path, names: Iterable[str]) -> None:
    """At once, since the module's whole text is still being written."""
    for name in names:
        source, _, last = name.rpartition(".")
        source = f".{source.lstrip('.')}" if source.startswith(".") else source  # a sibling
        head, whole = import_block.head_of(path, draft.text(path)), draft.text(path)
        place, text = import_block.addition(head, source, ast.alias(last), lambda m: "classic" in m)
        draft.write(path, whole[: place[0]] + text + whole[place[1] :])
