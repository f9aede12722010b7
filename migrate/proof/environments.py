"""Steps each old environment and its migration with the same seeds and actions."""

from __future__ import annotations

import ast
import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rnn_migrate.analysis.environment_classes import EnvironmentClass, environment_classes
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.results import Finding, Section, Verdict
from rnn_migrate.proof.records.versions import ProjectVersion
from rnn_migrate.proof.runners.process import JobFailure, Worker

SEEDS, STEPS = (1, 2), 300
_TOLERANCE = 1e-5  # NumPy 2 keeps float32 where NumPy 1 widened it.
_WORDS = ("Env", "Wrapper", "def step")
Event = tuple[str, list[float]]


@dataclass(frozen=True)
class Construction:
    arguments: Sequence[Any] = ()
    inner: tuple[str, str, Sequence[Any]] | None = None  # what a wrapper holds

    def __str__(self) -> str:
        name, given = self.inner[1:] if self.inner else ("", self.arguments)
        listed = ", ".join(map(repr, given))
        return f"{name}({listed})" if name else listed


def compare_environments(prover: Prover, old: ProjectVersion, new: ProjectVersion) -> Section:
    before, after = (environment_classes(v.view, v.python_files(*_WORDS)) for v in (old, new))
    migrated = {new.place(cls): cls for cls, env in after.items() if env.is_current}
    comparer = _EnvironmentComparer(prover, old, new)
    findings = [
        comparer.finding(env, migrated[old.place(cls)])
        for cls, env in sorted(before.items(), key=lambda item: item[1].is_wrapper)
        if not env.is_current and old.place(cls) in migrated and _can_be_built(old, env)
    ]
    return Section("environments", "Environments", findings, is_optional=True)


def _can_be_built(version: ProjectVersion, env: EnvironmentClass) -> bool:
    cls = env.definition
    is_whole = env.is_wrapper or all(any(version.view.members(cls, n)) for n in ("reset", "step"))
    return is_whole and cls.file.parent[cls.node] is cls.file.tree


class _EnvironmentComparer:
    def __init__(self, prover: Prover, old: ProjectVersion, new: ProjectVersion) -> None:
        self.pool, self.old, self.new = prover.pool, old, new
        self.wrappable: list[Construction] = []

    def finding(self, env: EnvironmentClass, port: Definition) -> Finding:
        cls = env.definition
        verdict, summary = self._judge(env, port)
        return Finding(self.old.place(cls)[1], port.file.path, verdict, summary)

    def _judge(self, env: EnvironmentClass, port: Definition) -> tuple[Verdict, str]:
        reason = "it wraps no environment of the project that could be stepped"
        for tried, made in enumerate(self.wrappable if env.is_wrapper else self._guesses(env)):
            try:
                first = self._play(self.pool.legacy, self.old, env.definition, made, SEEDS[0])
            except JobFailure as failure:
                reason = reason if tried else f"the original could not be stepped: {failure}"
                continue
            if not any(name == "reward" or name.startswith("reward[") for name, _ in first[0]):
                reason = "the original refused every random action"
                continue
            if not env.is_wrapper and not env.is_multi_agent:
                reference = self.old.reference(env.definition)
                inner = reference.module, reference.name, made.arguments
                self.wrappable.append(Construction(inner=inner))
            try:
                return self._compare(env.definition, port, made)
            except JobFailure as failure:
                return "unproven", f"the original could not be stepped: {failure}"
        return "unproven", reason

    def _compare(
        self, cls: Definition, port: Definition, made: Construction
    ) -> tuple[Verdict, str]:
        episodes = 0
        for seed in SEEDS:
            expected, files = self._play(self.pool.legacy, self.old, cls, made, seed)
            try:
                got, _ = self._play(self.pool.ports["tf2"], self.new, port, made, seed)
            except JobFailure as failure:
                is_missing = "ModuleNotFoundError" in str(failure)
                return "unproven" if is_missing else "different", f"the new one fails: {failure}"
            if difference := _first_difference(expected, got):
                if _first_difference(
                    expected, self._play(self.pool.legacy, self.old, cls, made, seed)[0]
                ):
                    return (
                        "unproven",
                        "the original gives other numbers each time, whatever the seed",
                    )
                if not self.pool.embedded and self._uses_stock_tasks(files):
                    return "unproven", "gym's own tasks draw other random numbers in gymnasium"
                return "different", f"with seed {seed}, {difference}"
            episodes += sum(name == "episode" for name, _ in expected)
        built = f"{self.old.place(cls)[1]}({made})"
        return "equivalent", f"{built}: {STEPS * len(SEEDS)} steps in {episodes} episodes agree"

    def _play(
        self, worker: Worker, side: ProjectVersion, cls: Definition, made: Construction, seed: int
    ) -> tuple[list[Event], list[str]]:
        played = worker.call(
            "episodes:play",
            self.pool.timeout,
            target=side.reference(cls).for_loading(),
            arguments=made.arguments,
            inner=made.inner,
            seed=seed,
            steps=STEPS,
        )
        return played["events"], played["files"]

    def _guesses(self, env: EnvironmentClass) -> Iterator[Construction]:
        """The arguments and the `env_config`s that the project spells out, and then none."""
        name = self.old.place(env.definition)[1]
        spelled: list[Sequence[ast.expr]] = []
        for file in self.old.python_files(name, "env_config"):
            calls = (c for c in file.nodes(ast.Call) if ast.unparse(c.func).endswith(name))
            spelled += [call.args for call in calls if not call.keywords]
            for node in file.nodes(ast.Dict):
                lead = file.text[: file.range(node)[0]][-30:]
                spelled += [[node]] * bool(re.search(r"""(?i)env_config["'\]]*\s*[:=]\s*$""", lead))
        guesses = []
        for arguments in spelled:
            with contextlib.suppress(ValueError, TypeError):
                guesses.append([ast.literal_eval(argument) for argument in arguments])
        distinct = {repr(guess): guess for guess in (*guesses, [{}], [])}
        return map(Construction, distinct.values())

    def _uses_stock_tasks(self, files: Sequence[str]) -> bool:
        texts = (self.old.view.text(path) for path in self.old.files if str(path) in files)
        return any(re.search(r"\bgym\.(make|envs)\b", text) for text in texts)


def _first_difference(expected: Sequence[Event], got: Sequence[Event]) -> str | None:
    step = 0
    for (name, numbers), (other, others) in itertools.zip_longest(
        expected, got, fillvalue=("nothing", [])
    ):
        step += name.startswith("step ")
        if name != other:
            return f"at step {step} the original has `{name}` and the new one `{other}`"
        for old, new in zip(numbers, others, strict=True):
            if not math.isclose(old, new, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE):
                return f"at step {step} `{name}` has {old:g} in the original and {new:g} now"
    return None
