"""Observation and action spaces as plain data, so that no gym is needed to talk about them."""

from __future__ import annotations

import ast
import keyword
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from rnn_migrate.errors import MigrateError, suggestion
from rnn_migrate.parsing import parse_expression

SpaceKind = Literal["Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple"]

DTYPES = (
    *("float16", "float32", "float64", "bool"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
MAX_TEXT_LENGTH = 100_000
MAX_NUMBERS = 10_000_000  # in one Box: more than a full-HD colour frame


@dataclass(frozen=True)
class Space:
    kind: SpaceKind
    shape: tuple[int, ...] = ()  # Box and MultiBinary
    low: Any = None  # Box: a number, or nested lists of `shape`
    high: Any = None
    dtype: str = "float32"  # Box
    sizes: tuple[int, ...] = ()  # Discrete has one, MultiDiscrete one per entry
    keys: tuple[str, ...] = ()  # Dict, sorted as gym sorts them
    children: tuple[Space, ...] = ()  # Dict and Tuple

    def leaves(self) -> Iterator[Space]:
        if self.kind in ("Dict", "Tuple"):
            for child in self.children:
                yield from child.leaves()
        else:
            yield self

    def __str__(self) -> str:
        """Text that `parse_space` reads back."""
        match self.kind:
            case "Box":
                dtype = "" if self.dtype == "float32" else f", dtype={self.dtype!r}"
                arguments = f"{self.low!r}, {self.high!r}, {self.shape!r}{dtype}"
            case "Discrete":
                arguments = str(self.sizes[0])
            case "MultiDiscrete":
                arguments = str(list(self.sizes))
            case "MultiBinary":
                arguments = str(self.shape[0] if len(self.shape) == 1 else self.shape)
            case "Tuple":
                arguments = ", ".join(map(str, self.children))
            case "Dict":
                entries = list(zip(self.keys, self.children, strict=True))
                if all(_is_plain_name(key) for key in self.keys):
                    arguments = ", ".join(f"{key}={child}" for key, child in entries)
                else:
                    arguments = "{" + ", ".join(f"{key!r}: {child}" for key, child in entries) + "}"
        return f"{self.kind}({arguments})"


def _is_plain_name(key: str) -> bool:
    return key.isascii() and key.isidentifier() and not keyword.iskeyword(key) and key != "spaces"


def parse_space(text: str) -> Space:
    """Read a space as gym code spells it. The text is parsed, never evaluated."""
    if len(text) > MAX_TEXT_LENGTH:
        raise MigrateError(f"the space is longer than {MAX_TEXT_LENGTH:,} characters.")
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    try:
        return _space(_value(parse_expression(text.strip())))
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", None) or "it is too large or too deeply nested"
        raise MigrateError(f"cannot read the space {text[:200]!r}: {reason}.") from None


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() | str() | None):
            return node.value
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
            number = _value(node.operand)
            if isinstance(number, int | float):
                return -number if isinstance(node.op, ast.USub) else number
        case ast.List() | ast.Tuple():
            return [_value(element) for element in node.elts]
        case ast.Dict() if all(isinstance(key, ast.Constant) for key in node.keys):
            pairs = zip(node.keys, node.values, strict=True)
            return {_value(key): _value(value) for key, value in pairs if key}
        case ast.Name(id=name) | ast.Attribute(attr=name):
            if name in ("inf", "pi"):
                return getattr(math, name)
            if name in DTYPES:
                return name
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value="inf" | "-inf" as text)]):
            return float(text)
        case ast.Call(func=ast.Name(id="array") | ast.Attribute(attr="array"), args=[numbers]):
            return _value(numbers)
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return _call(name, node)
    raise MigrateError(
        f"{ast.unparse(node)!r} is not a space or a plain value. Spaces are not evaluated: "
        "write each number out, as in Box(-1, 1, (4,))."
    )


def _call(name: str, node: ast.Call) -> Space:
    from inspect import signature

    if name not in CONSTRUCTORS:
        raise MigrateError(f"{name!r} is not a kind of space. {suggestion(name, CONSTRUCTORS)}")
    constructor = CONSTRUCTORS[name]
    parameters = signature(constructor).parameters
    positional = [_value(argument) for argument in node.args]
    named = {argument.arg or "**": _value(argument.value) for argument in node.keywords}
    for key in named:
        if key == "**" or (key not in parameters and name != "Dict"):
            raise MigrateError(f"{name} takes no {key!r}. {suggestion(key, parameters)}")
    try:
        signature(constructor).bind(*positional, **named)
    except TypeError as error:
        raise MigrateError(f"{ast.unparse(node)}: {error}.") from None
    return constructor(*positional, **named)


