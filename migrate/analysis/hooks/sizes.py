"""Where sizes come from: a tensor's static shape, or `tf.shape`."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.order import reaching
from rnn_migrate.analysis.hooks.search import Located, Stop, Values, spread
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import children, elements, index_of, is_name, literal

_SHAPES = ("tf.shape", "tf.keras.backend.shape")
PRODUCTS = ("numpy.prod", "numpy.product", "functools.reduce")
_LISTING = ("builtins.list", "builtins.tuple", "builtins.enumerate", "builtins.reversed")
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


def is_dynamic_shape(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return flow.names.callee(module, node) in _SHAPES


def _sizes_behind(flow: Flow, results: list[Located]) -> Iterator[cst.CSTNode]:
    def steps(module: Module, node: cst.CSTNode) -> list[Stop]:
        parts = _integer_parts(flow, module, node)
        return [*((module, part) for part in parts), flow.values(module, node)]

    for module, node in spread(Values(results), steps):
        name = flow.names.callee(module, node)
        if isinstance(node, cst.Subscript):
            if flow.may_be(is_dynamic_shape, module, node.value) and not _is_first(module, node):
                yield node
        elif isinstance(node, cst.Call) and node.args:
            is_split = name == "tf.unstack" and flow.may_be(
                is_dynamic_shape, module, node.args[0].value
            )
            if is_split or name in _COUNTS:
                yield node


def _integer_parts(flow: Flow, module: Module, node: cst.CSTNode) -> Sequence[cst.CSTNode]:
    """The operands that make `node` an integer if they are."""
    if isinstance(node, cst.BinaryOperation | cst.AugAssign | cst.UnaryOperation):
        return children(node)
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


def every_value(flow: Flow, module: Module, node: cst.CSTNode) -> list[Located]:
    """Where variables, parameters, attributes and the project's functions get `node` from."""

    def steps(module: Module, node: cst.CSTNode) -> Sequence[Located]:
        if not isinstance(node, cst.Name):
            return flow.sources(module, node)
        bindings = reaching(module, node)
        held = [b.node if b.kind == "param" else b.kind == "assign" and b.value for b in bindings]
        return [(module, value) for value in held if value] if all(held) else []

    return [at for at in spread((module, node), steps) if not steps(*at)]


def is_static_shape(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Whether `node` is always a tensor's `TensorShape`, or a slice of one."""
    return _start(flow, module, node) is not None


def _start(
    flow: Flow, module: Module, shape: cst.CSTNode, seen: tuple[cst.CSTNode, ...] = ()
) -> int | None:
    """The axis at which a static shape begins; None for what may be anything else."""
    if not flow.may_be(_is_shape_read, module, shape) or shape in seen:
        return None
    if isinstance(shape, cst.Subscript):
        part, whole = shape.slice[0].slice, _start(flow, module, shape.value, (*seen, shape))
        if whole is None or not isinstance(part, cst.Slice):
            return None
        lower = literal(module.code(part.lower)) if part.lower else 0
        return whole + (lower if isinstance(lower, int) else 0)
    if _is_shape_read(flow, module, shape):
        return 0
    starts = [_start(flow, *at, (*seen, shape)) for at in every_value(flow, module, shape)]
    known = [start for start in starts if start is not None]
    return min(known, key=abs) if known and known == starts else None


def _is_shape_read(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    member = node.func if isinstance(node, cst.Call) else node
    if not isinstance(member, cst.Attribute) or own_attribute(module, member):
        return False
    is_shape = member.attr.value == ("get_shape" if member is not node else "shape")
    is_ours = is_shape and not flow.names.external(module, member)
    return is_ours and flow.is_symbolic(module, member.value)


def shapes_behind(
    flow: Flow, module: Module, size: cst.CSTNode
) -> Iterator[tuple[cst.CSTNode, int]]:
    """The static shapes that `size` is computed from, each with the first axis that takes part."""

    def steps(module: Module, node: cst.CSTNode) -> list[Stop]:
        if flow.is_symbolic(module, node):
            return []
        sides = children(node) if isinstance(node, cst.BinaryOperation) else ()
        return [*((module, side) for side in sides), flow.values(module, node)]

    if flow.may_come_from(_is_shape_read, module, size):
        for at in spread((module, size), steps):
            yield from _read_from(flow, *at)


def _read_from(flow: Flow, module: Module, size: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, int]]:
    found: list[tuple[cst.CSTNode, object]] = []
    if isinstance(size, cst.Subscript) and (index := index_of(size)):
        found = [(size.value, literal(module.code(index)))]
    elif isinstance(size, cst.Call) and flow.names.callee(module, size) in PRODUCTS:
        found = [(arg.value, 0) for arg in size.args]
    elif isinstance(size, cst.Name) and not flow.is_symbolic(module, size):
        unpacked = (b for b in module.lookup(size.value, size) if b.kind == "part")
        found = [(binding.value, binding.position) for binding in unpacked if binding.value]
    for listed, axis in found:
        shape = unlisted(flow, module, listed)
        if (start := _start(flow, module, shape)) is not None:
            yield shape, start + (axis if isinstance(axis, int) else 0)


def unlisted(flow: Flow, module: Module, node: cst.CSTNode) -> cst.CSTNode:
    """The `shape` of `list(shape)` and the like, or else `node`."""
    call = module.only_value(node) or node
    is_listed = isinstance(call, cst.Call) and flow.names.callee(module, call) in _LISTING
    return call.args[0].value if is_listed and isinstance(call, cst.Call) and call.args else node


def truth_tested(node: cst.CSTNode) -> cst.BaseExpression | None:
    """The value whose truth `node` goes by."""
    if isinstance(node, cst.If | cst.IfExp | cst.While | cst.CompIf):
        return node.test
    if isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Not):
        return node.expression
    if isinstance(node, cst.Call) and is_name(node.func, "bool") and node.args:
        return node.args[0].value
    return node.left if isinstance(node, cst.BooleanOperation) else None
