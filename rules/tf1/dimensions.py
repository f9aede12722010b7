"""A static size was a `Dimension`. It still is under "tf", and is an int or None under "tf2"."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, is_static_read
from rnn_migrate.analysis.hooks.order import reaching
from rnn_migrate.analysis.hooks.shown import is_only_shown, written_out
from rnn_migrate.analysis.hooks.sizes import (
    PRODUCTS,
    every_value,
    is_static_shape,
    shapes_behind,
    unlisted,
)
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import children, index_of, is_name, string_value
from rnn_migrate.rules.python.built_ins import built_in
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site

RULE = Rule(
    "dimensions",
    "`.value` reads a plain size, and a size that may be unknown stays a `Dimension`.",
    before="rows = (x.shape[0] * 2).value or x.shape[1].value",
    after="rows = tf.compat.dimension_value(x.shape.dims[0] * 2) or x.shape.as_list()[1]",
    portable=True,
)

_METHODS = ("merge_with", "is_compatible_with", "assert_is_compatible_with")
_USES = (
    cst.BinaryOperation, cst.AugAssign, cst.Comparison, cst.Attribute, cst.Call,
    cst.FormattedStringExpression,
)  # fmt: skip
_OF_FLOATS = ("builtins.float", "math.", "numpy.ceil", "numpy.floor", "numpy.sqrt", "numpy.round")
_GIVING_FLOATS = (cst.Divide, cst.DivideAssign, cst.Power, cst.PowerAssign)
_ASK_FOR_THE_KIND = ("builtins.isinstance", "builtins.type", "builtins.hasattr")


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    if not (site.in_modelv1 or site.ran_on_tensorflow_1):
        return
    has_time_axis = any(model.recurrent for model in site.group.models)
    needed = _needed_as_dimensions(site.flow, has_time_axis)
    for node in needed.intersection(unit.nodes) if needed else ():
        site.replace(node, functools.partial(_as_dimensions, site, node))


def _as_dimensions(site: Site, shape: cst.CSTNode) -> str:
    return f"{site.code(shape)}.dims"


@functools.lru_cache(maxsize=1)
def _needed_as_dimensions(flow: Flow, has_time_axis: bool) -> set[cst.CSTNode]:
    members = (node for unit in flow.units for node in unit.references)
    shapes = (n for n in members if is_name(getattr(n, "attr", None), "shape", "get_shape"))
    if not any(shapes):
        return set()
    uses = ((u.module, node) for u in flow.units for node in u.nodes if isinstance(node, _USES))
    return {shape for use in uses for shape in _needed_by(flow, *use, 1 if has_time_axis else 0)}


def _needed_by(
    flow: Flow, module: Module, use: cst.CSTNode, last_unknown: int
) -> Iterator[cst.CSTNode]:
    """The shapes whose sizes `use` would treat otherwise as an int or None."""

    def behind(size: cst.CSTNode, last: int | None = None) -> Iterator[cst.CSTNode]:
        found = shapes_behind(flow, module, size)
        return (shape for shape, axis in found if last is None or 0 <= axis <= last)

    callee = flow.names.callee(module, use)
    if written := written_out(flow, module, use):
        unknown = [shape for size in written for shape in behind(size, last_unknown)]
        yield from unknown if unknown and not is_only_shown(flow, module, use) else ()
    elif isinstance(use, cst.BinaryOperation):
        yield from behind(use, 0)
    elif isinstance(use, cst.AugAssign):
        yield from (*behind(use.target, 0), *behind(use.value, 0))
    elif isinstance(use, cst.Comparison):
        test = use.comparisons[0]
        is_about_none = is_name(test.comparator, "None") or is_name(use.left, "None")
        for side in (use.left, test.comparator):
            yield from behind(side, None if is_about_none else last_unknown)
        shape = unlisted(flow, module, test.comparator)
        if is_name(use.left, "None") and is_static_shape(flow, module, shape):
            yield shape
    elif isinstance(use, cst.Attribute):
        if use.attr.value in _METHODS:
            yield from behind(use.value)
        elif use.attr.value == "value" and flow.may_be(_is_arithmetic, module, use.value):
            found = shapes_behind(flow, module, use.value)
            yield from (shape for shape, axis in found if axis <= 1 and axis != -1)
    elif isinstance(use, cst.Call) and use.args and callee in _ASK_FOR_THE_KIND:
        yield from behind(use.args[0].value)
    elif isinstance(use, cst.Call) and callee in ("builtins.map", "builtins.filter"):
        function, *listed = (unlisted(flow, module, arg.value) for arg in use.args)
        if flow.names.external(module, function) != "builtins.int":
            yield from (shape for shape in listed if is_static_shape(flow, module, shape))
    elif callee in PRODUCTS:
        yield from behind(use, 0)


def _is_arithmetic(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BinaryOperation)


def _is_dimension(
    flow: Flow, module: Module, size: cst.CSTNode, seen: tuple[cst.CSTNode, ...] = ()
) -> bool:
    """On every path, where `shapes_behind` tells what may be."""
    if size in seen or not any(shapes_behind(flow, module, size)):
        return False
    if isinstance(size, cst.Subscript):
        return True
    if isinstance(size, cst.BinaryOperation):
        return any(_is_dimension(flow, module, side, seen) for side in (size.left, size.right))
    values = every_value(flow, module, size)
    if values == [(module, size)] and isinstance(size, cst.Name):  # Unpacked, or changed in place.
        earlier = (b for b in reaching(module, size) if b.node is not size)
        values = [(module, b.value or b.node) for b in earlier if b.kind in ("assign", "part")]
    return bool(values) and all(
        is_static_shape(flow, *at) or _is_dimension(flow, *at, (*seen, size)) for at in values
    )


@RULE.on_node(cst.BinaryOperation, cst.AugAssign)
def keep_sizes_whole(site: Site, node: cst.BinaryOperation | cst.AugAssign) -> None:
    """A `Dimension` took a whole float for an int, and refused any other."""
    flow, module = site.flow, site.module
    if not site.ran_on_tensorflow_1 or isinstance(node.operator, _GIVING_FLOATS):
        return
    sides = [part for part in children(node) if isinstance(part, cst.BaseExpression)]
    for size, other in (sides, sides[::-1]):
        if isinstance(other, cst.Integer) or module.is_target(other):
            continue
        if _is_dimension(flow, module, size) and not flow.is_symbolic(module, other):
            tests = [_may_be_float, *[_is_option] * _has_whole_floats(site)]
            if any(flow.may_come_from(test, module, other, _is_whole) for test in tests):
                site.replace(other, functools.partial(_as_int, site, other))


def _may_be_float(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    is_divided = isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Divide)
    is_computed = (flow.names.callee(module, node) or "").startswith(_OF_FLOATS)
    is_whole = isinstance(node, cst.Float) and node.evaluated_value.is_integer()
    return is_whole or is_divided or is_computed


def _is_option(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return string_value(node) == "custom_options"


def _has_whole_floats(site: Site) -> bool:
    tables = (config.get("custom_options") for model in site.models for config in model.configs)
    values = (value for table in tables if isinstance(table, dict) for value in table.values())
    return any(isinstance(value, float) and value.is_integer() for value in values)


def _is_whole(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    is_counted = flow.names.callee(module, node) in ("builtins.int", "builtins.len")
    return is_counted or is_static_read(node)


def _as_int(site: Site, number: cst.CSTNode) -> str:
    if isinstance(number, cst.Float):
        return str(int(number.evaluated_value))
    return f"{site.helper('int_if_whole')}({site.code(number)})"


@RULE.on_reference("tf.Dimension")
def convert_class(site: Site, node: cst.BaseExpression) -> str:
    return site.tf("compat.v1.Dimension")


@RULE.on_node(cst.Attribute)
def convert_value(site: Site, node: cst.Attribute) -> Replacement | None:
    module, dimension = site.module, node.value
    if node.attr.value != "value" or module.is_target(node) or own_attribute(module, node):
        return None
    if not site.flow.is_dimension(module, dimension):
        if not site.flow.may_come_from_a_shape(module, dimension):
            return None
        code = site.code(dimension)
        return f'{built_in(site, "getattr")}({code}, "value", {code})'
    if isinstance(dimension, cst.Subscript) and (index := index_of(dimension)):
        shape = dimension.value.func if isinstance(dimension.value, cst.Call) else dimension.value
        if isinstance(shape, cst.Attribute) and shape.attr.value in ("shape", "get_shape"):
            return f"{site.code(dimension.value)}.as_list()[{site.code(index)}]"
    bare = site.convert(dimension).with_changes(lpar=(), rpar=())
    return f"{site.tf('compat.dimension_value')}({module.code(bare)})"
