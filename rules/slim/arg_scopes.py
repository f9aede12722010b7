"""An `arg_scope` that stays within one function, and so can be written into each call."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.syntax import elements
from rnn_migrate.rules.arguments import Value, bind
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.slim.signatures import slim_function

RULE = Rule(
    "slim-scopes",
    "The arguments of an `arg_scope` are written into the layers inside it.",
    before="""\
with slim.arg_scope([slim.fully_connected], activation_fn=tf.tanh):
    x = slim.fully_connected(x, 8)""",
    after="x = tf.keras.layers.Dense(8, activation=tf.tanh)(x)",
)


def scope_arguments(site: Site, at: cst.CSTNode, function: str) -> dict[str, Value]:
    """What the scopes around `at` give to one of slim's functions."""
    module = site.module
    values: dict[str, Value] = {}
    for block in reversed(list(module.ancestors(at))):
        for scope in arg_scopes(site, block):
            if function in scoped_functions(site, scope):
                values |= bind(site, scope, "", skip=1).values
    return values


@RULE.on_node(cst.With)
def convert_arg_scope(site: Site, block: cst.With) -> Replacement | None:
    scopes = list(arg_scopes(site, block))
    if not scopes:
        return None
    others = [site.convert(item) for item in block.items if item.item not in scopes]
    if not others:
        return site.convert_block(block.body)
    items = [item.with_changes(comma=cst.MaybeSentinel.DEFAULT) for item in others]
    return block.with_changes(items=items, body=site.convert(block.body))


def arg_scopes(site: Site, block: cst.CSTNode) -> Iterator[cst.Call]:
    if isinstance(block, cst.With) and not site.needs.slim_functions:
        for item in block.items:
            if isinstance(item.item, cst.Call) and site.callee(item.item) == "slim.arg_scope":
                yield item.item


def scoped_functions(site: Site, scope: cst.Call) -> list[str | None]:
    listed = elements(scope.args[0].value) if scope.args else None
    return [slim_function(site, node) for node in listed] if listed is not None else [None]
