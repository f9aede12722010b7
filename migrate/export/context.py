"""What every entry in the tables of layers and operations works with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnn_migrate.export.code import TOP, Expression, Scope, slots
from rnn_migrate.export.members import Members
from rnn_migrate.export.observation import Observation
from rnn_migrate.export.values import (
    ANCHOR,
    Form,
    Translated,
    Untranslatable,
    Value,
    is_constant,
    scalar,
)


@dataclass
class Context:
    members: Members
    observation: Observation
    scope: Scope = TOP  # where code that is random or has effects must stay

    def tensor(self, item: Translated) -> Value:
        """`item` as a PyTorch tensor, even if it is a constant or a shape."""
        if isinstance(item, Value):
            return item
        if item.ndim and is_constant(item):
            numbers = np.array(item.tolist()) if item.dtype == object else item
            return Value(self.members.constant(numbers), item.shape)
        if item.ndim > 1:
            raise Untranslatable("it builds a matrix out of shapes")
        items = f"[{slots(item.size)}]" if item.ndim else "{}"
        template = f"torch.tensor({items}, device={{}}.device)"
        return Value(Expression(template, *map(scalar, item.flat), ANCHOR), item.shape)

    def operand(self, item: Translated, form: Form = Form.PLAIN) -> Expression:
        """`item` where PyTorch takes a Python number as well as a tensor."""
        if isinstance(item, np.ndarray) and item.ndim == 0:
            return scalar(item)
        return self.tensor(item).in_form(form)

    def flag(self, item: Any) -> Expression:
        """A `training` argument. Keras takes None as false."""
        if isinstance(item, Value):
            return Expression("bool({})", item.code)
        return scalar(item if isinstance(item, np.ndarray) else bool(item))

    def along(self, items: Sequence[Translated], axis: int) -> tuple[list[Expression], Form, int]:
        """Operands in a form that leaves TensorFlow's `axis` whole, and its place in that form."""
        values = [self.tensor(item) for item in items]
        rank = len(values[0].dims)
        axis %= rank
        forms = {value.form for value in values}
        if forms == {Form.CHANNELS_FIRST} and axis == rank - 1:
            return [value.code for value in values], Form.CHANNELS_FIRST, 1
        form = Form.TIMED if forms == {Form.TIMED} and axis > 0 else Form.PLAIN
        place = -1 if axis == rank - 1 else axis + (form is Form.TIMED)
        return [value.in_form(form) for value in values], form, place
