"""The idiom that tries to reuse a variable, and makes it if that fails, or the other way round."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import children, is_name, sole_statement, walk
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.variable_scopes import is_reuse_switch

RULE = Rule(
    "get-or-create",
    "Of two attempts at a variable, one with `reuse` and one without, the one that makes it stays.",
    before="""\
try:
    with tf.variable_scope("shared", reuse=True):
        gain = tf.get_variable("gain")
except ValueError:
    with tf.variable_scope("shared"):
        gain = tf.get_variable("gain", [6], initializer=tf.ones_initializer())""",
    after="""\
with tf.name_scope("shared"):
    gain = Weight([6], initializer=tf.ones_initializer(), name=scope + "gain")(x)""",
)

_MAKERS = ("tf.get_variable", "tf.layers.", "slim.")


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    for statement, making, _ in attempts(site):
        site.replace(statement, functools.partial(site.convert_block, making))


def attempts(site: Site) -> Iterator[tuple[cst.Try, cst.BaseSuite, cst.BaseSuite]]:
    """Each such statement, with the block that makes the variable and the one that reuses it."""
    for node in site.unit.nodes if site.runs_at_construction else ():
        if type(node) is not cst.Try or len(node.handlers) != 1 or node.orelse or node.finalbody:
            continue
        if site.external(node.handlers[0].type) != "builtins.ValueError" or node.handlers[0].name:
            continue
        blocks = sorted([node.body, node.handlers[0].body], key=lambda block: _reuses(site, block))
        one, other = (list(_outline(site, block)) for block in blocks)
        calls = (site.callee(part) for part in walk(node.body) if isinstance(part, cst.Call))
        makes_one = sum(name.startswith(_MAKERS) for name in calls) == 1
        is_pair = [_reuses(site, block) for block in blocks] == [False, True]
        if makes_one and is_pair and one == other and None not in one:
            yield node, blocks[0], blocks[1]


def _reuses(site: Site, block: cst.CSTNode) -> bool:
    return any(_is_flag(node, "True") or is_reuse_switch(site, node) for node in walk(block))


def _is_flag(node: cst.CSTNode, *values: str) -> bool:
    is_reuse = isinstance(node, cst.Arg) and is_name(node.keyword, "reuse")
    return is_reuse and is_name(cst.ensure_type(node, cst.Arg).value, *values)


def _outline(site: Site, node: cst.CSTNode) -> Iterator[object]:
    """The code, less `reuse` and what only creation needs. None stands for an unknown effect."""
    if _is_flag(node, "True", "False", "None") or is_reuse_switch(site, sole_statement(node)):
        return
    if isinstance(node, cst.Call) and site.callee(node) == "tf.get_variable":
        named = (arg for arg in node.args if is_name(arg.keyword, "name"))
        name = next((arg.value for arg in (*named, *node.args[:1]) if not arg.star), None)
        yield name and site.module.code(name)
        return
    if isinstance(node, cst.Call) and not site.callee(node).startswith(("tf.", "slim.")):
        yield None
    keyword = getattr(getattr(node, "keyword", None), "value", "")
    value = getattr(node, "value", "")
    yield (
        type(node),
        keyword,
        type(getattr(node, "operator", None)),
        isinstance(value, str) and value,
    )
    for part in children(node):
        yield from _outline(site, part)
