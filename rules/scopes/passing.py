"""Gives layers what their names take: a prefix, a loop's counter, the dict of shared ones."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import is_docstring
from rnn_migrate.rules.naming import prefixed
from rnn_migrate.rules.python.built_ins import built_in
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "shared-layers",
    "A layer that `reuse` shared is one object, and a helper is told the scope of its layers.",
    before="""\
with tf.variable_scope("twin", reuse=tf.AUTO_REUSE):
    x = tf.layers.dense(x, 6, name="fc") + tf.layers.dense(-x, 6, name="fc")""",
    after="""\
with tf.name_scope("twin"):
    fc = tf.keras.layers.Dense(6, name=scope + "twin/fc")
    x = fc(x) + fc(-x)""",
)

_EQUAL = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    scope, store = site.group.resolution.scope, site.group.resolution.store
    resolution = site.group.resolution
    for loop in {loop for call, loop in resolution.loops.items() if resolution.is_shared(call)}:
        if site.module.contains(unit.node, loop):
            site.replace(loop, functools.partial(_counted, site, loop))
    for node in unit.nodes if scope.takers or store.takers else ():
        if isinstance(node, cst.Call) and (node in scope.given or node in store.given):
            site.replace(node, functools.partial(_call, site, node))
        elif isinstance(node, cst.FunctionDef) and (node in scope.takers or node in store.takers):
            is_hook = node.name.value in HOOKS and site.may_take_scope
            if not is_hook and node not in store.makers:
                site.replace(node.params, functools.partial(_parameters, site, node))
                continue
            if node in scope.takers:
                site.scope_parameter()
            if node in store.takers:
                first = next(line for line in node.body.body if not is_docstring(line))
                site.insert_before(first, f"{store.name} = {{}}  # The shared ones, by name.")


def _counted(site: Site, loop: cst.For) -> cst.For:
    new = cst.ensure_type(site.convert(loop), cst.For)
    target, rows = (
        f"({site.module.code(node)})"
        if isinstance(node, cst.Tuple) and not node.lpar
        else site.module.code(node)
        for node in (new.target, new.iter)
    )
    header = f"for {site.counter_of(loop)}, {target} in {built_in(site, 'enumerate')}({rows}): pass"
    parsed = cst.ensure_type(cst.parse_statement(header), cst.For)
    return new.with_changes(target=parsed.target, iter=parsed.iter)


def _call(site: Site, call: cst.Call) -> str:
    scope, store = site.group.resolution.scope, site.group.resolution.store
    added = [(store.name, store.name)] if call in store.given else []
    if call in scope.given and (prefix := prefixed(site, scope.given[call], '""')) != '""':
        added.append((scope.name, prefix))
    new = cst.ensure_type(site.convert(call), cst.Call)
    arguments = [
        arg.with_changes(value=_bracketed(arg.value)) if len(new.args) == 1 else arg
        for arg in new.args
    ]
    arguments += [cst.Arg(cst.parse_expression(v), cst.Name(k), _EQUAL) for k, v in added]
    return site.module.code(new.with_changes(args=arguments))


def _bracketed(value: cst.BaseExpression) -> cst.BaseExpression:
    """A generator goes without brackets only as the sole argument."""
    is_bare = isinstance(value, cst.GeneratorExp) and not value.lpar
    return value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()]) if is_bare else value


def _parameters(site: Site, function: cst.FunctionDef) -> cst.Parameters:
    scope, store = site.group.resolution.scope, site.group.resolution.store
    old = cst.ensure_type(site.convert(function.params), cst.Parameters)
    added = [cst.Param(cst.Name(store.name))] if function in store.takers else []
    if function in scope.takers:
        added.append(cst.Param(cst.Name(scope.name), None, _EQUAL, cst.SimpleString('""')))
    follows_default = function in store.takers and any(p.default for p in old.params)
    if follows_default or old.star_arg is not cst.MaybeSentinel.DEFAULT:
        return old.with_changes(kwonly_params=[*old.kwonly_params, *added])
    return old.with_changes(params=[*old.params, *added])