def _space(value: Any) -> Space:
    if not isinstance(value, Space):
        raise MigrateError(f"{value!r} is not a space. Write one such as Discrete(3).")
    return value


def _sizes(value: Any, what: str) -> tuple[int, ...]:
    if not isinstance(value, list) or not all(type(n) is int and n > 0 for n in value):
        raise MigrateError(f"{what} must be positive whole numbers, such as (4,), not {value!r}.")
    return tuple(value)


def _shape_of(bound: Any) -> tuple[int, ...]:
    if isinstance(bound, int | float):
        return ()
    if isinstance(bound, list) and len(shapes := {_shape_of(row) for row in bound}) == 1:
        return (len(bound), *shapes.pop())
    raise MigrateError(f"a Box bound must be a number or an even list of numbers, not {bound!r}.")


def _numbers(bound: Any) -> list[float]:
    return [n for row in bound for n in _numbers(row)] if isinstance(bound, list) else [bound]


def _box(low: Any, high: Any, shape: Any = None, dtype: Any = "float32") -> Space:
    shapes = {_shape_of(low), _shape_of(high)} - {()}
    if shape is not None:
        shapes.add(_sizes(shape, "the shape of a Box"))
    if len(shapes) != 1:
        raise MigrateError("a Box needs one shape, as in Box(-1, 1, (4,)) or Box([0, 0], [1, 5]).")
    if dtype not in DTYPES:
        raise MigrateError(f"{dtype!r} is not a dtype. {suggestion(str(dtype), DTYPES)}")
    shape = shapes.pop()
    if math.prod(shape) > MAX_NUMBERS:
        raise MigrateError(f"a Box of shape {shape} has more than {MAX_NUMBERS:,} numbers.")
    lows, highs = _numbers(low), _numbers(high)
    if len(lows) != len(highs):
        lows, highs = [max(lows)], [min(highs)]
    if any(a > b for a, b in zip(lows, highs, strict=True)):
        raise MigrateError(f"a Box's low bound {low!r} is above its high bound {high!r}.")
    return Space("Box", shape=shape, low=low, high=high, dtype=dtype)


def _discrete(n: Any) -> Space:
    if type(n) is not int or n < 1:
        raise MigrateError(f"Discrete takes a positive whole number, not {n!r}.")
    return Space("Discrete", sizes=(n,))


def _multi_discrete(nvec: Any) -> Space:
    return Space("MultiDiscrete", sizes=_sizes(nvec or None, "the sizes of a MultiDiscrete"))


def _multi_binary(n: Any) -> Space:
    shape = n if n and isinstance(n, list) else [n]
    return Space("MultiBinary", shape=_sizes(shape, "the size of a MultiBinary"))


def _dict(spaces: Any = None, /, **named: Any) -> Space:
    if spaces is None and isinstance(named.get("spaces"), dict):
        spaces = named.pop("spaces")
    entries = named if spaces is None else spaces
    if not (isinstance(entries, dict) and entries) or (spaces and named):
        raise MigrateError('write a Dict as Dict(key=Discrete(2)) or Dict({"key": Discrete(2)}).')
    if not all(isinstance(key, str) for key in entries):
        raise MigrateError("the keys of a Dict must be strings.")
    keys = tuple(sorted(entries))
    return Space("Dict", keys=keys, children=tuple(_space(entries[key]) for key in keys))


def _tuple(*children: Any, spaces: Any = None) -> Space:
    members = [*children, *([] if spaces is None else [spaces])]
    if len(members) == 1 and isinstance(members[0], list):
        members = members[0]
    if not members:
        raise MigrateError("a Tuple needs at least one space.")
    return Space("Tuple", children=tuple(map(_space, members)))


CONSTRUCTORS: dict[str, Callable[..., Space]] = {
    "Box": _box,
    "Discrete": _discrete,
    "MultiDiscrete": _multi_discrete,
    "MultiBinary": _multi_binary,
    "Dict": _dict,
    "Tuple": _tuple,
}
