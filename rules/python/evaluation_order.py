"""Arguments with effects. A converted layer is made first, and given its input last."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.changes import changes_in
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import is_name, walk
from rnn_migrate.rules import codes
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "evaluation-order",
    "Where a layer's input and its other arguments affect each other, the input still runs first.",
    before="n = [2, 3]\nx = tf.layers.dense(x * n.pop(), n.pop())",
    after="n = [2, 3]\nx = (lambda value: tf.keras.layers.Dense(n.pop())(value))(x * n.pop())",
)

_TAKE_AN_INPUT = ("tf.layers.", "slim.", "rllib.linear", "rllib.conv2d")
_REORDERED = (*_TAKE_AN_INPUT, "snt.", "tf.nn.rnn_cell.", "tf.nn.dynamic_rnn", "tf.get_variable")
# What these are given may be written out once for each layer.
_REPEATED = ("slim.arg_scope", "slim.repeat", "slim.stack")
_DRAWN = "the random state"


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    for call in unit.calls:
        name = site.callee(call)
        if not name.startswith(_REORDERED) or not changes_in(site.flow).has_effects:
            continue
        values = [arg.value for arg in call.args]
        effects = [set(_effects(site, site.module, value, set())) for value in values]
        if not any(effects):
            continue
        if name in _REPEATED and any(effects[1:]):
            message = f"an argument of `{site.module.code(call.func)}` has an effect"
            site.decline(call, codes.PLAIN_PYTHON, message)
        reads = [set(_reads(site, site.module, value, set())) for value in values]
        clashes = [
            min(a, b)
            for a, b in itertools.permutations(range(len(values)), 2)
            if effects[a] & (effects[b] | reads[b])
        ]
        is_function = name.startswith(_TAKE_AN_INPUT) and name.rpartition(".")[2].islower()
        is_input = is_function and (
            not call.args[0].keyword or is_name(call.args[0].keyword, "inputs")
        )
        if any(clashes) or (clashes and (not is_input or name in _REPEATED)):
            message = f"the arguments of `{site.module.code(call.func)}` depend on their order"
            site.decline(call, codes.PLAIN_PYTHON, message)
        if clashes:
            site.replace(call, functools.partial(_input_first, site, call))


def _input_first(site: Site, call: cst.Call) -> str:
    name, source, taken = site.fresh("value"), call.args[0].value, []

    def take_out() -> str:
        taken.append(site.code(source))
        return name

    site.replace(source, take_out)
    return f"(lambda {name}: {site.code(call)})({taken[0]})"


def _effects(
    site: Site, module: Module, code: cst.CSTNode, seen: set[cst.CSTNode]
) -> Iterator[str]:
    """The names of what running `code` changes, leaving out the variables of what it calls."""
    changes = changes_in(site.flow)
    for at, node in _run(site, module, code, seen):
        changed = changes.changed_by(at, node)
        while isinstance(changed, cst.Subscript):
            changed = changed.value
        if changes.draws(at, node):
            yield _DRAWN
        elif isinstance(node, cst.Global | cst.Nonlocal):
            yield from (item.name.value for item in node.names)
        elif isinstance(node, cst.NamedExpr):
            yield at.code(node.target)
        elif isinstance(changed, cst.Attribute) or (own_attribute(at, node) and at.is_target(node)):
            yield cst.ensure_type(changed or node, cst.Attribute).attr.value
        elif isinstance(changed, cst.Name):
            bindings = at.lookup(changed.value, changed)
            if not any(binding.scope in seen and binding.kind != "param" for binding in bindings):
                yield changed.value


def _reads(site: Site, module: Module, code: cst.CSTNode, seen: set[cst.CSTNode]) -> Iterator[str]:
    return (node.value for _, node in _run(site, module, code, seen) if isinstance(node, cst.Name))


def _run(
    site: Site, module: Module, code: cst.CSTNode, seen: set[cst.CSTNode]
) -> Iterator[tuple[Module, cst.CSTNode]]:
    """The nodes of `code`, and of the project's functions that it calls."""
    for node in walk(code):
        yield module, node
        for at, function in (
            site.flow.functions(module, node.func) if isinstance(node, cst.Call) else ()
        ):
            if function not in seen:
                seen.add(function)
                yield from _run(site, at, function, seen)
