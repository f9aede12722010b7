"""Operations on constants, shapes and flags, worked out during translation."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from rnn_migrate.export.code import ATOM, LOOSE, PRODUCT, SUM, UNARY, Expression
from rnn_migrate.export.values import as_size, constant, host, is_constant, scalar

# Operation: the Python for one item, how tightly it binds, and the same on numbers.
SCALAR_OPS: dict[str, tuple[str, int, Callable[..., Any]]] = {
    "Add": ("{:1} + {:2}", SUM, operator.add),
    "AddV2": ("{:1} + {:2}", SUM, operator.add),
    "Sub": ("{:1} - {:2}", SUM, operator.sub),
    "Mul": ("{:2} * {:3}", PRODUCT, operator.mul),
    "RealDiv": ("{:2} / {:3}", PRODUCT, operator.truediv),
    "FloorDiv": ("{:2} // {:3}", PRODUCT, operator.floordiv),
    "FloorMod": ("{:2} % {:3}", PRODUCT, operator.mod),
    "Neg": ("-{:3}", UNARY, operator.neg),
    "Equal": ("{:1} == {:1}", LOOSE, operator.eq),
    "NotEqual": ("{:1} != {:1}", LOOSE, operator.ne),
    "Less": ("{:1} < {:1}", LOOSE, operator.lt),
    "LessEqual": ("{:1} <= {:1}", LOOSE, operator.le),
    "Greater": ("{:1} > {:1}", LOOSE, operator.gt),
    "GreaterEqual": ("{:1} >= {:1}", LOOSE, operator.ge),
    "Maximum": ("max({}, {})", ATOM, max),
    "Minimum": ("min({}, {})", ATOM, min),
    "LogicalAnd": ("{:1} and {:1}", LOOSE, operator.and_),
    "LogicalOr": ("{:1} or {:1}", LOOSE, operator.or_),
    "LogicalNot": ("not {:1}", LOOSE, operator.not_),
}
LARGEST_FOLDED_FILL = 16


def fold(op: Any, inputs: list[np.ndarray]) -> list[np.ndarray] | None:
    """The outputs of `op`, or None if it has to run as part of the model."""
    if op.op_def.is_stateful or (op.type == "Fill" and not _is_small(inputs[0])):
        return None
    if all(map(is_constant, inputs)):
        return _evaluate(op, inputs)
    if op.type == "Unpack":
        return [host(item) for item in np.moveaxis(inputs[0], op.get_attr("axis"), 0)]
    result = _symbolic(op, inputs)
    return None if result is None else [host(result)]


def _is_small(shape: np.ndarray) -> bool:
    return is_constant(shape) and np.prod(shape.tolist()) <= LARGEST_FOLDED_FILL


def _evaluate(op: Any, inputs: list[np.ndarray]) -> list[np.ndarray]:
    with tf.Graph().as_default() as graph:
        feeds = [
            tf.constant(np.array(array.tolist()) if array.dtype == object else array, tensor.dtype)
            for array, tensor in zip(inputs, op.inputs, strict=True)
        ]
        attrs = {key: value for key, value in op.node_def.attr.items() if key[0] != "_"}
        copy = graph.create_op(op.type, feeds, attrs=attrs)
        with tf.compat.v1.Session(graph=graph) as session:
            return [np.asarray(result) for result in session.run(list(copy.outputs))]


def _symbolic(op: Any, inputs: list[np.ndarray]) -> Any:
    x, *others = inputs
    if op.type in SCALAR_OPS:
        return np.frompyfunc(functools.partial(_on_items, op.type), len(inputs), 1)(*inputs)
    if op.type == "Cast":
        return np.frompyfunc(functools.partial(_cast, op), 1, 1)(x)
    if op.type == "Pack":
        return np.stack([host(item) for item in inputs], op.get_attr("axis"))
    if op.type == "ConcatV2":
        return np.concatenate([host(item) for item in inputs[:-1]], inputs[-1].item())
    if not all(map(is_constant, others)):
        return None
    if op.type in ("Reshape", "ExpandDims", "Squeeze"):
        return x.reshape(op.outputs[0].shape)
    if op.type == "StridedSlice":
        return x[tuple(slice_index(op, *(constant(item, "bounds") for item in others)))]
    if op.type == "GatherV2" and x.ndim == 1:
        return x[np.array(others[0].tolist(), int)]
    if op.type == "Prod" and x.ndim == 1 and not op.get_attr("keep_dims"):
        return functools.reduce(functools.partial(_on_items, "Mul"), x)
    if op.type in ("Any", "All") and x.size == 1:
        return x.reshape(op.outputs[0].shape)
    return None


def add(first: Any, second: Any) -> Any:
    return _on_items("Add", first, second)


def _on_items(name: str, *items: Any) -> Any:
    template, binds, on_numbers = SCALAR_OPS[name]
    if is_constant(host(items)):
        return on_numbers(*items)
    if name in ("Mul", "FloorDiv"):
        first, second = map(as_size, items)
        if first and second and (size := (first.times if name == "Mul" else first.over)(second)):
            return size.simplest()
    return Expression(template, *map(scalar, items), binds=binds)


def _cast(op: Any, item: Any) -> Any:
    source, wanted = (_python_type(op.get_attr(key)) for key in ("SrcT", "DstT"))
    if source is wanted:
        return item
    if is_constant(host(item)):
        return wanted(item)
    return Expression(f"{wanted.__name__}({{}})", scalar(item))


def _python_type(dtype: Any) -> type:
    return bool if dtype.is_bool else int if dtype.is_integer else float


def slice_index(op: Any, begin: list[Any], end: list[Any], strides: list[Any]) -> list[Any]:
    """The Python subscript that a StridedSlice was made from."""
    index: list[Any] = []
    for position, (start, stop, stride) in enumerate(zip(begin, end, strides, strict=True)):
        has = {
            mask: op.get_attr(f"{mask}_mask") >> position & 1
            for mask in ("ellipsis", "new_axis", "shrink_axis", "begin", "end")
        }
        if has["ellipsis"] or has["new_axis"]:
            index.append(... if has["ellipsis"] else None)
        elif has["shrink_axis"]:
            index.append(start)
        else:
            index.append(
                slice(None if has["begin"] else start, None if has["end"] else stop, stride)
            )
    return index
