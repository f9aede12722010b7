"""An `arg_scope` that stays within one function, and so can be written into each call."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.syntax import elements
from rnn_migrate.rules.arguments import Value, bind, is_spelled_out, is_stable
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.slim.signatures import SPELLINGS, slim_function

RULE = Rule(
    "slim-scopes",
    "The arguments of an `arg_scope` are written into the layers inside it.",
    before="""\
with slim.arg_scope([slim.fully_connected], activation_fn=tf.tanh):
    x = slim.fully_connected(x, 8)""",
    after="x = tf.keras.layers.Dense(8, activation=tf.tanh)(x)",
)

_HIDING_LAYERS = ("slim.repeat", "slim.stack", "slim.linear", "slim.relu")


def scope_arguments(site: Site, at: cst.CSTNode, function: str) -> dict[str, Value]:
    """What the scopes around `at` give to one of slim's functions."""
    module = site.module
    values: dict[str, Value] = {}
    for block in reversed(list(module.ancestors(at))):
        for scope in _arg_scopes(site, block):
            if function in _scoped_functions(site, scope):
                if module.enclosing(at, cst.FunctionDef) is not module.enclosing(
                    block, cst.FunctionDef
                ):
                    site.group.require("slim_functions")
                values |= bind(site, scope, "", skip=1).values
    if not all(isinstance(value, str) or is_stable(site, value, at) for value in values.values()):
        site.group.require("slim_functions")
    return values


@RULE.on_node(cst.With)
def convert_arg_scope(site: Site, block: cst.With) -> Replacement | None:
    scopes = list(_arg_scopes(site, block))
    if not scopes:
        return None
    if any(item.asname and item.item in scopes for item in block.items) or _reaches_out(
        site, block
    ):
        site.group.require("slim_functions")
    others = [site.convert(item) for item in block.items if item.item not in scopes]
    if not others:
        return site.convert_block(block.body)
    items = [item.with_changes(comma=cst.MaybeSentinel.DEFAULT) for item in others]
    return block.with_changes(items=items, body=site.convert(block.body))


def _arg_scopes(site: Site, block: cst.CSTNode) -> Iterator[cst.Call]:
    if isinstance(block, cst.With) and "slim_functions" not in site.group.features:
        for item in block.items:
            if isinstance(item.item, cst.Call) and site.callee(item.item) == "slim.arg_scope":
                yield item.item


def _scoped_functions(site: Site, scope: cst.Call) -> list[str | None]:
    listed = elements(scope.args[0].value) if scope.args else None
    functions = [slim_function(site, node) for node in listed or ()]
    if listed is None or not all(functions) or not is_spelled_out(site, scope):
        site.group.require("slim_functions")
    return functions


def _reaches_out(site: Site, block: cst.With) -> bool:
    """Whether a layer in another function depends on the block's scopes."""
    scoped = {name for scope in _arg_scopes(site, block) for name in _scoped_functions(site, scope)}
    return any(
        name in _HIDING_LAYERS
        or SPELLINGS.get(name) in scoped
        or "normalizer_fn" in module.code(call)
        for module, call, name in site.flow.callees_within(site.module, block.body)
        if name.startswith("slim.")
        and (module is not site.module or not module.contains(block, call))
    )
