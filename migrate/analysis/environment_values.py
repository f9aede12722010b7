"""Follows an expression back to the environments that it can hold."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator, Sequence

from rnn_migrate.analysis.environment_classes import (
    attribute_values,
    environment_classes,
    parameter_names,
    returns,
    stored_value,
)
from rnn_migrate.analysis.project_view import Definition, ProjectView
from rnn_migrate.analysis.source_text import PythonFile

# A class of the project, or the dotted name of the library function or class that made it.
Maker = Definition | str
WRAPPED = ".Wrapper.env"  # after the name of the wrapper's library
_SAME_VALUES = ("values", "items", "get", "copy", "pop", "with_agent_groups")


class EnvironmentValues:
    """A list or dict of environments counts as one of them."""

    def __init__(self, view: ProjectView, files: Sequence[PythonFile]) -> None:
        self.view, self.files = view, files
        self.classes = environment_classes(view, files)
        self._found: dict[ast.AST, set[Maker]] = {}

    def makers(self, file: PythonFile, node: ast.AST | None) -> set[Maker]:
        """Empty where nothing is known."""
        if node is None:
            return set()
        if node not in self._found:
            self._found[node] = set()  # for `env = Wrapper(env)` and other circles
            self._found[node] = set(self._makers(file, node))
        return self._found[node]

    def made_by(self, callee: Maker | None) -> Iterator[Maker]:
        if isinstance(callee, Definition) and not isinstance(callee.node, ast.ClassDef):
            for value in returns(callee.file, callee.node):
                yield from self.makers(callee.file, value)
        elif callee:
            yield callee

    def _makers(self, file: PythonFile, node: ast.AST) -> Iterator[Maker]:
        if isinstance(node, ast.Call):
            yield from self._of_call(file, node)
        elif isinstance(node, ast.Name):
            yield from self._of_name(file, node)
        elif isinstance(node, ast.Attribute):
            yield from self._of_attribute(file, node)
        for part in _parts(node):
            yield from self.makers(file, part)

    def _of_call(self, file: PythonFile, call: ast.Call) -> Iterator[Maker]:
        callee = self.view.resolve(file, call.func)
        if callee == "builtins.super" and (cls := file.enclosing(call, ast.ClassDef)):
            yield from filter(None, self.view.lineage(Definition(file, cls))[1:2])
        elif isinstance(callee, str) and callee.partition(".")[0] in sys.stdlib_module_names:
            for argument in call.args:
                yield from self.makers(file, argument)
        elif callee:
            yield from self.made_by(callee)
        elif isinstance(call.func, ast.Attribute):
            owners = self.makers(file, call.func.value)
            yield from owners if call.func.attr in _SAME_VALUES else ()
            for owner in (owner for owner in owners if isinstance(owner, Definition)):
                yield from self.made_by(next(self.view.members(owner, call.func.attr), None))

    def _of_name(self, file: PythonFile, name: ast.Name) -> Iterator[Maker]:
        meaning = self.view.resolve(file, name)
        if isinstance(meaning, str) or (meaning and isinstance(meaning.node, ast.ClassDef)):
            yield meaning  # as in `Base.reset(self)`
            return
        if meaning and meaning.file is not file:
            yield from self.makers(meaning.file, meaning.node)
        bindings = file.lookup(name.id, name)
        for holder in (*(binding.node for binding in bindings), *file.uses(name.id, name)):
            if isinstance(holder, ast.arg):
                yield from self._of_parameter(file, holder)
            else:
                yield from self.makers(file, stored_value(file, holder))

    def _of_parameter(self, file: PythonFile, parameter: ast.arg) -> Iterator[Maker]:
        function = file.scope(parameter)
        if not isinstance(function, ast.FunctionDef) or parameter.arg not in parameter_names(
            function
        ):
            return
        owner, place = file.parent[function], parameter_names(function).index(parameter.arg)
        called: ast.FunctionDef | ast.ClassDef = function
        if isinstance(owner, ast.ClassDef):
            if parameter.arg == "self":
                yield Definition(file, owner)
                return
            called, place = owner if function.name == "__init__" else function, place - 1
        for other in self.files:
            for call in other.calls(called.name):
                named = (given.value for given in call.keywords if given.arg == parameter.arg)
                for argument in (*call.args[place : place + 1], *named):
                    yield from self.makers(other, argument)

    def _of_attribute(self, file: PythonFile, node: ast.Attribute) -> Iterator[Maker]:
        if meaning := self.view.resolve(file, node):
            is_class = isinstance(meaning, str) or isinstance(meaning.node, ast.ClassDef)
            yield from [meaning] if is_class else self.makers(meaning.file, meaning.node)  # type: ignore[union-attr]
            return
        for owner in self.makers(file, node.value):
            env = self.classes.get(owner) if isinstance(owner, Definition) else None
            if node.attr == "env" and env and env.is_wrapper:
                yield ("gymnasium" if env.is_current else "gym") + WRAPPED
            elif node.attr == "unwrapped" or (node.attr == "env" and isinstance(owner, str)):
                yield owner
            elif isinstance(owner, Definition):
                for value in attribute_values(self.view, owner, node.attr):
                    yield from self.makers(value.file, value.node)


def _parts(node: ast.AST) -> Sequence[ast.AST | None]:
    if isinstance(node, (ast.List, ast.Tuple, ast.Set)):
        return node.elts
    if isinstance(node, (ast.Dict, ast.BoolOp)):
        return node.values
    if isinstance(node, (ast.Subscript, ast.Starred, ast.DictComp, ast.NamedExpr)):
        return [node.value]
    if isinstance(node, (ast.ListComp, ast.GeneratorExp)):
        return [node.elt]
    return [node.body, node.orelse] if isinstance(node, ast.IfExp) else []
