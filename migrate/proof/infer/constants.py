"""Works out the plain values and gym spaces that a file spells out, without running it."""

from __future__ import annotations

import ast
import contextlib
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from rnn_migrate.errors import MigrateError
from rnn_migrate.scenario.spaces import CONSTRUCTORS, DTYPES

MOST_STEPS = 2000  # for one expression, since names may be defined through each other
MOST_VALUES = 100_000  # in a list that is multiplied or filled
_ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: lambda base, power: base**power if abs(base) < 1e6 and abs(power) < 32 else math.inf,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("dict", "OrderedDict"), dict),
    **{"len": len, "int": int, "float": float, "prod": math.prod, "sum": sum},
    "ones": lambda shape: _filled(shape, 1),
    "zeros": lambda shape: _filled(shape, 0),
    "full": lambda shape, value: _filled(shape, value),
}
_NAMED: dict[str, Any] = {"inf": math.inf, "Inf": math.inf, "pi": math.pi}
_NOT_CONSTANT = (ArithmeticError, LookupError, TypeError, ValueError, RecursionError, MigrateError)


class Constants:
    """A name stands for its nearest binding above, in any scope: a guess needs no more.

    `imported` finds the file that defines a name which this one does not.
    """

    def __init__(self, tree: ast.AST, imported: Callable[[str], Constants | None]) -> None:
        self.tree, self._imported, self._steps = tree, imported, 0
        self._bindings: dict[str, list[ast.expr]] = defaultdict(list)
        for node in ast.walk(tree):
            for name, value in _bindings(node):
                self._bindings[name].append(value)

    def value(self, node: ast.expr) -> Any:
        """None if it is not known. A dict keeps the entries that are."""
        self._steps = 0
        return self._or_none(node)

    def _or_none(self, node: ast.expr) -> Any:
        with contextlib.suppress(*_NOT_CONSTANT):
            return self._value(node)
        return None

    def _value(self, node: ast.expr) -> Any:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise LookupError
        match node:
            case ast.Constant(int() | float() | str() as value):
                return value
            case ast.List(elements) | ast.Tuple(elements):
                return [self._value(element) for element in elements]
            case ast.Dict(keys, values):
                pairs = zip(keys, values, strict=True)
                return _known({self._or_none(k): self._or_none(v) for k, v in pairs if k})
            case ast.UnaryOp(ast.USub(), operand):
                return _negated(self._value(operand))
            case ast.BinOp(left, sign, right):
                return _arithmetic(sign, self._value(left), self._value(right))
            case ast.Subscript(owner, index):
                return self._value(owner)[self._value(index)]
            case ast.Attribute(ast.Call(), "max" | "min" as end):  # of a type, from `finfo`
                return math.inf if end == "max" else -math.inf
            case ast.Name(name) | ast.Attribute(attr=name):
                return _NAMED[name] if name in _NAMED else self._look_up(name, node)
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
                return self._call(name, node)
        raise LookupError

    def _look_up(self, name: str, use: ast.expr) -> Any:
        others = [value for value in self._bindings.get(name, ()) if use not in ast.walk(value)]
        others.sort(key=lambda value: (value.lineno > use.lineno, abs(use.lineno - value.lineno)))
        for value in others:
            if (found := self._or_none(value)) is not None:
                return found
        if not others and (file := self._imported(name)) and file is not self:
            file._steps = self._steps
            return file._look_up(name, use)
        raise LookupError

    def _call(self, name: str, call: ast.Call) -> Any:
        if name == "get":  # A config's default is what the author mostly ran with.
            return self._value(call.args[1])
        if name in ("array", "asarray", "list", "tuple", "float32"):
            return self._value(call.args[0])
        if name == "Box":
            return self._box(call)
        function = CONSTRUCTORS.get(name) or _FUNCTIONS[name]
        named = _known({k.arg: self._or_none(k.value) for k in call.keywords if k.arg != "dtype"})
        return function(*map(self._value, call.args), **named)

    def _box(self, call: ast.Call) -> Any:
        """The shape is what matters, so bounds that are not known are made up."""
        given = dict(zip(("low", "high", "shape", "dtype"), call.args, strict=False))
        given |= {keyword.arg or "": keyword.value for keyword in call.keywords}
        dtype = ast.unparse(given.pop("dtype", ast.Constant(""))).rpartition(".")[2].strip("'")
        known = _known({key: self._or_none(value) for key, value in given.items()})
        low, high = known.get("low", 0), known.get("high", 1)
        shape = known.get("shape") or _shape(low) or _shape(high) or None
        if low == high:  # Old gym never checked, so some wrote 0 for both.
            low, high = 0, 1
        dtype = "int64" if dtype == "int" else dtype if dtype in DTYPES else "float32"
        return CONSTRUCTORS["Box"](_uniform(low), _uniform(high), shape, dtype)


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """By the last part of the name, so that `self.size` and `args.size` are both "size"."""
    for target, value in assignments(node):
        if name := last_name(target):
            yield name, value
    match node:
        case ast.arguments(args=parameters, defaults=defaults):
            for parameter, default in zip(parameters[::-1], defaults[::-1], strict=False):
                yield parameter.arg, default
        case ast.Call(ast.Attribute(attr="add_argument"), [*_, ast.Constant(str(flag))], keywords):
            name = flag.lstrip("-").replace("-", "_")
            yield from ((name, keyword.value) for keyword in keywords if keyword.arg == "default")


def assignments(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            yield from zip(targets, values, strict=False)
        case ast.Assign(targets, value):
            yield from ((target, value) for target in targets)
        case ast.AnnAssign(target, value=ast.expr() as value):
            yield target, value


def last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _known(entries: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in entries.items() if key is not None and value is not None}


def _arithmetic(sign: ast.operator, left: Any, right: Any) -> Any:
    sequences = [side for side in (left, right) if isinstance(side, list | str)]
    if sequences and isinstance(sign, ast.Mult):
        count = right if left is sequences[0] else left
        if count * len(sequences[0]) > MOST_VALUES:
            raise LookupError
    return _ARITHMETIC[type(sign)](left, right)


def _negated(value: Any) -> Any:
    return [_negated(part) for part in value] if isinstance(value, list) else -value


def _filled(shape: Any, value: Any) -> Any:
    shape = shape if isinstance(shape, list) else [shape]
    if math.prod(shape) > MOST_VALUES:
        raise LookupError
    for size in reversed(shape):
        value = [value] * size
    return value


def _shape(bound: Any) -> list[int]:
    return [len(bound), *_shape(bound[0])] if isinstance(bound, list) else []


def _uniform(bound: Any) -> Any:
    """One number for a bound that is the same everywhere, which keeps the report short."""
    if not isinstance(bound, list):
        return bound
    parts = [_uniform(part) for part in bound]
    is_uniform = not isinstance(parts[0], list) and parts.count(parts[0]) == len(parts)
    return parts[0] if is_uniform else bound
