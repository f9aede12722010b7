"""Compares the settings that each old trainer had with those that today's RLlib ends up with.

No script is run. Each side's config is read from its own source, with the default of an option
and the first value of a grid. A value that only a run knows goes through as its source text.
"""

from __future__ import annotations

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from rnn_migrate.analysis.project_origin import project_origin
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.values.dicts import Entry
from rnn_migrate.knowledge.algorithms import RUNS_ON
from rnn_migrate.knowledge.old_defaults import (
    SECTIONS,
    flat_defaults,
    flattened,
    nested,
)
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.targets import NEWEST_TARGET
from rnn_migrate.knowledge.todays_settings import STACK_KEYS, VARIES, adjusted, carried, to_compare
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.results import Finding, Section, Verdict
from rnn_migrate.proof.records.versions import ProjectVersion
from rnn_migrate.proof.runners.process import JobFailure
from rnn_migrate.rules.project.configs import at_run_time
from rnn_migrate.rules.project.configs.launches import Launch, Launches
from rnn_migrate.rules.project.configs.settings import constants
from rnn_migrate.training import source
from rnn_migrate.training.recipe import ALGORITHMS, Recipe

Place = tuple[tuple[str, ...], int]  # a file below the project's base, and which launch in it
_NEEDS_SIBLING = rf"from \S*{source.MODULE}|ALGORITHMS ="
# Code, which the models' and the environments' own proofs cover.
_NOT_VALUES = ("callbacks", "multiagent", "evaluation_config", "env", "custom_eval_function")


def compare_settings(prover: Prover, old: ProjectVersion, new: ProjectVersion) -> Section:
    before, after = _launches(old), _launches(new)
    request = Request(old.files, from_ray=old.ray)
    findings = []
    for place, launch in before.items():
        if place in after and not launch.is_upgraded and _is_comparable(launch, after[place]):
            origin = project_origin(old.view.workspace, request, old.files, ())
            if origin.is_old:
                comparer = _SettingsComparer(prover, new, launch, after[place], origin.release)
                findings.append(comparer.finding())
    return Section("settings", "Trainer settings", findings, is_optional=True)


def _launches(version: ProjectVersion) -> dict[Place, Launch]:
    counts: Counter[tuple[str, ...]] = Counter()
    found = {}
    for launch in Launches(version.view, version.files).all:
        parts = version.place(launch.algorithm)[0]
        found[parts, counts[parts]] = launch
        counts[parts] += 1
    return found


def _is_comparable(old: Launch, new: Launch) -> bool:
    """A config that was left as it was is no migration."""
    is_stock = old.can_run and any(name in RUNS_ON for name in old.choice.algorithms)
    return is_stock and new.is_upgraded


def _stated(launch: Launch) -> dict[str, Any]:
    paths = (p for p in launch.config.by_path if p.partition(".")[0] not in _NOT_VALUES)
    return {p: _value(launch, launch.config.entries(p)[-1]) for p in paths if p not in SECTIONS}


def _value(launch: Launch, entry: Entry) -> Any:
    value = constants(launch.config.flow, entry.file, entry.value)[0]
    try:
        return json.loads(json.dumps(value)) if value is not VARIES else _unknown(entry)
    except TypeError:
        return _unknown(entry)


def _unknown(entry: Entry) -> str:
    return f"<{ast.unparse(entry.value)}>"


