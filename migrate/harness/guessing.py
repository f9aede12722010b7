"""Guesses spaces and options from how the hook reads them, for a model with no scenario."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rnn_migrate.scenario.spaces import Space

KeyPath = tuple[str | int, ...]

ACTIONS = 4
CONTINUOUS_ACTIONS = Space("Box", (2,), -1, 1)
ACTION_SPACES = (
    Space("Discrete", sizes=(ACTIONS,)),
    CONTINUOUS_ACTIONS,
    Space("Discrete", sizes=(2,)),
)
CONV_FILTERS = [[4, [3, 3], 1], [4, [3, 3], 2]]
_IMAGE_NAMES = re.compile(r"image|img|board|map|screen|pixel|frame|cam|grid|view|rgb|conv", re.I)
_MASK_NAMES = re.compile(r"mask|legal|valid", re.I)
# A pattern for an option's name, and a value that such options usually take.
_OPTION_VALUES: tuple[tuple[str, Any], ...] = (
    (r"activation|nonlinearity", "tanh"),
    (r"^(use|is|has|with|enable|share)_|_enabled$", True),
    (r"conv\w*filters", CONV_FILTERS),
    (r"rate|prob|dropout|coeff?|weight$|scale|alpha|decay|momentum", 0.25),
    (r"^(num|n)_", ACTIONS),
    (r"hiddens|sizes|dims|layers|widths|channels|shape", [8, 6]),
)


class Reads:
    """The constant keys with which some functions index observations and options."""

    def __init__(self, functions: Iterable[ast.AST]) -> None:
        self._nodes = [node for function in functions for node in ast.walk(function)]
        self._aliases: dict[str, KeyPath] = {}
        for node in self._nodes:
            for target, value in _assignments(node):
                if path := self._path(value):
                    self._aliases.setdefault(ast.unparse(target), path)
        self._paths = {path for node in self._nodes if (path := self._path(node))}

    def observations(self) -> Iterator[Space]:
        """Candidates, the likeliest first."""
        paths = self._leaves("obs")
        convolves = any(re.search("conv|vision|mobilenet|resnet", name) for name in self._calls())
        vectors = [_box(-1, size) for size in dict.fromkeys([*self._reshaped_sizes(), 6, ACTIONS])]
        images = [_box(0, 84, 84, 3), _box(0, 42, 42, 3), _box(0, 11, 11, 3)]
        if not paths:
            yield from [*images, *vectors] if convolves else [*vectors, images[0]]
            yield _box(-1, ACTIONS, 6)
            return
        choices = []
        for path in paths:
            name = str(path[-1])
            plain = [_box(0, ACTIONS)] if _MASK_NAMES.search(name) else [_box(-1, 6)]
            image = images[2:0:-1] if convolves and not _MASK_NAMES.search(name) else []
            leading = [*image, *plain] if _IMAGE_NAMES.search(name) else [*plain, *image]
            choices.append([*leading, _box(-1, ACTIONS, 6)])
        # Fewest departures from the first guess first.
        picks = itertools.islice(itertools.product(*(range(len(c)) for c in choices)), 5000)
        for pick in sorted(picks, key=sum):
            yield _nest({p: c[n] for p, c, n in zip(paths, choices, pick, strict=True)})

    def options(self, known: Mapping[str, Any]) -> dict[str, Any]:
        """Values for the custom options that are read with no default."""
        tests = [node.test for node in self._nodes if isinstance(node, ast.If | ast.IfExp)]
        switches = {path[1:] for test in tests if (path := self._path(test))}
        guessed: dict[Any, Any] = {}
        for path in self._leaves("custom_options") + self._leaves("custom_model_config"):
            *tables, name = itertools.takewhile(lambda key: isinstance(key, str), ("", *path))
            if path[0] not in known and name:
                table = guessed
                for key in tables[1:]:
                    table = table.setdefault(key, {})
                table[name] = False if path in switches else _option_value(str(name))
        return guessed

    def _leaves(self, root: str) -> list[KeyPath]:
        tails = {path[1:] for path in self._paths if path[0] == root and path[1:]}
        leaves = [t for t in tails if not any(u != t and u[: len(t)] == t for u in tails)]
        return sorted(leaves, key=str)

    def _path(self, node: ast.AST) -> KeyPath | None:
        if isinstance(node, ast.Name | ast.Attribute):
            return self._aliases.get(ast.unparse(node))
        key: ast.AST
        if isinstance(node, ast.Subscript):
            owner, key = node.value, node.slice
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            if node.func.attr != "get" or len(node.args) != 1:
                return None
            owner, key = node.func.value, node.args[0]
        else:
            return None
        if not isinstance(key, ast.Constant) or not isinstance(key.value, str | int):
            return None
        if parent := self._path(owner):
            return (*parent, key.value)
        return (
            (key.value,) if key.value in ("obs", "custom_options", "custom_model_config") else None
        )

    def _calls(self) -> list[str]:
        return [ast.unparse(n.func).lower() for n in self._nodes if isinstance(n, ast.Call)]

    def _reshaped_sizes(self) -> Iterator[int]:
        for node in self._nodes:
            match node:
                case ast.Call(ast.Attribute(attr="reshape"), [tensor, shape]):
                    sizes = re.fullmatch(r"[\[(]-1((?:, \d+)+)[\])]", ast.unparse(shape))
                    if sizes and self._path(tensor) == ("obs",):
                        yield math.prod(map(int, re.findall(r"\d+", sizes[1])))


def _assignments(node: ast.AST) -> Iterable[tuple[ast.expr, ast.expr]]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
            return zip(targets, values, strict=False)
        case ast.Assign([target, *_], value):
            return [(target, value)]
    return []


def _option_value(name: str) -> Any:
    return next((value for pattern, value in _OPTION_VALUES if re.search(pattern, name)), 6)


def _box(low: int, *shape: int) -> Space:
    return Space("Box", shape, low, 1)


def _nest(leaves: Mapping[KeyPath, Space]) -> Space:
    if () in leaves:
        return leaves[()]
    children = {
        key: _nest({path[1:]: space for path, space in leaves.items() if path[0] == key})
        for key in {path[0] for path in leaves}
    }
    numbers = [key for key in children if isinstance(key, int)]
    if len(numbers) == len(children):
        count = max(*numbers, 0) + 1
        return Space("Tuple", children=tuple(children.get(n, _box(-1, 6)) for n in range(count)))
    keys = tuple(sorted(key for key in children if isinstance(key, str)))
    return Space("Dict", keys=keys, children=tuple(children[key] for key in keys))
