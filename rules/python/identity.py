"""Code that tells tensors apart by which object they are."""

from __future__ import annotations

import re

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, key_of
from rnn_migrate.analysis.hooks.shown import is_only_shown
from rnn_migrate.analysis.hooks.tensors import is_live_tensor
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import elements, index_of, is_name, string_value
from rnn_migrate.rules import codes
from rnn_migrate.rules.python.graph_mode import left_the_graph
from rnn_migrate.rules.python.type_tests import RULE
from rnn_migrate.rules.site import Site

_SEARCHES = ("index", "remove", "count")
# With nothing to do, these gave their input back. Keras makes a new tensor.
_MAY_DO_NOTHING = re.compile(
    r"(tf|slim)\.(\w+\.)*(cast|to_\w+|convert_to_tensor|[dD]ropout|add_n|Activation|Lambda)"
)


@RULE.on_node(cst.Comparison, cst.Call)
def reject_identity_after_no_op(site: Site, node: cst.Comparison | cst.Call) -> None:
    sides: list[cst.BaseExpression] = []
    if isinstance(node, cst.Call):
        sides = [node.args[0].value] if site.callee(node) == "builtins.id" else []
    elif isinstance(node.comparisons[0].operator, cst.Is | cst.IsNot):
        sides = [node.left, node.comparisons[0].comparator]
    if any(is_name(side, "None", "True", "False") for side in sides):
        return
    if any(site.flow.may_be(_may_do_nothing, site.module, side) for side in sides):
        are_live = all(site.flow.is_symbolic(site.module, side) for side in sides)
        is_used = are_live and not is_only_shown(site.flow, site.module, node)
        if is_used and left_the_graph(site, node):
            message = "a cast or dropout that did nothing gave the same object, and no longer does"
            site.decline(node, codes.PLAIN_PYTHON, message)


def _may_do_nothing(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    layer = flow.names.callee(module, node.func) if isinstance(node, cst.Call) else None
    return bool(_MAY_DO_NOTHING.fullmatch(layer or flow.names.callee(module, node) or ""))


@RULE.on_node(cst.Comparison)
def reject_identity_of_flag(site: Site, node: cst.Comparison) -> None:
    if site.in_modelv1 or not is_name(node.comparisons[0].comparator, "True", "False"):
        return
    if site.flow.may_be(_is_training_flag, site.module, node.left) and left_the_graph(site, node):
        message = "`is_training` was a tensor, and so neither `True` nor `False`"
        site.decline(node, codes.PLAIN_PYTHON, message)


def _is_training_flag(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    _, key = key_of(node) or (None, None)
    return string_value(key) == "is_training"


@RULE.on_node(cst.Comparison)
def reject_tensor_equality(site: Site, node: cst.Comparison) -> None:
    """`==` compared tensors by identity. Today it does so under "tf" but not under "tf2"."""
    first = node.comparisons[0]
    if not isinstance(first.operator, (cst.Equal, cst.NotEqual)):
        return
    if not (site.in_modelv1 or left_the_graph(site, node)):
        return
    sides, is_operand = (node.left, first.comparator), site.given_to(node).startswith("tf.")
    if any(is_name(side, "None") for side in sides) and not is_operand:
        return
    for side in sides:
        is_live = (Flow.is_symbolic if is_operand else is_live_tensor)(site.flow, site.module, side)
        if is_live or site.callee(site.module.only_value(side) or side) == "tf.constant":
            message = "`==` and `!=` told if two tensors were one object; write `tf.equal` or `is`"
            site.decline(node, codes.UNKNOWN_API, message)


@RULE.on_node(cst.Comparison, cst.DictElement, cst.DictComp, cst.Set, cst.Subscript, cst.Call)
def reject_tensor_as_key(site: Site, node: cst.CSTNode) -> None:
    """Under "tf2" a tensor has no hash, and `in` compares its entries."""
    for key in _keys(site, node):
        if is_live_tensor(site.flow, site.module, key) and left_the_graph(site, node):
            message = "a tensor is looked up by identity; look up its `id` instead"
            site.decline(key, codes.UNKNOWN_API, message)


def _keys(site: Site, node: cst.CSTNode) -> list[cst.BaseExpression]:
    if isinstance(node, cst.Comparison):
        return [node.left] if isinstance(node.comparisons[0].operator, cst.In | cst.NotIn) else []
    if isinstance(node, cst.DictElement | cst.DictComp):
        return [node.key]
    if isinstance(node, cst.Set):
        return [item.value for item in node.elements]
    if isinstance(node, cst.Call) and len(node.args) == 1:
        given, name = node.args[0].value, site.callee(node)
        if name in ("builtins.set", "builtins.frozenset"):
            return elements(site.module.only_value(given) or given) or []
        is_search = isinstance(node.func, cst.Attribute) and node.func.attr.value in _SEARCHES
        return [given] if is_search and not name else []
    index = index_of(node) if site.module.is_target(node) else None
    return [index] if index else []
