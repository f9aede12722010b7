"""Which of a project's values are trainers and results, and which functions RLlib calls."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.values.dicts import written
from rnn_migrate.analysis.values.syntax import Function, looked_up, parameters, text_of
from rnn_migrate.knowledge.algorithms import RUNS_ON
from rnn_migrate.rules.project.configs.launches import Launches, is_ours

_RESULT_ATTRIBUTES = ("last_result", "best_result")


def callback_methods(launches: Launches, file: PythonFile) -> Iterator[ast.FunctionDef]:
    for cls in file.nodes(ast.ClassDef):
        bases = launches.view.lineage(Definition(file, cls)) if cls.bases else ()
        if any(isinstance(base, str) and base.endswith(".DefaultCallbacks") for base in bases):
            methods = (line for line in cls.body if isinstance(line, ast.FunctionDef))
            yield from (method for method in methods if method.name.startswith("on_"))


class Kinds:
    def __init__(self, launches: Launches) -> None:
        self.launches, self.flow = launches, launches.flow

    def is_trainer(self, file: PythonFile, node: ast.AST) -> bool:
        return any(map(self._is_trainer, self.flow.definitions(file, node)))

    def _is_trainer(self, value: Definition) -> bool:
        if self._is_passed_as(value, "trainer", "agent", "algorithm"):
            return True
        if isinstance(value.node, ast.ClassDef):
            return value.node.name.removeprefix("Classic") in RUNS_ON and is_ours(value.file.text)
        if not isinstance(value.node, ast.Call):
            return False
        choice = self.launches.choice(value.file, value.node.func)
        # Where it may be one of several, only a stock one can run today.
        is_any = choice.is_rllib and not choice.algorithms and not choice.is_custom
        return is_any or any(name in RUNS_ON for name in choice.algorithms)

    def is_result(self, file: PythonFile, node: ast.AST) -> bool:
        """Whether it is an algorithm's result, and nothing else that the source shows."""
        values = self.flow.definitions(file, node)
        is_other = any(isinstance(value.node, ast.Dict) and value.node.keys for value in values)
        return not is_other and any(map(self._is_result, values))

    def _is_result(self, value: Definition) -> bool:
        node = value.node
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if node.func.attr == "train":
                return self.is_trainer(value.file, node.func.value)
        if isinstance(node, ast.Attribute) and node.attr in _RESULT_ATTRIBUTES:
            return self.tunes_algorithms
        return self._is_passed_as(value, "result")

    @cached_property
    def tunes_algorithms(self) -> bool:
        return any(launch.kind != "trainer" and launch.can_run for launch in self.launches.all)

    def _is_passed_as(self, value: Definition, *names: str) -> bool:
        """By RLlib or Tune: as such a parameter, or under such a key of a callback's `info`."""
        file, node = value.file, value.node
        if isinstance(node, ast.arg):
            function = file.parent[file.parent[node]]
            if function in self._stop_functions:
                return "result" in names and node is parameters(function)[-1]  # type: ignore[arg-type]
            return node.arg in names and function in list(callback_methods(self.launches, file))
        whole, key = looked_up(node) or (None, None)
        if text_of(key) not in names:
            return False
        infos = (
            info for info in self.flow.definitions(file, whole) if isinstance(info.node, ast.arg)
        )
        return any(
            info.file.parent[info.file.parent[info.node]]
            in {*self._info_functions, *callback_methods(self.launches, info.file)}
            for info in infos
        )

    @cached_property
    def _info_functions(self) -> set[ast.AST]:
        files = map(self.launches.view.python, self.launches.writers)
        return {
            function.node
            for file in (file for file in files if "on_train_result" in file.text)
            for given in _set_as(file, "on_train_result")
            for function in self.flow.definitions(file, given)
        }

    @cached_property
    def _stop_functions(self) -> set[ast.AST]:
        rules = (entry for launch in self.launches.all for entry in launch.given("stop"))
        values = (
            value for entry in rules for value in self.flow.definitions(entry.file, entry.value)
        )
        return {value.node for value in values if isinstance(value.node, Function)}


def _set_as(file: PythonFile, key: str) -> Iterator[ast.expr]:
    """The values that the file puts under a key, in any dict."""
    for made in (*file.nodes(ast.Dict), *file.nodes(ast.Call)):
        yield from (entry.value for entry in written(file, made) if entry.key == key)
    for line in file.nodes(ast.Assign):
        if any(text_of(getattr(target, "slice", None)) == key for target in line.targets):
            yield line.value
