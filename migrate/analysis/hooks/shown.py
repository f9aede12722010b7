"""Values that only go into a message, and so cannot change what a model computes."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.models.reach import passed_to
from rnn_migrate.analysis.module import FUNCTIONS, Module
from rnn_migrate.analysis.syntax import assignment, block_statements, elements

_SHOWING = re.compile(r"print|\blog|debug|info|warn|error|critical|write|echo")
_TO_TEXT = ("builtins.str", "builtins.repr", "builtins.format")


def is_only_shown(
    flow: Flow, module: Module, node: cst.CSTNode, seen: frozenset[cst.CSTNode] = frozenset()
) -> bool:
    """Printed, logged, raised or asserted: here, or by way of variables and parameters."""
    kinds = (cst.BaseSmallStatement, cst.BaseStatement)
    statement = next((above for above in module.ancestors(node) if isinstance(above, kinds)), None)
    if statement is None or statement in seen:
        return statement is not None
    if isinstance(statement, cst.Assert):
        return bool(statement.msg and module.contains(statement.msg, node))
    if shows(flow, module, statement) or isinstance(statement, cst.Raise):
        return True
    holders = list(_holders(flow, module, statement, node))
    uses = [(at, use) for at, name in holders for use in at.uses(at.lookup(name.value, name)[0])]
    return bool(uses) and all(is_only_shown(flow, *use, seen | {statement}) for use in uses)


def shows(flow: Flow, module: Module, statement: cst.CSTNode) -> bool:
    """Whether it is a call that prints or logs, or a branch or loop of nothing else."""
    if isinstance(statement, cst.SimpleStatementLine):
        return all(shows(flow, module, part) for part in statement.body)
    if isinstance(statement, cst.If | cst.For | cst.Else):
        rest = getattr(statement, "orelse", None)
        lines = [*block_statements(statement.body), *filter(None, [rest])]
        return all(shows(flow, module, line) for line in lines)
    if not isinstance(statement, cst.Expr) or not isinstance(statement.value, cst.Call):
        return False
    callee = statement.value.func
    last = callee.attr if isinstance(callee, cst.Attribute) else callee
    return bool(_SHOWING.search(module.code(last))) and not flow.functions(module, callee)


def written_out(flow: Flow, module: Module, node: cst.CSTNode) -> list[cst.BaseExpression]:
    """The values that `node` turns into text."""
    if isinstance(node, cst.FormattedStringExpression):
        return [node.expression]
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Modulo):
        is_text = isinstance(module.only_value(node.left) or node.left, cst.BaseString)
        return elements(node.right) or [node.right] if is_text else []
    if not isinstance(node, cst.Call):
        return []
    is_format = isinstance(node.func, cst.Attribute) and node.func.attr.value == "format"
    is_text = is_format or flow.names.callee(module, node) in _TO_TEXT
    return [arg.value for arg in node.args] if is_text else []


def _holders(
    flow: Flow, module: Module, statement: cst.CSTNode, node: cst.CSTNode
) -> Iterator[tuple[Module, cst.Name]]:
    """The local variables that are all that `statement` does with `node`."""
    target, _ = assignment(statement) or (None, None)
    target = statement.target if isinstance(statement, cst.AugAssign) else target
    call = statement.value if isinstance(statement, cst.Expr) else None
    inner = (above for above in module.ancestors(node) if isinstance(above, cst.Call))
    if any(above is not call and flow.functions(module, above.func) for above in inner):
        return
    if isinstance(target, cst.Name) and isinstance(module.scope_of(target), FUNCTIONS):
        yield module, target
    elif isinstance(call, cst.Call):
        for at, function in flow.functions(module, call.func):
            given = passed_to(module, call, function)
            yield from ((at, own.name) for own, value in given if module.contains(value, node))
