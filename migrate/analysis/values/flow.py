"""What an expression can evaluate to, anywhere in the project and on any path.

A value is a library's dotted name, or the node that makes it. A node that cannot be followed
further stands for itself. A class stands for its instances too.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path

from rnn_migrate.analysis.node_index import NameBinding
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.circles import Circles
from rnn_migrate.analysis.values.dicts import Dicts, Entry, Value
from rnn_migrate.analysis.values.fixpoint import Fixpoint
from rnn_migrate.analysis.values.inputs import Inputs
from rnn_migrate.analysis.values.syntax import (
    Function,
    argument,
    default_of,
    in_order,
    looked_up,
    parameters,
    reaching,
    text_of,
)

# Calls whose result is one of their arguments, as far as a config's keys go.
_PASSES_ON = {
    "function": 0,
    "list": 0,
    "tuple": 0,
    "iter": 0,
    "sorted": 0,
    "upgraded": 1,
    "cast": 1,
}
_PASSES_ON |= dict.fromkeys(("with_float_actions", "with_no_added_lstm", "with_absolute_paths"), 0)
_PASSES_ON |= dict.fromkeys(
    ("with_observation_fn", "with_stock_network", "with_atari", "with_index_inputs"), 0
)
_PASSES_ON |= dict.fromkeys(("with_stock_lstm", "with_early_stock_lstm", "with_own_lstm"), 0)
_PASSES_ON |= dict.fromkeys(("with_horizon", "with_gym_ids", "with_preprocessor", "for_each"), 0)
_PICKS_ONE = ("grid_search", "choice", "next")
# Of one lookup. A helper that walks any path of keys would mix all the values of a project.
MOST_VALUES = 100


class ValueFlow:
    def __init__(
        self,
        circles: Circles,
        is_writer: Callable[[Path], bool],
        is_opaque: Callable[[PythonFile], bool] = lambda _: False,
    ) -> None:
        """A dict is taken to change only in its own file, and in those that are writers.

        A function of an opaque file stands for its results.
        """
        self.is_opaque = is_opaque
        self.view, self.paths, self.circles = circles.view, circles.paths, circles
        self.dicts, self.inputs = Dicts(self, is_writer), Inputs(self)
        self.fixpoint = Fixpoint()
        self.solved = self.fixpoint.solved

    def values(self, file: PythonFile, node: ast.AST | None) -> list[Value]:
        return self.solved(node, lambda: self._evaluate(file, node)) if node else []

    def definitions(self, file: PythonFile, node: ast.AST | None) -> list[Definition]:
        return [value for value in self.values(file, node) if isinstance(value, Definition)]

    def dict_values(self, file: PythonFile, node: ast.AST) -> list[Definition]:
        """A library's dict cannot be followed, so the expression stands for it."""
        found = self.values(file, node)
        return [Definition(file, node) if isinstance(value, str) else value for value in found]

    def _evaluate(self, file: PythonFile, node: ast.AST) -> Iterable[Value]:
        if isinstance(node, ast.Name):
            return self._variable(file, node)
        if isinstance(node, ast.Attribute):
            is_unpacked = isinstance(file.parent[node], ast.Tuple) and type(node.ctx) is ast.Store
            return self._target(file, node) if is_unpacked else self._attribute(file, node)
        if isinstance(node, ast.IfExp):
            return self._union(file, [node.body, node.orelse])
        if isinstance(node, ast.BoolOp):
            return self._union(file, node.values)
        if isinstance(node, ast.Dict) and [text_of(key) for key in node.keys] == ["grid_search"]:
            return self.elements(file, node.values[0])
        if not isinstance(node, ast.Compare) and (lookup := looked_up(node)):
            fallback = node.args[1:2] if isinstance(node, ast.Call) else []
            return [*self._lookup(file, node, *lookup), *self._union(file, fallback)]
        return self._call(file, node) if isinstance(node, ast.Call) else [Definition(file, node)]

    def _union(self, file: PythonFile, nodes: Iterable[ast.AST]) -> list[Value]:
        return [value for node in nodes for value in self.values(file, node)]

    def _variable(self, file: PythonFile, node: ast.Name) -> Iterable[Value]:
        if bindings := reaching(file, node):
            return self._bound(file, bindings)
        meaning = self.view.resolve(file, node)
        if isinstance(meaning, Definition):
            return self.values(meaning.file, meaning.node)
        return [meaning or Definition(file, node)]

    def _bound(self, file: PythonFile, bindings: Sequence[NameBinding]) -> Iterator[Value]:
        for binding in bindings:
            if binding.imported:
                yield from self.solved(binding.node, partial(self._imported, file, binding))
            elif binding.value:
                yield from self.values(file, binding.value)
            elif isinstance(node := binding.node, ast.arg):
                yield from self.solved(node, partial(self._parameter, file, node))
            elif isinstance(node, ast.Name):
                yield from self._target(file, node)
            else:
                yield Definition(file, node)

    def _imported(self, file: PythonFile, binding: NameBinding) -> Iterable[Value]:
        name = binding.imported or ""
        head, dot, last = name.rpartition(".")
        locate = self.view.workspace.locate
        if path := locate(name, file.path):
            return [Definition(module := self.view.python(path), module.tree)]
        if dot and (path := locate(head if head.strip(".") else head + dot, file.path)):
            module = self.view.python(path)
            return self._bound(module, module.bindings.get((module.tree, last), ()))
        return [name]

    def _target(self, file: PythonFile, target: ast.expr) -> list[Value]:
        return self.solved((target, "bound"), partial(self._assigned, file, target))

    def _assigned(self, file: PythonFile, target: ast.expr) -> Iterable[Value]:
        """The values of a target of `for`, `with` or an unpacking."""
        above = file.parent[target]
        if isinstance(above, ast.Assign):
            return self.values(file, above.value)
        if isinstance(above, ast.withitem):
            return self.values(file, above.context_expr)
        if isinstance(above, (ast.For, ast.comprehension)):
            return self.elements(file, above.iter)
        if isinstance(above, (ast.Tuple, ast.List)):
            index, source = above.elts.index(target), getattr(file.parent[above], "iter", None)
            if isinstance(source, ast.Call) and index == 1:
                if last_name(source) == "items" and isinstance(source.func, ast.Attribute):
                    return self.elements(file, source.func.value)
                if last_name(source) == "enumerate" and source.args:
                    return self.elements(file, source.args[0])
            if index == 1 and (table := _of_one_item(getattr(file.parent[above], "value", None))):
                return self.elements(file, table)
            return self.dicts.items(self._assigned(file, above), [index], Definition(file, target))
        return [Definition(file, target)]

    def elements(self, file: PythonFile, node: ast.expr) -> list[Value]:
        """Of a list or tuple, or the values of a dict."""
        unknown = Definition(file, node)
        return self.solved(
            (node, "elements"), lambda: self.dicts.items(self.values(file, node), None, unknown)
        )

    def _lookup(
        self, file: PythonFile, node: ast.AST, whole: ast.expr, key: ast.expr
    ) -> Iterable[Value]:
        options = [getattr(value, "node", None) for value in self.values(file, key)]
        keys = [option.value for option in options if isinstance(option, ast.Constant)]
        known, unknown = keys if len(keys) == len(options) else None, Definition(file, node)
        found = dict.fromkeys(self.dicts.items(self.values(file, whole), known, unknown))
        return found if len(found) <= MOST_VALUES else [unknown]

    def _attribute(self, file: PythonFile, node: ast.Attribute) -> Iterator[Value]:
        for owner in self.values(file, node.value):
            if option := list(self.inputs.option(owner, node.attr)):
                yield from option
            elif isinstance(owner, str):
                # The limit ends `x = x.y` in a loop.
                yield f"{owner}.{node.attr}" if owner.count(".") < 8 else Definition(file, node)
            elif node.attr == "remote":
                yield owner
            elif members := self._members(owner, node.attr):
                yield from (v for member in members for v in self.values(member.file, member.node))
            elif isinstance(owner.node, ast.Module) and (meant := self.view.resolve(file, node)):
                yield meant
            else:
                yield Definition(file, node)

    def _members(self, owner: Definition, name: str) -> list[Definition]:
        if isinstance(owner.node, ast.Module):
            bound = owner.file.bindings.get((owner.node, name), ())
            return [Definition(owner.file, b.value or b.node) for b in bound if not b.imported]
        if not isinstance(owner.node, ast.ClassDef):
            return []
        return self.solved((owner.node, name), lambda: self._class_members(owner, name))

    def _class_members(self, cls: Definition, name: str) -> Iterator[Definition]:
        for default in list(self.view.members(cls, name))[:1]:
            yield default
            if isinstance(line := default.file.parent[default.node], ast.AnnAssign):
                yield Definition(default.file, line)  # a field, which a constructor may set
            if isinstance(line, (ast.Assign, ast.AnnAssign)):
                yield from self._set_from_outside(cls, name)
        for above in self.view.lineage(cls):
            if isinstance(above, Definition):
                file = above.file
                for owner, value in _stored(file, name):
                    is_own = last_name(owner) == "self"
                    if is_own and file.enclosing(owner, ast.ClassDef) is above.node:
                        yield Definition(file, value)

    def _set_from_outside(self, cls: Definition, name: str) -> Iterator[Definition]:
        paths = self.circles.around(cls.file.path)
        for file in (self.view.python(p) for p in paths if f".{name} =" in self.view.text(p)):
            for owner, value in _stored(file, name):
                if last_name(owner) != "self" and cls in self.values(file, owner):
                    yield Definition(file, value)

    def _call(self, file: PythonFile, call: ast.Call) -> Iterator[Value]:
        name = last_name(call)
        if name in _PASSES_ON and (given := in_order(call)[_PASSES_ON[name] :]):
            yield from self.values(file, given[0])
        elif (name in _PICKS_ONE and in_order(call)) or _picks_by_a_key(call):
            yield from self.elements(file, in_order(call)[0])
        elif loaded := list(self.inputs.loaded(file, call)):
            yield from loaded
        elif self.dicts.sources(Definition(file, call)) is not None:
            yield Definition(file, call)
        elif merge := self.dicts.merge(file, call):
            yield from self.values(file, merge.base)
        else:
            for callee in self.values(file, call.func):
                node = getattr(callee, "node", None)
                if isinstance(callee, Definition) and isinstance(node, Function):
                    if self.is_opaque(callee.file):
                        yield callee
                    else:
                        yield from self._union(callee.file, _returned(callee.file, node))
                else:
                    yield callee if isinstance(node, ast.ClassDef) else Definition(file, call)

    def _parameter(self, file: PythonFile, parameter: ast.arg) -> Iterator[Value]:
        function = file.parent[file.parent[parameter]]
        if not isinstance(function, Function) or parameter in (
            function.args.kwarg,
            function.args.vararg,
        ):
            yield Definition(file, parameter)
            return
        listed, owner = parameters(function), file.parent[function]
        decorators = {last_name(d) for d in getattr(function, "decorator_list", ())}
        if isinstance(owner, ast.ClassDef) and "staticmethod" not in decorators:
            if listed and listed.pop(0) is parameter:
                yield Definition(file, owner)
                return
        index = listed.index(parameter) if parameter in listed else None
        trials = self._trial_configs(Definition(file, function)) if index == 0 else []
        yield from trials
        callers = self.callers(Definition(file, function))
        for caller, call in callers:
            if caller is file and _descends(file, function, call):
                continue
            if given := argument(call, index, parameter.arg):
                yield from self.values(caller, given)
                continue
            for spread in (keyword.value for keyword in call.keywords if not keyword.arg):
                wholes = self.values(caller, spread)
                yield from self.dicts.items(wholes, [parameter.arg], Definition(file, parameter))
            yield from self.values(file, default_of(function, parameter))
        # RLlib calls a callback's methods, even if the project does too, as through `super()`.
        is_event = isinstance(owner, ast.ClassDef) and getattr(function, "name", "")[:3] == "on_"
        if is_event or not (trials or self._calls_by_name(Definition(file, function))):
            yield from self.values(file, default_of(function, parameter))
            yield Definition(file, parameter)

    def callers(self, function: Definition) -> list[tuple[PythonFile, ast.Call]]:
        """A method's call counts unless its object is known to be of another class."""
        owner = function.file.parent[function.node]
        is_method = isinstance(owner, ast.ClassDef)
        meant = Definition(function.file, owner) if self._is_constructor(function) else function
        return [
            (file, call)
            for file, call in self._calls_by_name(function)
            if not self.dicts.merge(file, call)
            for callees in [self.definitions(file, call.func)]
            if meant in callees or (is_method and Definition(file, call.func) in callees)
        ]

    def _is_constructor(self, function: Definition) -> bool:
        return getattr(function.node, "name", "") == "__init__"

    def _calls_by_name(self, function: Definition) -> list[tuple[PythonFile, ast.Call]]:
        above = function.file.parent[function.node]
        name = getattr(above if self._is_constructor(function) else function.node, "name", "")
        if isinstance(above, ast.Assign):
            name = last_name(above.targets[0])
        return self.calls(name, function.file) if name else []

    def calls(self, name: str, near: PythonFile | None = None) -> list[tuple[PythonFile, ast.Call]]:
        """Of anything by that name, directly or as a remote task."""
        paths = self.circles.around(near.path) if near else self.paths
        return self.solved(
            ("calls", name, *paths[:1], len(paths)), partial(self._calls, name, paths)
        )

    def _calls(self, name: str, paths: Sequence[Path]) -> Iterator[tuple[PythonFile, ast.Call]]:
        for path in paths:
            if _may_call(self.view.text(path), name):
                file = self.view.python(path)
                yield from ((file, call) for call in file.calls(name))
                for call in file.calls("remote"):
                    if last_name(getattr(call.func, "value", None)) == name:
                        yield file, call

    def _trial_configs(self, function: Definition) -> list[Value]:
        """Tune hands its `config` to a training function, and to a `Trainable`'s `setup`."""
        name = getattr(function.node, "name", "")
        if name in ("setup", "_setup"):
            name = getattr(function.file.parent[function.node], "name", "")
        return [
            value
            for file, call in (self.calls("run", function.file) if name else ())
            if last_name(argument(call, 0, "run_or_experiment")) == name
            for value in self.values(file, argument(call, 3, "config"))
        ]

    def entries(self, value: Value, key: str | None = None) -> list[Entry]:
        """Every entry that the dict can have, or those of one key."""
        parts = self.dicts.parts(value, key)
        return [part for part in parts if isinstance(part, Entry) and key in (None, part.key)]


