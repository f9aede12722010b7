"""Where sizes come from: a tensor's static shape, or `tf.shape`."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.search import Located, Stop, Values, spread
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import children, elements, index_of, literal

_SHAPES = ("tf.shape", "tf.keras.backend.shape")
PRODUCTS = ("numpy.prod", "numpy.product", "functools.reduce")
_COUNTS = ("tf.size", "tf.rank")
# Operations that give integers for integers, by their last name.
_OF_SIZES = {
    "range", "arange", "stack", "concat", "maximum", "minimum", "reduce_prod", "reduce_sum",
    "floordiv", "floormod", "mod", "add", "multiply", "subtract", "negative", "identity",
    "expand_dims", "abs", "reverse", "convert_to_tensor",
}  # fmt: skip


@functools.lru_cache(maxsize=1)
def sizes_turning_negative(flow: Flow) -> set[cst.CSTNode]:
    """Reads of `tf.shape` from which a number below zero may be computed."""
    calls = (flow.names.callee(unit.module, call) for unit in flow.units for call in unit.calls)
    if {*_SHAPES, *_COUNTS}.isdisjoint(calls):
        return set()
    nodes = [(unit.module, node) for unit in flow.units for node in unit.nodes]
    signed = [at for at in nodes if _may_turn_negative(flow, *at)]
    if not any(_sizes_behind(flow, signed)):
        return set()
    # One size that is left would hand the result back to Keras.
    arithmetic = [at for at in nodes if isinstance(at[1], cst.BinaryOperation | cst.AugAssign)]
    return set(_sizes_behind(flow, signed + arithmetic))


def _may_turn_negative(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    if isinstance(node, cst.UnaryOperation):
        return isinstance(node.operator, cst.Minus | cst.BitInvert)
    if isinstance(node, cst.AugAssign):
        return isinstance(node.operator, cst.SubtractAssign) or _is_negative(node.value)
    if isinstance(node, cst.BinaryOperation):
        if not isinstance(node.operator, cst.Subtract):
            return _is_negative(node.left) or _is_negative(node.right)
        is_last_index = isinstance(node.right, cst.Integer) and node.right.value == "1"
        return not is_last_index or flow.may_be(_is_range, module, node.left)
    if not isinstance(node, cst.Call):
        return False
    name = (flow.names.callee(module, node) or "").rpartition(".")[2]
    starts_below = name == "range" and bool(node.args) and _is_negative(node.args[0].value)
    is_filled = name == "fill" and bool(node.args) and _is_negative(node.args[-1].value)
    return name in ("negative", "subtract") or starts_below or is_filled


def _is_negative(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.UnaryOperation) and isinstance(node.expression, cst.Integer)


def _is_range(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return (flow.names.callee(module, node) or "").endswith("range")


def _is_shape(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return flow.names.callee(module, node) in _SHAPES


def _sizes_behind(flow: Flow, results: list[Located]) -> Iterator[cst.CSTNode]:
    def steps(module: Module, node: cst.CSTNode) -> list[Stop]:
        parts = _integer_parts(flow, module, node)
        return [*((module, part) for part in parts), flow.values(module, node)]

    for module, node in spread(Values(results), steps):
        name = flow.names.callee(module, node)
        if isinstance(node, cst.Subscript):
            if flow.may_be(_is_shape, module, node.value) and not _is_first(module, node):
                yield node
        elif isinstance(node, cst.Call) and node.args:
            is_split = name == "tf.unstack" and flow.may_be(_is_shape, module, node.args[0].value)
            if is_split or name in _COUNTS:
                yield node


def _integer_parts(flow: Flow, module: Module, node: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """The operands that make `node` an integer if they are."""
    if isinstance(node, cst.BinaryOperation | cst.AugAssign | cst.UnaryOperation):
        return list(children(node))
    name = flow.names.callee(module, node) or ""
    if not isinstance(node, cst.Call) or not name.startswith("tf."):
        return [node.value] if isinstance(node, cst.Subscript) else elements(node) or []
    parts, last = [arg.value for arg in node.args], name.rpartition(".")[2]
    if last in ("reshape", "tile"):
        return parts[:1]
    if last == "fill":
        return parts if isinstance(literal(module.code(parts[-1])), int) else []
    is_integer = any(flow.names.external(module, part) == "tf.int32" for part in parts)
    return parts if is_integer or last in _OF_SIZES else []


def _is_first(module: Module, size: cst.Subscript) -> bool:
    index = index_of(size)
    return index is not None and module.code(index) == "0"


def is_static_shape(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Whether `node` is always a tensor's `TensorShape`, or a slice of one."""
    if isinstance(node, cst.Subscript):
        return index_of(node) is None and is_static_shape(flow, module, node.value)
    if isinstance(node, cst.Name):
        value = module.only_value(node)
        return (
            value is not None
            and not isinstance(value, cst.Name)
            and is_static_shape(flow, module, value)
        )
    member = node.func if isinstance(node, cst.Call) else node
    if not isinstance(member, cst.Attribute) or flow.names.external(module, member):
        return False
    is_shape = member.attr.value == ("get_shape" if member is not node else "shape")
    return is_shape and flow.is_symbolic(module, member.value)


def shapes_behind(
    flow: Flow, module: Module, size: cst.CSTNode
) -> Iterator[tuple[cst.CSTNode, int]]:
    """The static shapes that `size` is computed from, each with the first axis that takes part."""

    def steps(module: Module, node: cst.CSTNode) -> list[Stop]:
        if flow.is_symbolic(module, node):
            return []
        sides = children(node) if isinstance(node, cst.BinaryOperation) else ()
        return [*((module, side) for side in sides), flow.values(module, node)]

    if flow.may_come_from(is_static_shape, module, size):
        for at in spread((module, size), steps):
            yield from _read_from(flow, *at)


def _read_from(flow: Flow, module: Module, size: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, int]]:
    found: list[tuple[cst.CSTNode, object]] = []
    if isinstance(size, cst.Subscript) and (index := index_of(size)):
        listed = module.only_value(size.value) or size.value
        is_listed = flow.names.callee(module, listed) in ("builtins.list", "builtins.tuple")
        shapes = (
            [arg.value for arg in listed.args]
            if is_listed and isinstance(listed, cst.Call)
            else [size.value]
        )
        found = [(shape, literal(module.code(index))) for shape in shapes]
    elif isinstance(size, cst.Call) and flow.names.callee(module, size) in PRODUCTS:
        found = [(arg.value, 0) for arg in size.args]
    elif isinstance(size, cst.Name) and not flow.is_symbolic(module, size):
        unpacked = (b for b in module.lookup(size.value, size) if b.kind == "part")
        found = [(binding.value, binding.position) for binding in unpacked if binding.value]
    for shape, axis in found:
        if is_static_shape(flow, module, shape):
            yield shape, _start(module, shape) + (axis if isinstance(axis, int) else 0)


def _start(module: Module, shape: cst.CSTNode) -> int:
    shape = module.only_value(shape) or shape
    part = shape.slice[0].slice if isinstance(shape, cst.Subscript) else None
    start = literal(module.code(part.lower)) if isinstance(part, cst.Slice) and part.lower else 0
    return start if isinstance(start, int) else 0


def is_whole_shape(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Whether it is a static shape that still has its batch axis."""
    return is_static_shape(flow, module, node) and _start(module, node) == 0
