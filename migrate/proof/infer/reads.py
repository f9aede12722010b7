"""Follows observations and custom options through the hook, to see how each part is used."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from rnn_migrate.proof.infer.constants import Constants, assignments, last_name
from rnn_migrate.proof.records.setup import OPTION_TABLES

# Starts with OBS, OPTIONS or CONFIG. ITEM stands for any element of what is looped over.
KeyPath = tuple[Any, ...]
OBS, OPTIONS, CONFIG, ITEM = "obs", "options", "config", ...
ACTION: KeyPath = ("action",)
Names = dict[str, KeyPath]

_SAME_CONTENT = ("list", "tuple", "dict", "sorted", "reversed", "deepcopy", "OrderedDict")
_SAME_SHAPE = ("cast", "to_float", "identity", "divide", "clip_by_value", "stop_gradient")
_LONGEST_PATH = 8  # A recursive helper would go on for ever.


@dataclass(frozen=True)
class ReadFunction:
    name: str  # under which it is called: for a constructor, its class's
    node: ast.FunctionDef
    constants: Constants  # of its file


@dataclass
class Uses:
    tested: bool = False  # for its truth
    compared_with: list[Any] = field(default_factory=list)
    passed_as: list[str] = field(default_factory=list)  # keywords, and names of functions
    aliases: list[str] = field(default_factory=list)  # the variables that hold it
    calls: list[list[Any]] = field(default_factory=list)  # a name, then the other arguments


class Reads:
    def __init__(self, functions: Sequence[ReadFunction]) -> None:
        self.uses: dict[KeyPath, Uses] = defaultdict(Uses)
        self.called: set[str] = set()
        self._functions = functions
        self.attributes: Names = {}  # such as "self.options", which methods share
        for _ in range(2):  # A method may read an attribute that a later one sets.
            self._followed: set[Any] = set()
            for function in functions:
                parameters = _parameters(function.node)
                is_first_hook = function.name == "_build_layers" and parameters
                self._follow(function, {parameters[0]: (OBS,)} if is_first_hook else {})

    def keys(self, path: KeyPath) -> list[Any]:
        """With which the value at `path` is indexed."""
        below = (other for other in self.uses if other[: len(path)] == path and other != path)
        return list(dict.fromkeys(other[len(path)] for other in below))

    def _follow(self, function: ReadFunction, names: Names) -> None:
        key = (function.node, frozenset(names.items()))
        if key not in self._followed:
            self._followed.add(key)
            _Walk(self, function.constants, dict(names)).visit(function.node)

    def follow_call(self, call: ast.Call, positional: list[Any], named: dict[Any, Any]) -> None:
        for function in (f for f in self._functions if f.name == last_name(call.func)):
            given = dict(zip(_parameters(function.node), positional, strict=False)) | named
            self._follow(function, {name: path for name, path in given.items() if path})


class _Walk(ast.NodeVisitor):
    """Through one function in order, with `names` for what its variables hold."""

    def __init__(self, reads: Reads, constants: Constants, names: Names) -> None:
        self.reads, self.constants, self.names = reads, constants, names

    def visit(self, node: ast.AST) -> None:
        if path := self._path(node):
            self.reads.uses.setdefault(path, Uses())
        for loop in getattr(node, "generators", [node] if isinstance(node, ast.For) else []):
            self._bind_items(loop.target, loop.iter)
        for uses in self._uses(_tested(node)):
            uses.tested = True
        super().visit(node)
        for target, path in [(target, self._path(value)) for target, value in assignments(node)]:
            self._bind(target, path)

    def visit_Compare(self, node: ast.Compare) -> None:
        value = self.constants.value(node.comparators[0])
        if value is not None and isinstance(node.ops[0], ast.Eq | ast.NotEq | ast.In | ast.NotIn):
            for uses in self._uses([node.left]):
                is_choice = isinstance(node.ops[0], ast.In | ast.NotIn)
                uses.compared_with += (
                    value if is_choice and isinstance(value, Iterable) else [value]
                )
        self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> None:
        self.generic_visit(node)
        callee = node.func.func if isinstance(node.func, ast.Call) else node.func
        name = last_name(callee)
        self.reads.called.add(name.lower())
        values = [*node.args, *(keyword.value for keyword in node.keywords)]
        for uses in self._uses(values):
            uses.passed_as.append(name)
        for uses in self._uses(values[:1]):
            others = (self.constants.value(value) or ast.unparse(value) for value in values[1:])
            uses.calls.append([name, *others])
        for keyword in node.keywords:
            for uses in self._uses([keyword.value]):
                uses.passed_as.insert(0, keyword.arg or "")
        named = {keyword.arg: self._path(keyword.value) for keyword in node.keywords}
        self.reads.follow_call(node, list(map(self._path, node.args)), named)

    def _uses(self, nodes: Iterable[ast.AST]) -> Iterator[Uses]:
        return (self.reads.uses[path] for node in nodes if (path := self._path(node)))

    def _bind(self, target: ast.expr, path: KeyPath | None) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for index, part in enumerate(target.elts):
                self._bind(part, path and (*path, index))
        elif path:
            self.reads.uses[path].aliases.append(last_name(target))
            is_attribute = isinstance(target, ast.Attribute)
            (self.reads.attributes if is_attribute else self.names)[ast.unparse(target)] = path
        elif isinstance(target, ast.Name):
            self.names.pop(target.id, None)

    def _bind_items(self, target: ast.expr, sequence: ast.expr) -> None:
        match target, sequence:
            case ast.Tuple([_, item]), ast.Call(ast.Name("enumerate"), [inner, *_]):
                self._bind_items(item, inner)
            case ast.Tuple(items), ast.Call(ast.Name("zip"), sequences):
                for item, inner in zip(items, sequences, strict=False):
                    self._bind_items(item, inner)
            case _:
                path = self._path(sequence)
                self._bind(target, path and (*path, ITEM))

    def _path(self, node: ast.AST) -> KeyPath | None:
        match node:
            case ast.Name(name):
                return self.names.get(name)
            case ast.Attribute(attr="original_space"):
                return (OBS,)
            case ast.Attribute(owner, "spaces") | ast.Call(ast.Attribute(owner, "copy"), []):
                return self._path(owner)
            case ast.Attribute():
                return self.reads.attributes.get(ast.unparse(node))
            case ast.Subscript(owner, key, ast.Load()) | ast.Call(
                ast.Attribute(owner, "get"), [key]
            ):
                return self._entry(self._path(owner), key)
            case ast.Call(ast.Attribute(owner, "get"), [key, _]) if not self._path(owner):
                return self._entry(None, key)  # An entry that has a default needs no guess.
            case ast.Call(function, [value, *_]) if last_name(function) in _SAME_CONTENT:
                return self._path(value)
            case ast.Call(function) if last_name(function) == "restore_original_dimensions":
                return (OBS,)
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div()):
                return self._part_of_observation(left)
            case ast.Call(function, [value, *_]) if last_name(function) in _SAME_SHAPE:
                return self._part_of_observation(value)
        return None

    def _part_of_observation(self, node: ast.AST) -> KeyPath | None:
        path = self._path(node)
        return path if path and path[0] == OBS else None

    def _entry(self, owner: KeyPath | None, index: ast.expr) -> KeyPath | None:
        if owner is None:
            name = index.value if isinstance(index, ast.Constant) else last_name(index)
            is_obs = name in ("obs", "OBS", "CUR_OBS")
            return (OBS,) if is_obs else (OPTIONS,) if name in OPTION_TABLES else None
        if len(owner) == _LONGEST_PATH or isinstance(index, ast.Tuple):
            return None
        if isinstance(index, ast.Slice):
            self.reads.uses.setdefault((*owner, ITEM), Uses())
            return owner if owner[0] == OPTIONS else None
        key = self.constants.value(index)
        is_key = isinstance(key, str) or (isinstance(index, ast.Constant) and type(key) is int)
        return (*owner, key if is_key else ITEM)


def _parameters(function: ast.FunctionDef) -> list[str]:
    return [argument.arg for argument in function.args.args if argument.arg not in ("self", "cls")]


def _tested(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.If(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test):
            return [test]
        case ast.BoolOp(values=values):
            return values
    return []
