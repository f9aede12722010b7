"""Follows an expression back to the environments that it can hold."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterator, Sequence

from rnn_migrate.analysis.environment_classes import attribute_values, environment_classes, returns
from rnn_migrate.analysis.project_view import Definition, ProjectView
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.values.circles import Circles
from rnn_migrate.analysis.values.flow import ValueFlow

# What made it: a class of the project, one of our helpers, or a library's dotted name.
Maker = Definition | str
WRAPPED = ".Wrapper.env"  # after the name of the wrapper's library
_SAME_VALUES = ("values", "items", "copy", "with_agent_groups")
_CONTAINERS = (ast.List, ast.Tuple, ast.Set, ast.ListComp, ast.GeneratorExp, ast.Dict, ast.DictComp)


class EnvironmentValues:
    """A list or dict of environments counts as one of them."""

    def __init__(
        self,
        view: ProjectView,
        files: Sequence[PythonFile],
        is_helper: Callable[[PythonFile], bool],
    ) -> None:
        self.view, self.files = view, files
        self.classes = environment_classes(view, files)
        self.flow = ValueFlow(
            Circles(view, [file.path for file in files]), lambda _: False, is_helper
        )
        self._found: dict[ast.AST, set[Maker]] = {}

    def makers(self, file: PythonFile, node: ast.AST | None) -> set[Maker]:
        """Empty where nothing is known."""
        if node is None:
            return set()
        if node not in self._found:
            self._found[node] = set()  # for circles
            values = self.flow.values(file, node)
            self._found[node] = {maker for value in values for maker in self._makers(value)}
        return self._found[node]

    def made_by(self, callee: Maker | None) -> Iterator[Maker]:
        if isinstance(callee, Definition) and not self._is_maker(callee):
            for value in returns(callee.file, callee.node):
                yield from self.makers(callee.file, value)
        elif callee:
            yield callee

    def _is_maker(self, value: Definition) -> bool:
        return isinstance(value.node, ast.ClassDef) or self.flow.is_opaque(value.file)

    def _makers(self, value: Maker) -> Iterator[Maker]:
        if isinstance(value, str) or self._is_maker(value):
            yield value
        elif isinstance(value.node, _CONTAINERS):
            for element in self.flow.elements(value.file, value.node):
                yield from self._makers(element) if element != value else ()
        elif isinstance(value.node, ast.Call):
            yield from self._of_call(value.file, value.node)
        elif isinstance(value.node, ast.Attribute):
            yield from self._of_attribute(value.file, value.node)

    def _of_call(self, file: PythonFile, call: ast.Call) -> Iterator[Maker]:
        callee = self.view.name(file, call.func)
        if callee == "builtins.super" and (cls := file.enclosing(call, ast.ClassDef)):
            yield from filter(None, self.view.lineage(Definition(file, cls))[1:2])
        elif callee.partition(".")[0] in sys.stdlib_module_names:
            for argument in call.args:
                yield from self.makers(file, argument)
        elif callee:
            yield callee
        elif isinstance(call.func, ast.Attribute) and call.func.attr in _SAME_VALUES:
            yield from self.makers(file, call.func.value)

    def _of_attribute(self, file: PythonFile, node: ast.Attribute) -> Iterator[Maker]:
        for owner in self.makers(file, node.value):
            env = self.classes.get(owner) if isinstance(owner, Definition) else None
            if node.attr == "env" and env and env.is_wrapper:
                yield ("gymnasium" if env.is_current else "gym") + WRAPPED
            elif node.attr == "unwrapped" or (node.attr == "env" and isinstance(owner, str)):
                yield owner
            elif isinstance(owner, Definition):
                for value in attribute_values(self.view, owner, node.attr):
                    yield from self.makers(value.file, value.node)
