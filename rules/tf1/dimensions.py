"""A static size was a `Dimension`. It still is under "tf", and is an int or None under "tf2"."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.sizes import (
    PRODUCTS,
    is_static_shape,
    is_whole_shape,
    shapes_behind,
)
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import index_of, is_name
from rnn_migrate.rules import codes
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
_USES = (cst.BinaryOperation, cst.AugAssign, cst.Comparison, cst.Attribute, cst.Call)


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
    if isinstance(use, cst.BinaryOperation):
        if not isinstance(use.left, cst.BaseString):
            yield from behind(use, 0)
    elif isinstance(use, cst.AugAssign):
        yield from (*behind(use.target, 0), *behind(use.value, 0))
    elif isinstance(use, cst.Comparison):
        test = use.comparisons[0]
        is_about_none = is_name(test.comparator, "None") or is_name(use.left, "None")
        for side in (use.left, test.comparator):
            yield from behind(side, None if is_about_none else last_unknown)
        if is_name(use.left, "None") and is_static_shape(flow, module, test.comparator):
            yield test.comparator
    elif isinstance(use, cst.Attribute):
        if use.attr.value in _METHODS:
            yield from behind(use.value)
        elif use.attr.value == "value" and flow.may_be(_is_arithmetic, module, use.value):
            yield from behind(use.value, 1)
    elif (
        isinstance(use, cst.Call)
        and use.args
        and callee in ("builtins.isinstance", "builtins.type")
    ):
        yield from behind(use.args[0].value)
    elif callee in PRODUCTS:
        yield from behind(use, 0)


def _is_arithmetic(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BinaryOperation)


@RULE.on_node(cst.Comparison)
def reject_equal_shapes(site: Site, node: cst.Comparison) -> None:
    """A shape with an unknown size used to differ from every other. An assertion has held."""
    test = node.comparisons[0]
    if not isinstance(test.operator, cst.Equal | cst.NotEqual):
        return
    if (site.in_modelv1 or site.ran_on_tensorflow_1) and not site.module.enclosing(
        node, cst.Assert
    ):
        sides = (node.left, test.comparator)
        if any(is_whole_shape(site.flow, site.module, side) for side in sides):
            message = "shapes with an unknown size were never equal; compare their `as_list()`"
            site.decline(node, codes.PLAIN_PYTHON, message)


@RULE.on_node(cst.If, cst.IfExp, cst.BooleanOperation)
def reject_truth_of_batch_size(site: Site, node: cst.If | cst.IfExp | cst.BooleanOperation) -> None:
    size = node.left if isinstance(node, cst.BooleanOperation) else node.test
    if isinstance(size, cst.Subscript) and site.ran_on_tensorflow_1:
        if any(axis == 0 for _, axis in shapes_behind(site.flow, site.module, size)):
            message = "an unknown size used to count as true; test its `.value`"
            site.decline(size, codes.PLAIN_PYTHON, message)


@RULE.on_node(cst.Attribute)
def convert_value(site: Site, node: cst.Attribute) -> Replacement | None:
    module, dimension = site.module, node.value
    if node.attr.value != "value" or module.is_target(node) or own_attribute(module, node):
        return None
    if not site.flow.is_dimension(module, dimension):
        if not site.flow.may_come_from_a_shape(module, dimension):
            return None
        code = site.code(dimension)
        return f'getattr({code}, "value", {code})'
    if isinstance(dimension, cst.Subscript) and (index := index_of(dimension)):
        shape = dimension.value.func if isinstance(dimension.value, cst.Call) else dimension.value
        if isinstance(shape, cst.Attribute) and shape.attr.value in ("shape", "get_shape"):
            return f"{site.code(dimension.value)}.as_list()[{site.code(index)}]"
    bare = site.convert(dimension).with_changes(lpar=(), rpar=())
    return f"{site.tf('compat.dimension_value')}({module.code(bare)})"
