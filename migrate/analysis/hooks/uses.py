"""What each statement and expression does with the values in it, in the allow-list's words."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.kinds import ORDERS, is_tensor
from rnn_migrate.analysis.hooks.shown import written_out
from rnn_migrate.analysis.hooks.sizes import truth_tested
from rnn_migrate.analysis.libraries import library_of
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import dotted, elements, index_of, is_name, string_value
from rnn_migrate.knowledge.allowed_python import FUNCTIONS, ON_ITEMS, SEARCHES, Use

# The rest of `SYNTAX` only passes values on, or computes with them, which every kind allows.
USERS = (
    cst.Attribute, cst.Call, cst.Comparison, cst.BinaryOperation, cst.FormattedStringExpression,
    cst.If, cst.IfExp, cst.While, cst.CompIf, cst.BooleanOperation, cst.UnaryOperation, cst.For,
    cst.CompFor, cst.DictElement, cst.DictComp, cst.Set, cst.SetComp, cst.Subscript,
)  # fmt: skip
_BY_NAME = ("builtins.getattr", "builtins.hasattr")


class Used(NamedTuple):
    value: cst.BaseExpression
    use: str
    of_items: bool = False


def uses_in(flow: Flow, module: Module, node: cst.CSTNode) -> Iterator[Used]:
    if tested := truth_tested(node):
        yield Used(tested, Use.TRUTH)
    elif written := written_out(flow, module, node):
        is_repr = re.search(r"^repr\(|[%!]r", module.code(node))
        yield from (Used(value, Use.REPR if is_repr else Use.TEXT) for value in written)
    elif isinstance(node, cst.Attribute):
        if not flow.names.external(module, node):
            yield Used(node.value, _use_of_member(module, node))
    elif isinstance(node, cst.BinaryOperation):
        yield from _operands(flow, module, node.left, node.right)
    elif isinstance(node, cst.Call):
        yield from _in_call(flow, module, node)
    elif isinstance(node, cst.Comparison):
        left = node.left
        for test in node.comparisons:
            if isinstance(test.operator, ORDERS):
                yield from _operands(flow, module, left, test.comparator)
            yield from _in_comparison(left, test.operator, test.comparator)
            left = test.comparator
    elif isinstance(node, cst.For | cst.CompFor):
        yield Used(node.iter, Use.PASS if _copies(module, node) else Use.ITERATE)
    elif isinstance(node, cst.DictElement | cst.DictComp):
        yield Used(node.key, Use.KEY)
    elif isinstance(node, cst.Set):
        yield from (Used(item.value, Use.KEY) for item in node.elements)
    elif isinstance(node, cst.SetComp):
        yield Used(node.elt, Use.KEY)
    elif module.is_target(node) and (index := index_of(node)):
        yield Used(index, Use.KEY)


def _operands(flow: Flow, module: Module, *sides: cst.BaseExpression) -> Iterator[Used]:
    """Only a size can tell, and only if the other side is no tensor."""
    if any(flow.may_come_from_a_shape(module, side) for side in sides):
        if not any(is_tensor(flow, module, side) for side in sides):
            yield from (Used(side, Use.OPERATOR) for side in sides)


def _use_of_member(module: Module, node: cst.Attribute) -> str:
    name = node.attr.value
    if module.is_target(node):
        return f".{name}="
    if name == "__class__":
        return _use_of_class(module, node)
    is_copied = name == "items" and _copies(module, module.parent[module.parent[node]])
    return Use.PASS if is_copied else f".{name}"


def _copies(module: Module, loop: cst.CSTNode) -> bool:
    """A dict that is made key by key from another."""
    return isinstance(loop, cst.CompFor) and isinstance(module.parent[loop], cst.DictComp)


def _use_of_class(module: Module, node: cst.CSTNode) -> Use:
    """It may be compared with a named class, or called to make another container of its kind."""
    above = module.parent[node]
    if isinstance(above, cst.Comparison):
        kinds = above.comparisons[0].comparator
        names = [dotted(kind) or "__class__" for kind in elements(kinds) or [kinds]]
        is_test = not any(name.endswith("__class__") for name in names)
    else:
        is_test = getattr(above, "func", None) is node
    return Use.ISINSTANCE if is_test else Use.CLASS


def _in_comparison(
    left: cst.BaseExpression, operator: cst.BaseCompOp, right: cst.BaseExpression
) -> Iterator[Used]:
    if isinstance(operator, cst.In | cst.NotIn):
        listed = elements(right)
        is_text = listed and all(string_value(item) or is_name(item, "None") for item in listed)
        yield Used(left, Use.EQUAL_TEXT if is_text else Use.KEY)
        yield Used(right, Use.SEARCH)
        yield from [] if string_value(left) else [Used(right, Use.KEY, of_items=True)]
    elif not isinstance(operator, ORDERS):
        for side, other in ((left, right), (right, left)):
            if is_name(other, "None") or elements(other) == []:
                yield Used(side, Use.IS_NONE)
            elif isinstance(operator, cst.Is | cst.IsNot):
                yield Used(side, Use.IS_BOOL if is_name(other, "True", "False") else Use.IDENTITY)
            else:
                yield Used(side, Use.EQUAL if string_value(other) is None else Use.EQUAL_TEXT)


def _in_call(flow: Flow, module: Module, call: cst.Call) -> Iterator[Used]:
    name, given = flow.names.callee(module, call), [arg.value for arg in call.args]
    if not given:
        return
    if not name:
        if isinstance(call.func, cst.Attribute) and call.func.attr.value in SEARCHES:
            if call.func.attr.value != "add" or isinstance(module.parent[call], cst.Expr):
                yield Used(given[0], Use.KEY)
    elif name in _BY_NAME:
        member = string_value(given[:2][-1])
        yield Used(given[0], f".{member}" if member else Use.ANY_MEMBER)
    elif name == "builtins.type":
        yield Used(given[0], _use_of_class(module, call))
    elif (use := _use_by(name)) is not Use.PASS or name in ON_ITEMS:
        yield from (Used(value, use) for value in given)
        on_items: list[str | None] = [ON_ITEMS.get(name)]
        if use is Use.ITERATE:  # as in `map(str, xs)`
            applied = filter(None, (flow.names.external(module, value) for value in given))
            on_items += map(_use_by, applied)
        yield from (Used(v, each, of_items=True) for each in on_items if each for v in given)


def _use_by(function: str) -> str:
    """rules/python/foreign_code.py looks at libraries that are not Python's own."""
    name = function
    while name and name not in FUNCTIONS:
        name = name.rpartition(".")[0]
    is_pythons = library_of(function) in sys.stdlib_module_names
    is_error = function.endswith(("Error", "Exception", "Warning"))
    return FUNCTIONS.get(name, function if is_pythons and not is_error else Use.PASS)
