"""Shapes that mean something else to Keras, or under "tf2"."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.hooks.sizes import sizes_turning_negative
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import assignment, elements, walk
from rnn_migrate.rules.arguments import call_text
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.operations import RULE

_SEVERAL_RESULTS = ("tf.split", "tf.unstack", "tf.nn.top_k", "tf.math.top_k", "tf.identity_n")
_TAKE_SIZES = ("tf.reshape", "tf.keras.backend.reshape", "tf.slice", "tf.split")


@RULE.on_unit
def plan_negative_sizes(site: Site, unit: Unit) -> None:
    """Keras takes an integer that it can work out for a size, and fails on one below zero."""
    sizes = sizes_turning_negative(site.flow)
    for node in sizes.intersection(unit.nodes) if sizes and sees_keras_tensors(site) else ():
        site.replace(node, functools.partial(_fixed, site, node))


def _fixed(site: Site, size: cst.CSTNode) -> str:
    return call_text(site.helper("fixed_size"), site.code(size))


@RULE.on_unit
def plan_constant_parts(site: Site, unit: Unit) -> None:
    """In graph mode, Keras fails on a constant that is not the first result of its operation."""
    for call in unit.calls:
        if site.callee(call) in _SEVERAL_RESULTS and sees_keras_tensors(site):
            if not site.flow.is_symbolic(site.module, call):
                site.replace(call, functools.partial(_each_apart, site, call))


def _each_apart(site: Site, call: cst.Call) -> str:
    return call_text(site.tf("nest.map_structure"), site.tf("identity"), site.code(call))


@RULE.on_call("tf.stack", "tf.concat")
def convert_sizes(site: Site, call: cst.Call) -> str | None:
    """Keras takes a short integer vector for a shape, and fails on a constant one that holds -1."""
    parts = elements(call.args[0].value) if call.args else None
    if not parts or not sees_keras_tensors(site) or not _only_gives_sizes(site, call):
        return None
    is_stack = site.callee(call) == "tf.stack"
    scalars = parts if is_stack else [size for part in parts for size in _listed(site, part)]
    if "-1" not in map(site.module.code, scalars) or not site.flow.is_symbolic(site.module, call):
        return None
    if is_stack:
        return f"[{', '.join(map(site.code, parts))}]"
    return call_text(site.helper("joined_shape"), *map(site.code, parts))


def sees_keras_tensors(site: Site) -> bool:
    """An early ModelV2 may hand them to any function but its own hooks."""
    function = site.unit.node
    if site.in_modelv1 or not isinstance(function, cst.FunctionDef):
        return site.runs_at_construction
    return function.name.value not in ("forward", "forward_rnn", "value_function", "custom_loss")


def _only_gives_sizes(site: Site, call: cst.Call) -> bool:
    value: cst.CSTNode = call
    while isinstance(site.module.parent[value], cst.IfExp):
        value = site.module.parent[value]
    target, _ = assignment(site.module.parent[value]) or (None, None)
    uses = [value]
    if isinstance(target, cst.Name):
        uses = [*site.module.uses(site.module.lookup(target.value, target)[0])]
    return all(site.given_to(use) in _TAKE_SIZES for use in uses)


def _listed(site: Site, part: cst.BaseExpression) -> list[cst.BaseExpression]:
    """The sizes that are written out in a part, as in `[-1]` or `tf.constant([-1])`."""
    is_constant = site.callee(part) == "tf.constant"
    return [
        size for node in (walk(part) if is_constant else [part]) for size in elements(node) or ()
    ]
