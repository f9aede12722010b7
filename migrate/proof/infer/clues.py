"""Reads a failed guess's error for the ranks, shapes and sizes that the model wanted."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from rnn_migrate.proof.infer.reads import ACTION, OBS, KeyPath
from rnn_migrate.proof.infer.spaces import CONTINUOUS_ACTIONS, VECTOR
from rnn_migrate.scenario.spaces import Space

MOST_SIZES = 5  # that are taken from one failure
LARGEST_OPTION = 1024  # A layer that is wider than this makes the proof slow.


class Clues:
    def __init__(self, message: str, numbers_in_line: Sequence[int]) -> None:
        message = re.sub(r"Dimension\((\w+)\)", r"\1", message)
        message = re.sub(r"\{\{.*?\}\}|\[[^\]]*=[^\]]*\]", "", message)  # an op's own settings
        message = re.sub(r"\(\d+x(\d+) and (\d+)x\d+\)", r"but are \1 and \2", message)  # PyTorch's
        self._not_numbers = "not numbers" in message
        self._ranks = _numbers(r"(?:ndim=|rank )(\d)", message)
        batched = re.findall(r"[\[(](?:\?|None|-1), ?(\d+(?:, ?\d+)*)[\])]", message)
        self._shapes = [tuple(_numbers(r"\d+", shape)) for shape in batched]
        sizes = _numbers(r"(?<![\w./:=-])\d+\b(?!\.\d)", message)
        if "out of bounds" in message or "not in [" in message:
            sizes = [size + 1 for size in sizes]
        for argument in re.findall(r"<([-\d ]+)>", message):  # as of a split or a reshape
            stated = _numbers(r"(?<![-\d])\d+", argument)
            sizes = [sum(stated), math.prod(stated), *sizes]
        named = re.search(r"multiple of \d+|but are \d+ and \d+", message)
        sizes = _numbers(r"\d+", named[0]) if named else sizes
        # Two widths that should be equal may both be sums, of which ours is one term.
        self._excess = abs(sizes[0] - sizes[1]) if named and len(sizes) == 2 else 0
        self._sizes = [n for n in dict.fromkeys([*sizes[:MOST_SIZES], *numbers_in_line]) if n > 1]

    def fit(self, path: KeyPath, value: Any, choices: Sequence[Any]) -> list[Any]:
        """What the unknown at `path` might be instead of `value`."""
        fitted = [*self._for_observation(value, choices)] if path[0] == OBS else []
        ours = _last_size(value)
        shifted = [ours - self._excess, ours + self._excess] if ours and self._excess else []
        for size in (size for size in [*self._sizes, *shifted] if size > 1):
            fitted += _resized(value, size)
            if path == ACTION and size % 2 == 0:
                fitted.append(replace(CONTINUOUS_ACTIONS, shape=(size // 2,)))
        return [x for n, x in enumerate(fitted) if x != value and x not in fitted[:n]]

    def _for_observation(self, space: Space, choices: Sequence[Space]) -> Iterator[Space]:
        if self._not_numbers and space.kind == "Box":  # as from a logarithm or a root
            yield Space("Box", space.shape, 0.1, 1)
        for rank in (rank for rank in self._ranks if rank != len(space.shape) + 1):
            yield from [choice for choice in choices if len(choice.shape) + 1 == rank][:1]
        # One size of the message is ours, and another is the one that was wanted.
        for ours in (size for size in self._sizes if size in space.shape and not self._ranks):
            for wanted in (size for size in self._sizes if size not in space.shape):
                yield _reshaped(space, tuple(wanted if n == ours else n for n in space.shape))
        if self._ranks and 0 < len(space.shape) < 3:
            yield _reshaped(space, (*space.shape, space.shape[-1]))
        # A size of 1 fits anything by broadcasting, and so shows nothing.
        yield from (_reshaped(space, shape) for shape in self._shapes if 1 not in shape[:2])


def _last_size(value: Any) -> int:
    sizes = (
        value.shape if isinstance(value, Space) else value if isinstance(value, list) else [value]
    )
    return sizes[-1] if sizes and type(sizes[-1]) is int else 0


def _resized(value: Any, size: int) -> list[Any]:
    """The value with `size` in each place where a model may have fixed it."""
    match value:
        case Space(kind="Discrete"):
            return [replace(value, sizes=(size,))]
        case Space(kind="Box", shape=(_, *rest) as shape):
            square = [(size, size, *rest[1:])] if rest[:1] == [shape[0]] else []
            shapes = dict.fromkeys([*square, (*shape[:-1], size), (size, *rest), (size,)])
            return [_reshaped(value, one) for one in shapes]
        case bool():
            return []
        case int() if size <= LARGEST_OPTION:
            return [size]
        case [int(), *_] if size <= LARGEST_OPTION:
            return [[size] * len(value)]
    return []


def _reshaped(space: Space, shape: tuple[int, ...]) -> Space:
    fits_any_shape = space.kind == "Box" and list not in (type(space.low), type(space.high))
    return replace(space if fits_any_shape else VECTOR, shape=shape)


def _numbers(pattern: str, text: str) -> list[int]:
    return [int(number) for number in re.findall(pattern, text)]
