"""TensorBoard calls and lists of variables, which used graph collections and fed nothing."""

from __future__ import annotations

import re

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.shown import is_only_shown, shows
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import assignment, dotted, sole_statement, walk
from rnn_migrate.knowledge.tensorflow_names import TODAY
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import bind
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site

RULE = Rule(
    "summaries",
    "A `tf.summary` or `tf.print` call whose result is not used never ran, and is removed.",
    before='x = tf.tanh(x)\ntf.summary.histogram("features", x)',
    after="x = tf.tanh(x)",
)

_COLLECTED = ("update_ops", "regularization_losses", "trainable_variables", "variables")
_LISTS = ("tf.trainable_variables", "tf.global_variables", "tf.get_collection")
_ANALYSIS = "slim.model_analyzer.analyze_vars"


@RULE.on_node(cst.SimpleStatementLine)
def drop_summary(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    statement = sole_statement(line)
    target, call = assignment(line) or (
        None,
        statement.value if isinstance(statement, cst.Expr) else None,
    )
    is_idle_print = site.callee(call) == "tf.print" and site.in_modelv1
    if not isinstance(call, cst.Call) or not (
        site.callee(call).startswith("tf.summary.") or is_idle_print
    ):
        return None
    if target is not None and (
        not isinstance(target, cst.Name) or site.module.reads.get(target.value)
    ):
        return None
    inner = (
        other
        for other in site.unit.calls
        if other is not call and site.module.contains(call, other)
    )
    if not all(_only_computes(site, other) for other in inner):
        return None
    site.note(line, codes.SUMMARY_REMOVED, f"`{site.module.code(call.func)}` was removed")
    return []


def _only_computes(site: Site, call: cst.Call) -> bool:
    """Whether the call can go with its summary: it makes no variable and changes nothing."""
    name = site.callee(call)
    is_formatting = isinstance(call.func, cst.Attribute) and call.func.attr.value == "format"
    is_harmless = name.startswith(("tf.get_default_graph", "builtins.")) or "zero_fraction" in name
    return is_formatting or is_harmless or (name.startswith("tf.") and name[3:] in TODAY)


@RULE.on_node(cst.SimpleStatementLine)
def drop_variable_list(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    """`self.var_list = tf.get_collection(...)`, where nothing in the project reads it."""
    target, call = assignment(line) or (None, None)
    name = own_attribute(site.module, target)
    if not name or site.callee(call) not in ("tf.get_collection", "tf.trainable_variables"):
        return None
    workspace, word = site.names.workspace, re.compile(rf"\b{name}\b")
    if sum(len(word.findall(workspace.text(path))) for path in workspace.mentioning(name)) > 1:
        return None
    site.note(line, codes.SUMMARY_REMOVED, f"`{name}` was never read, and was removed")
    return []


@RULE.on_node(cst.SimpleStatementLine)
def drop_unread_collection(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    """`tf.add_to_collection("losses", x)`, where neither RLlib nor the project collects it."""
    statement = sole_statement(line)
    call = statement.value if isinstance(statement, cst.Expr) else None
    if not isinstance(call, cst.Call) or site.callee(call) != "tf.add_to_collection":
        return None
    given = bind(site, call, "name value")
    key = given.literal("name")
    if not isinstance(key, str) or key in _COLLECTED or not dotted(given.node("value")):
        return None
    workspace = site.names.workspace
    if any(key in workspace.text(path) for path in workspace.mentioning("get_collection")):
        return None
    site.note(line, codes.SUMMARY_REMOVED, f"{key!r} was never collected, and was removed")
    return []


@RULE.on_node(cst.SimpleStatementLine, cst.For)
def drop_listing(site: Site, statement: cst.CSTNode) -> Replacement | None:
    """Code that prints the graph's variables, or counts them to print that."""
    if site.group.library_names.isdisjoint(_LISTS):
        return None
    calls = [node for node in walk(statement) if isinstance(node, cst.Call)]
    is_pure = not any(site.flow.functions(site.module, call.func) for call in calls)
    if not is_pure or not _is_listing(site, statement):
        return None
    site.note(statement, codes.SUMMARY_REMOVED, "a listing of the graph's variables was removed")
    return []


def _is_listing(site: Site, statement: cst.CSTNode) -> bool:
    """With the variables that it is made from, each of which must only be shown."""
    flow, module = site.flow, site.module
    _, value = assignment(statement) or (None, None)
    is_shown = shows(flow, module, statement) or (value and is_only_shown(flow, module, value))
    if site.callee(getattr(sole_statement(statement), "value", None)) == _ANALYSIS:
        return True
    return bool(is_shown) and flow.may_come_from(_lists_variables, module, value or statement)


def _lists_variables(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return flow.names.callee(module, node) in _LISTS