def _descends(file: PythonFile, function: ast.AST, call: ast.Call) -> bool:
    """Whether a function calls itself for each part of a dict. Those parts are not the whole."""
    around = list(file.ancestors(call))
    inside = around[: around.index(function)] if function in around else ()
    return any(isinstance(node, (ast.For, ast.DictComp)) for node in inside)


def _stored(file: PythonFile, name: str) -> Iterator[tuple[ast.expr, ast.expr]]:
    """The owner and value of each `owner.name = value`. An unpacked target stands for its value."""
    for line in file.nodes(ast.Assign):
        for whole in line.targets:
            for target in whole.elts if isinstance(whole, ast.Tuple) else (whole,):
                if isinstance(target, ast.Attribute) and target.attr == name:
                    yield target.value, line.value if target is whole else target


@lru_cache(maxsize=100_000)  # Each fixer's flow asks again.
def _may_call(text: str, name: str) -> bool:
    return name in text and any(name + end in text for end in ("(", ".remote(", " as "))


def _of_one_item(node: ast.AST | None) -> ast.expr | None:
    """The `d` of `d.popitem()`, `next(iter(d.items()))` and `list(d.items())[0]`."""
    while isinstance(node, ast.Subscript) or last_name(node) in ("next", "iter", "list"):
        node = next(iter(getattr(node, "args", ())), getattr(node, "value", None))
    is_item = isinstance(node, ast.Call) and last_name(node) in ("items", "popitem")
    return getattr(node.func, "value", None) if is_item else None  # type: ignore[union-attr]


def _picks_by_a_key(call: ast.Call) -> bool:
    is_extreme = getattr(call.func, "id", "") in ("max", "min")
    return is_extreme and len(call.args) == 1 and bool(argument(call, None, "key"))


def _returned(file: PythonFile, function: Function) -> list[ast.expr]:
    if isinstance(function, ast.Lambda):
        return [function.body]
    own = (line for line in file.nodes(ast.Return) if file.scope(line) is function)
    return [line.value for line in own if line.value]
