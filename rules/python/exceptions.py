"""Handlers that choose a path by an error which today's libraries raise in other cases."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.kinds import is_tensor, kinds_in
from rnn_migrate.analysis.hooks.library_kinds import SIZES, TENSORS
from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.syntax import block_statements, children, elements, sole_statement, walk
from rnn_migrate.rules import codes
from rnn_migrate.rules.python.graph_mode import left_the_graph
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "exceptions",
    "Making a layer where its errors are swallowed declines the class: Keras raises other ones.",
    before='try:\n    x = tf.layers.dense(x, 2, name="fc")\nexcept ValueError:\n    pass',
    after="",
    portable=True,
)

_MAKE_VARIABLES = (
    "tf.layers.", "slim.", "snt.", "rllib.linear", "rllib.conv2d", "tf.get_variable",
    "tf.nn.rnn_cell.", "tf.nn.dynamic_rnn",
)  # fmt: skip
# Plain Python raises these, and no layer does.
_OF_PLAIN_PYTHON = {
    f"builtins.{name}Error"
    for name in ("Key", "Index", "Lookup", "Import", "ModuleNotFound", "OS", "IO", "FileNotFound",
                 "NotImplemented", "ZeroDivision", "Name")
} | {"builtins.StopIteration", "builtins.KeyboardInterrupt"}  # fmt: skip


@RULE.on_node(cst.Try)
def check_handlers(site: Site, node: cst.Try) -> None:
    for handler in node.handlers:
        if not isinstance(sole_statement(block_statements(handler.body)[-1]), cst.Raise):
            _check(site, node.body, elements(handler.type) or [handler.type], handler)


@RULE.on_call("contextlib.suppress")
def check_suppressed(site: Site, call: cst.Call) -> None:
    block = site.module.enclosing(call, cst.With)
    _check(site, block.body if block else call, [arg.value for arg in call.args], call)


def _check(
    site: Site, body: cst.CSTNode, kinds: Sequence[cst.CSTNode | None], at: cst.CSTNode
) -> None:
    if all(site.external(kind) in _OF_PLAIN_PYTHON for kind in kinds):
        return
    if not site.in_modelv1:
        if "builtins.ValueError" in map(site.external, kinds) and left_the_graph(site, at):
            if any(is_tensor(site.flow, site.module, n) for n in walk(body) if site.callee(n)):
                message = "a graph's operations raised `ValueError`, and eager ones raise others"
                site.decline(at, codes.PLAIN_PYTHON, message)
        return
    for _, _, name in site.flow.callees_within(site.module, body):
        if name.startswith(_MAKE_VARIABLES):
            message = f"errors of `{name}` are swallowed here, and today it raises other ones"
            site.decline(at, codes.PLAIN_PYTHON, message)
    for node in walk(body):
        is_constant = _is_constant(site, node) and not _meets_the_input(site, node)
        if is_constant or _computes_a_size(site, node):
            message = f"errors are swallowed here, and `{site.module.code(node)}` allows more today"
            site.decline(at, codes.PLAIN_PYTHON, message)


def _is_constant(site: Site, node: cst.CSTNode) -> bool:
    """Such a tensor is eager: it can be tested and read, and its errors are others."""
    is_value = isinstance(node, cst.Call | cst.Attribute) or site.module.is_read(node)
    if not is_value or not is_tensor(site.flow, site.module, node):
        return False
    return not site.flow.is_symbolic(site.module, node)


def _computes_a_size(site: Site, node: cst.CSTNode) -> bool:
    """A `Dimension` refused `/`, and any result below zero."""
    if not isinstance(node, cst.BinaryOperation | cst.UnaryOperation | cst.AugAssign):
        return False
    if isinstance(node.operator, cst.Add | cst.Multiply | cst.Modulo | cst.Not):
        return False
    sides = (kinds_in(site.flow).of(site.module, side) for side in children(node))
    return any(not SIZES.isdisjoint(side) and TENSORS.isdisjoint(side) for side in sides)


def _meets_the_input(site: Site, node: cst.CSTNode) -> bool:
    above = site.module.parent[node]
    operation = site.module.parent[above] if site.given_to(node).startswith("tf.") else above
    is_operand = operation is not above or isinstance(above, cst.BinaryOperation)
    return is_operand and site.flow.is_symbolic(site.module, operation)


@RULE.on_node(cst.Raise)
def check_fallback(site: Site, node: cst.Raise) -> None:
    """Old RLlib took this error as the sign to call the other hook."""
    kinds = (site.external(part) for part in walk(node))
    method = site.unit.node
    if isinstance(method, cst.FunctionDef) and method.name.value == HOOKS[0]:
        has_both = any(m.hook_name == HOOKS[0] and m.cls.owner_of(HOOKS[1]) for m in site.models)
        if has_both and "builtins.NotImplementedError" in kinds:
            site.decline(node, codes.PLAIN_PYTHON, f"this made RLlib call `{HOOKS[1]}` instead")