def _is_unknown(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("<")


class _SettingsComparer:
    def __init__(
        self, prover: Prover, version: ProjectVersion, old: Launch, new: Launch, ray: RayVersion
    ) -> None:
        self.pool, self.version, self.old, self.new, self.ray = prover.pool, version, old, new, ray
        self.algorithm = next(name for name in old.choice.algorithms if name in RUNS_ON)
        self.stated = _stated(old)

    def finding(self) -> Finding:
        file, node = self.new.algorithm.file, self.new.algorithm.node
        name = f"{self.algorithm} at line {file.line_and_column(file.range(node)[0])[0]}"
        if self.new.config.entries(STACK_KEYS[1]) or self.new.config.options(STACK_KEYS[0]) == [
            True
        ]:
            return Finding(name, file.path, "unproven", "it is for Ray 2.9 or the new API stack")
        try:
            rows = list(self._rows(self._todays()))
        except JobFailure as failure:
            return Finding(name, file.path, "unproven", f"RLlib could not be asked: {failure}")
        verdict, summary = self._judged(rows)
        shown = [row for row in rows if row[0] in self.stated or not _agree(*row[2:])]
        table = [("Old key", "Today's key", "Then", "Now"), *(tuple(map(str, r)) for r in shown)]
        return Finding(name, file.path, verdict, summary, table=table)

    def _judged(self, rows: list[tuple[str, str, Any, Any]]) -> tuple[Verdict, str]:
        if wrong := [row for row in rows if not _agree(*row[2:])]:
            return "different", "; ".join(
                f"`{k}` is {now!r}, was {was!r}" for _, k, was, now in wrong
            )
        lost = carried(self.algorithm, nested(self.stated), self.ray, NEWEST_TARGET).lost
        if lost:
            return "unproven", f"today's RLlib has no equal of `{'`, `'.join(lost)}`"
        if self.old.config.unfollowed:
            return "unproven", f"{len(rows)} settings agree, but a run can set others"
        return "equivalent", f"{len(rows)} settings agree"

    def _todays(self) -> dict[str, Any]:
        is_wrapped = not self.new.config.entries(*STACK_KEYS)
        found = self.pool.ports["tf2"].call(
            "trainer_settings:todays_settings",
            self.pool.timeout,
            algorithm=self.algorithm,
            base=RUNS_ON[self.algorithm],
            config=nested(_stated(self.new)),
            classes=self._written(source.MODULE),
            upgrader=self._written(at_run_time.MODULE) if is_wrapped else None,
        )
        return flattened(found)

    def _written(self, module: str) -> str:
        """The nearest module of that name, less its imports of the project's other files."""
        near = set((self.new.handover or self.new).file.path.parents)
        paths = [p for p in self.version.files if p.stem.rstrip("_") == module]
        path = max(paths, key=lambda p: len(near.intersection(p.parents)), default=None)
        lines = self.version.view.python(path).tree.body if path else []
        codes = map(ast.unparse, lines)
        return "\n".join(code for code in codes if not re.match(_NEEDS_SIBLING, code))

    def _rows(self, today: Mapping[str, Any]) -> Iterator[tuple[str, str, Any, Any]]:
        defaults = flat_defaults(self.algorithm, self.ray)
        if not self.pool.embedded:
            job = "trainer_settings:old_defaults"
            real = flattened(
                self.pool.legacy.call(job, self.pool.timeout, algorithm=self.algorithm)
            )
            defaults |= {key: real[key] for key in real.keys() & defaults.keys() if real[key] != -1}
        old = defaults | self.stated
        corrected = self._corrections(old)
        for path, (key, value) in to_compare(self.algorithm, old, self.ray, NEWEST_TARGET).items():
            is_switched = key in ("model.use_lstm", "model.custom_model") and old["model.use_lstm"]
            if not is_switched and key.partition(".")[0] not in _NOT_VALUES:
                if path in today or key in self.stated:
                    yield key, path, corrected.get(path, value), today.get(path, "not read")

    def _corrections(self, old: dict[str, Any]) -> dict[str, Any]:
        """What the old trainer really did, where that is not what its config said."""
        known = {key: value for key, value in old.items() if not _is_unknown(value)}
        found = adjusted(self.algorithm, self.stated, self.ray)
        if self.algorithm in ALGORITHMS:
            framework = known.get("framework", "tf").replace("tfe", "tf2")
            found |= Recipe(self.algorithm, self.ray, "tf", framework).corrections(nested(known))
        return found


def _agree(was: Any, now: Any) -> bool:
    """A fixer may have changed the text of a value that only a run knows."""
    return was == now or not (was or now) or (_is_unknown(was) and _is_unknown(now))
