"""Code that asks what a tensor is. What stands for one while Keras builds is no `tf.Tensor`."""

from __future__ import annotations

import re

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.search import FAILS, HOLDS, Condition
from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.syntax import (
    assignment,
    dotted,
    elements,
    index_of,
    is_name,
    string_value,
)
from rnn_migrate.rules import codes
from rnn_migrate.rules.python.foreign_code import is_only_shown
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.tf1.sampling import VARIABLES

RULE = Rule(
    "type-tests",
    "A test for a tensor becomes `tf.is_tensor`. Asking a tensor for its class or name declines.",
    before="x = x if type(x) is tf.Tensor else x[0]",
    after="x = x if tf.is_tensor(x) else x[0]",
    portable=True,
)

_TENSOR, _VARIABLE = "tf.Tensor", "tf.Variable"
# What a graph's tensors and Keras's, or eager ones, do not both have.
_TELLING = {
    "op", "graph", "eval", "consumers", "device", "value_index", "numpy", "ndim", "node", "ref",
    "_shape", "_rank", "_keras_history", "_keras_shape",
}  # fmt: skip
_NO_TENSOR = re.compile(r"dimension|nest\.|is_|int_shape|ndim|scope|\.[A-Z]\w*$|izer")
_SEARCHES = ("index", "remove", "count")


@RULE.on_call("builtins.isinstance")
def convert_isinstance(site: Site, call: cst.Call) -> str | None:
    return _tensor_test(site, call.args[0].value, call.args[-1].value, "isinstance({}, {})")


@RULE.on_node(cst.Comparison)
def convert_comparison(site: Site, node: cst.Comparison) -> str | None:
    test = node.comparisons[0]
    for side, kinds in ((node.left, test.comparator), (test.comparator, node.left)):
        if (value := _whose_type(site, side)) and len(node.comparisons) == 1:
            if code := _tensor_test(site, value, kinds, "type({}) in ({},)"):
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


@RULE.on_node(cst.Call, cst.Attribute)
def check_introspection(site: Site, node: cst.Call | cst.Attribute) -> None:
    value, asks = None, "class"
    if isinstance(node, cst.Attribute) and node.attr.value == "name":
        value, asks = node.value, "name"
        if not _is_tensor(site, value) or _only_names_a_layer(site, node):
            return
    elif site.callee(node) in ("builtins.hasattr", "builtins.getattr"):
        arguments = cst.ensure_type(node, cst.Call).args
        asks = string_value(arguments[1].value) or "" if arguments[1:] else ""
        value = arguments[0].value if asks in _TELLING else None
    elif not _is_compared_with_plain_types(site, node):
        value = _whose_type(site, node)
    if value and site.runs_at_construction and site.flow.is_symbolic(site.module, value):
        if not is_only_shown(site, node):
            site.decline(node, codes.PLAIN_PYTHON, f"a Keras tensor has another `{asks}`")


def _whose_type(site: Site, node: cst.CSTNode) -> cst.BaseExpression | None:
    if isinstance(node, cst.Attribute):
        return node.value if node.attr.value == "__class__" else None
    is_asked = isinstance(node, cst.Call) and site.callee(node) == "builtins.type"
    return node.args[0].value if is_asked and isinstance(node, cst.Call) else None


def _is_compared_with_plain_types(site: Site, node: cst.CSTNode) -> bool:
    """Or called, to make another container of the same kind."""
    if not _whose_type(site, node):
        return True
    above = site.module.parent[node]
    if not isinstance(above, cst.Comparison):
        return getattr(above, "func", None) is node
    kinds = above.comparisons[0].comparator
    return all(dotted(kind) and not _whose_type(site, kind) for kind in elements(kinds) or [kinds])


def _only_names_a_layer(site: Site, node: cst.CSTNode) -> bool:
    """A Keras layer or an operation, that is. The others shared their variables by name."""
    args = (above for above in site.module.ancestors(node) if isinstance(above, cst.Arg))
    callees = (site.given_to(arg.value) for arg in args if is_name(arg.keyword, "name"))
    return any(
        name.startswith("tf.") and not name.startswith(("tf.layers", "tf.get_")) for name in callees
    )


@RULE.on_node(cst.Comparison)
def reject_tensor_equality(site: Site, node: cst.Comparison) -> None:
    """`==` compared tensors by identity. Today it does so under "tf" but not under "tf2"."""
    first = node.comparisons[0]
    if not isinstance(first.operator, (cst.Equal, cst.NotEqual)) or not site.in_modelv1:
        return
    sides, is_operand = (node.left, first.comparator), site.given_to(node).startswith("tf.")
    if any(is_name(side, "None") for side in sides) and not is_operand:
        return
    for side in sides:
        is_live = (is_operand or _is_tensor(site, side)) and site.flow.is_symbolic(
            site.module, side
        )
        if is_live or site.callee(site.module.only_value(side) or side) == "tf.constant":
            message = "`==` and `!=` told if two tensors were one object; write `tf.equal` or `is`"
            site.decline(node, codes.UNKNOWN_API, message)


@RULE.on_node(cst.Comparison, cst.DictElement, cst.DictComp, cst.Set, cst.Subscript, cst.Call)
def reject_tensor_as_key(site: Site, node: cst.CSTNode) -> None:
    """Under "tf2" a tensor has no hash, and `in` compares its entries."""
    for key in _keys(site, node):
        if site.runs_at_construction and _is_tensor(site, key):
            if site.flow.is_symbolic(site.module, key):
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


def _is_tensor(site: Site, node: cst.CSTNode) -> bool:
    """Certainly one, and not a counter, a key or a size that came with one."""
    return site.flow.holds(_gives_tensor)(site.module, node)


def _gives_tensor(flow: Flow, module: Module, node: cst.CSTNode) -> Condition:
    name = flow.names.callee(module, node) or ""
    if library_of(name) in TENSOR_LIBRARIES:
        return FAILS if _NO_TENSOR.search(name) else HOLDS
    if isinstance(node, cst.Name):
        bindings = module.lookup(node.value, node)
        is_whole = bool(bindings) and bindings[0].kind in ("assign", "param")
        return (
            (1, [flow.values(module, node)]) if is_whole and not _is_filled(bindings[0]) else FAILS
        )
    if isinstance(node, cst.Param):
        return 1, [flow.values(module, node)]
    if isinstance(node, cst.BinaryOperation):
        return 1, [(module, node.left), (module, node.right)]
    if isinstance(node, cst.Subscript):
        is_input = string_value(index_of(node)) in ("obs", "prev_actions", "prev_rewards")
        return HOLDS if is_input else (1, [(module, node.value)])
    made = flow.names.callee(module, node.func) if isinstance(node, cst.Call) else None
    return HOLDS if (made or "").startswith("tf.keras.layers.") else FAILS


def _is_filled(binding: Binding) -> bool:
    """`Flow` gives a container's items among its values."""
    return isinstance(binding.value, cst.List | cst.Dict | cst.Tuple)
