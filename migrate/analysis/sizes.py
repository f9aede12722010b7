"""Where sizes come from: a tensor's static shape, or `tf.shape`."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.flow import Flow, Located
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import elements, index_of, literal

_SHAPES = ("tf.shape", "tf.keras.backend.shape")
PRODUCTS = ("numpy.prod", "numpy.product", "functools.reduce")
_COUNTS = ("tf.size", "tf.rank")
# Operations that give integers for integers, by their last name.
_OF_SIZES = {
    "range", "arange", "stack", "concat", "maximum", "minimum", "reduce_prod", "reduce_sum",
    "floordiv", "floormod", "mod", "add", "multiply", "subtract", "negative", "identity",
    "reshape", "expand_dims", "tile", "abs", "fill", "reverse", "convert_to_tensor",
}  # fmt: skip


@functools.lru_cache(maxsize=1)
def sizes_turning_negative(flow: Flow) -> set[cst.CSTNode]:
    """Reads of `tf.shape` from which a number below zero may be computed."""
    calls = (flow.names.callee(unit.module, call) for unit in flow.units for call in unit.calls)
    if {*_SHAPES, *_COUNTS}.isdisjoint(calls):
        return set()
    nodes = [(unit.module, node) for unit in flow.units for node in unit.nodes]
    signed = [at for at in nodes if _may_turn_negative(flow, *at)]
    if not any(_sizes_behind(flow, signed[:])):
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
        values = (flow.names.callee(*at) or "" for at in flow.candidates(module, node.left))
        is_last_index = isinstance(node.right, cst.Integer) and node.right.value == "1"
        return not is_last_index or any(name.endswith("range") for name in values)
    if not isinstance(node, cst.Call):
        return False
    name = (flow.names.callee(module, node) or "").rpartition(".")[2]
    starts_below = name == "range" and bool(node.args) and _is_negative(node.args[0].value)
    is_filled = name == "fill" and bool(node.args) and _is_negative(node.args[-1].value)
    return name in ("negative", "subtract") or starts_below or is_filled


def _is_negative(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.UnaryOperation) and isinstance(node.expression, cst.Integer)


def _sizes_behind(flow: Flow, pending: list[Located]) -> Iterator[cst.CSTNode]:
    def is_shape(module: Module, node: cst.CSTNode) -> bool:
        return any(flow.names.callee(*at) in _SHAPES for at in flow.candidates(module, node))

    seen = set()
    while pending:
        module, node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        name, parts = flow.names.callee(module, node) or "", list[cst.CSTNode]()
        if isinstance(node, cst.Subscript) and is_shape(module, node.value):
            if not _is_first(module, node):
                yield node
        elif isinstance(node, cst.Call) and name.startswith("tf."):
            parts = [arg.value for arg in node.args]
            if name in _COUNTS or (name == "tf.unstack" and is_shape(module, parts[0])):
                yield node
            is_integer = any(flow.names.external(module, part) == "tf.int32" for part in parts)
            last = name.rpartition(".")[2]
            if last in ("reshape", "tile"):
                parts = parts[:1]
            elif last == "fill":
                parts = [] if isinstance(literal(module.code(parts[-1])), float) else parts
            elif last not in _OF_SIZES and not is_integer:
                parts = []
        elif isinstance(node, cst.BinaryOperation):
            parts = [node.left, node.right]
        elif isinstance(node, cst.AugAssign):
            parts = [node.target, node.value]
        elif isinstance(node, cst.UnaryOperation):
            parts = [node.expression]
        else:
            parts = [node.value] if isinstance(node, cst.Subscript) else [*(elements(node) or ())]
            pending += flow.sources(module, node)
        pending += [(module, part) for part in parts]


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
    pending: list[Located] = [(module, size)]
    seen = set()
    while pending:
        module, node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if isinstance(node, cst.BinaryOperation):
            pending += [(module, node.left), (module, node.right)]
        elif isinstance(node, cst.Subscript) and (index := index_of(node)):
            listed = module.only_value(node.value) or node.value
            is_listed = flow.names.callee(module, listed) in ("builtins.list", "builtins.tuple")
            shape = (
                listed.args[0].value
                if is_listed and isinstance(listed, cst.Call) and listed.args
                else node.value
            )
            if is_static_shape(flow, module, shape):
                axis = literal(module.code(index))
                yield shape, _start(module, shape) + (axis if isinstance(axis, int) else 0)
        elif isinstance(node, cst.Call) and flow.names.callee(module, node) in PRODUCTS:
            for arg in node.args:
                if is_static_shape(flow, module, arg.value):
                    yield arg.value, _start(module, arg.value)
        else:
            for binding in module.lookup(node.value, node) if isinstance(node, cst.Name) else ():
                whole = binding.value if binding.kind == "part" else None
                if whole and is_static_shape(flow, module, whole):
                    yield whole, _start(module, whole) + (binding.position or 0)
            pending += flow.sources(module, node)


def _start(module: Module, shape: cst.CSTNode) -> int:
    shape = module.only_value(shape) or shape
    part = shape.slice[0].slice if isinstance(shape, cst.Subscript) else None
    start = literal(module.code(part.lower)) if isinstance(part, cst.Slice) and part.lower else 0
    return start if isinstance(start, int) else 0


def is_whole_shape(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Whether it is a static shape that still has its batch axis."""
    return is_static_shape(flow, module, node) and _start(module, node) == 0
