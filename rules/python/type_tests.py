"""Code that asks what a tensor is. What stands for one while Keras builds is no `tf.Tensor`."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.kinds import is_tensor
from rnn_migrate.analysis.hooks.shown import is_only_shown
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import (
    assignment,
    elements,
    is_name,
    literal,
)
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import call_text
from rnn_migrate.rules.python.built_ins import built_in
from rnn_migrate.rules.python.graph_mode import left_the_graph
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.tf1.sampling import VARIABLES
from rnn_migrate.rules.tf1.side_effects import runs_once

RULE = Rule(
    "type-tests",
    "A test for a tensor becomes `tf.is_tensor`.",
    before="x = x if type(x) is tf.Tensor else x[0]",
    after="x = x if tf.is_tensor(x) else x[0]",
    portable=True,
)

_TENSOR, _VARIABLE = "tf.Tensor", "tf.Variable"


@RULE.on_call("builtins.isinstance")
def convert_isinstance(site: Site, call: cst.Call) -> str | None:
    return _tensor_test(
        site, call.args[0].value, call.args[-1].value, f"{built_in(site, 'isinstance')}({{}}, {{}})"
    )


@RULE.on_reference("builtins.int")
def convert_int(site: Site, node: cst.BaseExpression) -> Replacement:
    """A space's `n` was an `int`, and is now one of NumPy's. On Ray 2.9, so is `num_outputs`."""
    above = (n for n in site.module.ancestors(node) if isinstance(n, cst.Call | cst.Comparison))
    test = next(above, None)
    if isinstance(test, cst.Comparison):
        value = _whose_type(site, test.left)
    else:
        value = test.args[0].value if test and site.callee(test) == "builtins.isinstance" else None
    if not value or not site.flow.may_be(_is_count, site.module, value):
        return node
    if isinstance(test, cst.Comparison):
        site.decline(node, codes.PLAIN_PYTHON, "the size of a space has another class today")
    return site.imported("numbers.Integral")


@RULE.on_node(cst.BinaryOperation)
def convert_power(site: Site, node: cst.BinaryOperation) -> str | None:
    """NumPy's integers refuse a negative whole exponent."""
    exponent = literal(site.module.code(node.right)) if type(node.operator) is cst.Power else None
    if isinstance(exponent, int) and exponent < 0:
        if site.flow.may_be(_is_count, site.module, node.left):
            return f"{site.operand(node.left)} ** {float(exponent)}"
    return None


def _is_count(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    if isinstance(node, cst.Attribute):
        return node.attr.value in ("n", "num_outputs", "_num_outputs")
    return isinstance(node, cst.Param) and node.name.value == "num_outputs"


@RULE.on_node(cst.Comparison)
def convert_comparison(site: Site, node: cst.Comparison) -> str | None:
    test = node.comparisons[0]
    for side, kinds in ((node.left, test.comparator), (test.comparator, node.left)):
        if (value := _whose_type(site, side)) and len(node.comparisons) == 1:
            plain = f"{built_in(site, 'type')}({{}}) in ({{}},)"
            if code := _tensor_test(site, value, kinds, plain):
                is_negated = isinstance(test.operator, cst.IsNot | cst.NotEqual | cst.NotIn)
                return f"not {code}" if is_negated else code
    return None


def _tensor_test(
    site: Site, value: cst.CSTNode, kinds: cst.BaseExpression, plain: str
) -> str | None:
    listed = elements(kinds) or [kinds]
    named = {site.external(kind) for kind in listed}
    if _TENSOR not in named:
        if _VARIABLE in named:
            site.decline(kinds, codes.PLAIN_PYTHON, "a variable is a tensor like any other now")
        return None
    if _VARIABLE not in named and set(site.makers(value)).intersection(VARIABLES):
        site.decline(value, codes.PLAIN_PYTHON, "a variable was no `tf.Tensor`, and is one now")
    code = site.code(value)
    others = [site.code(k) for k in listed if site.external(k) not in (_TENSOR, _VARIABLE)]
    if not others:
        return f"{site.tf('is_tensor')}({code})"
    rest = f"({', '.join(others)})" if others[1:] and "isinstance" in plain else ", ".join(others)
    return f"({site.tf('is_tensor')}({code}) or {plain.format(code, rest)})"


@RULE.on_reference(_TENSOR)
def check_class(site: Site, node: cst.BaseExpression) -> Replacement:
    target, _ = assignment(site.module.parent[node]) or (None, None)
    if not site.module.enclosing(node, cst.Annotation) and site.external(target) != _TENSOR:
        site.decline(node, codes.PLAIN_PYTHON, "`tf.Tensor` is used in a way that is not followed")
    return site.respell(node, "tensorflow.Tensor")


@RULE.on_node(cst.Attribute)
def convert_name(site: Site, node: cst.Attribute) -> str | None:
    """A tensor has another name today, which will do for a message or a Keras layer's name."""
    value = node.value
    if isinstance(value, cst.Attribute) and value.attr.value == "op":
        value = value.value
    if node.attr.value != "name" or not is_tensor(site.flow, site.module, value):
        return None
    is_label = _only_names_a_layer(site, node) or is_only_shown(site.flow, site.module, node)
    if not is_label or not left_the_graph(site, node):
        return None
    if runs_once(site, node) and site.flow.is_symbolic(site.module, value):
        return f"{site.operand(value)}.name"
    # An eager tensor has none.
    return call_text(built_in(site, "getattr"), site.code(value), '"name"', '"tensor"')


def _whose_type(site: Site, node: cst.CSTNode) -> cst.BaseExpression | None:
    if isinstance(node, cst.Attribute):
        return node.value if node.attr.value == "__class__" else None
    is_asked = isinstance(node, cst.Call) and site.callee(node) == "builtins.type"
    return node.args[0].value if is_asked and isinstance(node, cst.Call) else None


def _only_names_a_layer(site: Site, node: cst.CSTNode) -> bool:
    """A Keras layer or an operation, that is. The others shared their variables by name."""
    args = (above for above in site.module.ancestors(node) if isinstance(above, cst.Arg))
    callees = (site.given_to(arg.value) for arg in args if is_name(arg.keyword, "name"))
    return any(
        name.startswith("tf.") and not name.startswith(("tf.layers", "tf.get_")) for name in callees
    )
