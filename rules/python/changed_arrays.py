"""Arrays that change after an operation has used them."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.changes import changes_in
from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import elements
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.shapes import sees_keras_tensors

RULE = Rule(
    "changed-arrays",
    "An array that changes later is copied where it is used, since Keras keeps the array itself.",
    before="mask = np.ones(6)\nx = x * mask\nmask[0] = 0",
    after="mask = np.ones(6)\nx = x * mask.copy()\nmask[0] = 0",
)

_APPLYING = ("builtins.sum", "builtins.map", "functools.", "operator.")
# These take their copy today when they did in a graph.
_COPY_IN_TIME = (
    "tf.constant", "tf.convert_to_tensor", "tf.constant_initializer", "tf.initializers.constant",
    "tf.keras.initializers.Constant",
)  # fmt: skip


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    changes = changes_in(site.flow)
    if not changes.arrays or not sees_keras_tensors(site):
        return
    for node in unit.nodes:
        for operand in _handed_to_keras(site, node):
            if changes.may_change_after(site.module, operand, among=changes.arrays):
                site.replace(operand, functools.partial(_copied, site, operand))


def _handed_to_keras(site: Site, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    flow, module = site.flow, site.module
    if isinstance(node, cst.Call):
        name = site.callee(node)
        is_library = library_of(name) in (*TENSOR_LIBRARIES, "rllib") and name not in _COPY_IN_TIME
        is_library = is_library or (name.startswith(_APPLYING) and flow.is_symbolic(module, node))
        # A function that is chosen at run time, or a tensor's method.
        is_unknown = (
            not name and not flow.functions(module, node.func) and _is_operation(site, node)
        )
        if is_library or is_unknown or flow.holds_layers(module, node.func):
            yield from (part for arg in node.args for part in _leaves(arg.value))
    elif isinstance(node, cst.AugAssign):
        yield from [node.value] if flow.is_symbolic(module, node.target) else []
    elif isinstance(node, cst.BinaryOperation | cst.Comparison):
        right = node.right if isinstance(node, cst.BinaryOperation) else None
        sides = node.left, right or cst.ensure_type(node, cst.Comparison).comparisons[0].comparator
        yield from (a for a, b in (sides, sides[::-1]) if flow.is_symbolic(module, b))


def _is_operation(site: Site, call: cst.Call) -> bool:
    is_used = not isinstance(site.module.parent[call], cst.Expr)
    return is_used and site.flow.is_symbolic(site.module, call)


def _leaves(value: cst.BaseExpression) -> list[cst.BaseExpression]:
    return [leaf for item in elements(value) or () for leaf in _leaves(item)] or [value]


def _copied(site: Site, node: cst.CSTNode) -> str:
    objects = changes_in(site.flow).objects
    if all(objects.is_array(*made) for made in objects.behind(site.module, node)):
        if not site.flow.is_symbolic(site.module, node):
            return f"{site.operand(node)}.copy()"
    return f"{site.helper('copy_arrays')}({site.code(node)})"
