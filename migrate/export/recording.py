"""What a trace holds: a graph of TensorFlow operations, with some calls recorded whole."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import tensorflow as tf


@dataclass(frozen=True)
class Body:
    """A function, traced on placeholders of its own."""

    parameters: list[Any]
    results: list[Any]
    first_op: int  # operations made before this one are outside it


@dataclass(frozen=True)
class Call:
    target: Any  # a layer, or the name of a function
    arguments: dict[str, Any]
    bodies: Sequence[Body] = ()


@dataclass
class Trace:
    graph: Any
    calls: dict[Any, Call] = field(default_factory=dict)  # by the operation that stands for each
    replaced: set[int] = field(default_factory=set)  # ids of the operations within recorded layers
    inputs: dict[str, Any] = field(default_factory=dict)
    states: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)  # logits, values, then the state

    def record(self, call: Call, outputs: Any) -> Any:
        arguments = tf.nest.map_structure(in_graph, call.arguments)
        marked = tf.identity_n(tf.nest.flatten(outputs))
        self.calls[marked[0].op] = replace(call, arguments=arguments)
        return tf.nest.pack_sequence_as(outputs, marked)

    def body(self, function: Callable[..., Any], *examples: Any) -> tuple[Body, Any]:
        """Trace `function` on placeholders that were just made."""
        parameters = tf.nest.flatten(examples)
        first_op = min((p.op._id for p in parameters), default=now())
        result = as_tensors(function(*examples))
        return Body(parameters, [in_graph(x) for x in tf.nest.flatten(result)], first_op), result


def placeholder(shape: Any, dtype: Any = tf.float32) -> Any:
    return tf.compat.v1.placeholder(dtype, shape)


def now() -> int:
    """An id between those of the operations made so far and those to come."""
    return int(tf.no_op()._id)


def like(tensor: Any, skip: int = 0) -> Any:
    return placeholder(tensor.shape[skip:], tensor.dtype)


def stacked(tensor: Any, length: int | None) -> Any:
    return placeholder([length, *tensor.shape], tensor.dtype)


def as_tensors(structure: Any) -> Any:
    return tf.nest.map_structure(tf.convert_to_tensor, structure)


def in_graph(item: Any) -> Any:
    """A tensor that the model's constructor made has no operation until it is used."""
    return tf.identity(item) if tf.is_tensor(item) else item
