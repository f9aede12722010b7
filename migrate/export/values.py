"""What a TensorFlow tensor becomes during translation.

Data is a `Value`, a PyTorch expression. Constants, shapes and flags stay numpy arrays, whose
items are numbers, a `Size`, or `Expression` for a Python scalar, so arithmetic on them folds away.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from rnn_migrate.export.code import ATOM, PRODUCT, UNARY, Expression

BATCH_SIZE_CODE, STEPS_CODE = Expression("batch_size"), Expression("steps")
ANCHOR = Expression("inputs")  # any float tensor at hand, whose device new tensors follow
TORCH_TYPES = {
    "float32": "float",
    "float64": "double",
    "float16": "half",
    "int32": "long",  # PyTorch indexes with 64 bits
    "int64": "long",
    "bool": "bool",
}


class Untranslatable(Exception):
    """No PyTorch code would give the same numbers."""


@dataclass(frozen=True)
class Size:
    """factor * batch_size**batches * steps**steps"""

    factor: int
    batches: int = 0
    steps: int = 0

    def times(self, other: Size) -> Size:
        return Size(
            self.factor * other.factor, self.batches + other.batches, self.steps + other.steps
        )

    def over(self, other: Size) -> Size | None:
        batches, steps = self.batches - other.batches, self.steps - other.steps
        if other.factor <= 0 or self.factor % other.factor or min(batches, steps) < 0:
            return None
        return Size(self.factor // other.factor, batches, steps)

    def simplest(self) -> int | Size:
        return self if self.batches or self.steps else self.factor


BATCH, STEPS, ROWS = Size(1, 1, 0), Size(1, 0, 1), Size(1, 1, 1)
Dim = int | Size | None


def as_size(item: Any) -> Size | None:
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return Size(int(item))
    return item if isinstance(item, Size) else None


class Form(Enum):
    """How the PyTorch tensor is laid out. Layouts change only when an operation needs it."""

    PLAIN = "as in TensorFlow"
    TIMED = "[batch, steps, ...] for TensorFlow's [batch * steps, ...]"
    CHANNELS_FIRST = "[batch, channels, ...] for TensorFlow's [batch, ..., channels]"


@dataclass(frozen=True, eq=False)
class Value:
    code: Expression
    dims: tuple[Dim, ...]  # as TensorFlow sees them
    form: Form = Form.PLAIN
    reshaped_from: Value | None = None
    wrapped: Value | None = None  # the `x` of `x[None]`, which `[0]` gives back
    flat: Expression | None = None  # a shorter way to `plain` than through `code`
    untiled: Value | None = None  # the same, but for axes that broadcasting would fill
    lengths: Expression | None = None  # for a sequence mask, the lengths that it was made from

    @cached_property
    def plain(self) -> Expression:
        if self.form is Form.TIMED:
            return self.flat or Expression("{:4}.flatten(0, 1)", self.code)
        if self.form is Form.CHANNELS_FIRST:
            return Expression("{:4}.movedim(1, -1)", self.code)
        return self.code

    @cached_property
    def channels_first(self) -> Expression:
        if self.form is Form.CHANNELS_FIRST:
            return self.code
        return Expression("{:4}.movedim(-1, 1)", self.plain)

    def in_form(self, form: Form) -> Expression:
        if form is Form.CHANNELS_FIRST:
            return self.channels_first
        return self.code if form is self.form else self.plain


Translated = Value | np.ndarray


def host(items: Any) -> np.ndarray:
    """An array of Python objects, which numpy moves about without looking inside."""
    return np.array(items, dtype=object)


def is_constant(array: np.ndarray) -> bool:
    return array.dtype != object or not any(isinstance(x, Size | Expression) for x in array.flat)


def constant(item: Translated, what: str) -> Any:
    """The plain Python value of an argument that must be known now."""
    if isinstance(item, Value) or not is_constant(item):
        raise Untranslatable(f"its {what} is computed at run time")
    return item.tolist()


def scalar(item: Any) -> Expression:
    """One item of a host array as a Python expression."""
    if isinstance(item, np.ndarray):
        item = item.flat[0]
    if isinstance(item, Expression):
        return item
    if isinstance(item, Size):
        factors = [BATCH_SIZE_CODE] * item.batches + [STEPS_CODE] * item.steps
        factors += [scalar(item.factor)] * (item.factor != 1 or not factors)
        if len(factors) == 1:
            return factors[0]
        return Expression(" * ".join(["{:3}"] * len(factors)), *factors, binds=PRODUCT)
    text = number(item)
    return Expression(text, binds=UNARY if text.startswith("-") else ATOM)


def number(item: Any) -> str:
    """The shortest literal that reads back as the same number."""
    if isinstance(item, bytes | str):
        raise Untranslatable("it works on text")
    if not isinstance(item, float | np.floating):
        return str(item)
    if np.isnan(item):
        return "torch.nan"
    if np.isinf(item):
        return "torch.inf" if item > 0 else "-torch.inf"
    if abs(item) == np.finfo(np.float32).max:  # its shortest literal is too large for float32
        return f"torch.finfo(torch.float32).{'max' if item > 0 else 'min'}"
    return repr(float(str(item)))


def literal(array: np.ndarray) -> str:
    return number(array[()]) if array.ndim == 0 else f"[{', '.join(_rows(array))}]"


def _rows(array: np.ndarray) -> list[str]:
    return [literal(array[index, ...]) for index in range(len(array))]


def dims_of(tensor: Any, known: Sequence[Any] = ()) -> tuple[Dim, ...]:
    """A tensor's static shape, with gaps filled from the leading dimensions in `known`."""
    if tensor.shape.rank is None:
        if not known:
            raise Untranslatable("its rank is not known")
        static = [None] * len(known)
    else:
        static = tensor.shape.as_list()
    fallback = [dim if as_size(dim) and dim != -1 else None for dim in known] + [None] * len(static)
    return tuple(
        other if dim is None else dim for dim, other in zip(static, fallback, strict=False)
    )


def torch_type(name: str) -> str:
    if name not in TORCH_TYPES:
        raise Untranslatable(f"it works on {name}")
    return TORCH_TYPES[name]
