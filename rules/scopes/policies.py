"""The layers in a `tf.VariableScope` of its own, whose weights all policies had in common."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import libcst as cst

from rnn_migrate.analysis.hooks import texts
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.models.classes import is_static
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.syntax import string_value
from rnn_migrate.rules.arguments import bind, is_stable
from rnn_migrate.rules.naming import may_run_twice
from rnn_migrate.rules.scopes.layers import ScopedLayer
from rnn_migrate.rules.scopes.paths import Place
from rnn_migrate.rules.scopes.resolution import Prefix, Resolution, Unresolved
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.variable_scopes import VariableScope

_UNNAMED = "shared"


def shared_by_policies(
    layers: Sequence[ScopedLayer],
    scopes: Sequence[VariableScope],
    calls: Sequence[tuple[Site, cst.Call]],
    others: Iterable[Place],
    resolution: Resolution,
) -> None:
    """`others` make variables under names which we do not follow."""
    own = [scope for scope in scopes if scope.of_policies]
    made = {call for site, call in calls if site.callee(call) == "tf.VariableScope"}
    if made != {scope.of_policies for scope in own} or calls[0][0].needs.reuses:
        raise Unresolved
    cells = (call for site, call in calls if site.callee(call).endswith("Cell"))
    unfollowed = [*(call for _, call in others), *cells, *(scope.item for scope in scopes)]
    found = resolution.of_policies
    for scope in own:
        site, block = scope.given.site, scope.block
        inner = (n for n in unfollowed if n is not scope.item and site.module.contains(block, n))
        if any(inner) or getattr(scope.item, "asname", None) or not _has_its_model(site, block):
            raise Unresolved
        for layer in (one for one in layers if site.module.contains(block, one.call)):
            found[layer.call] = _full_name(scope, layer)
            resolution.prefixes[layer.call] = Prefix(scopes=(_label(scope),))
    labels = [_label(scope) for scope in own]
    plain = {string_value(s.given.node("name_or_scope")) for s in scopes if not s.of_policies}
    if plain & {*labels} or (_UNNAMED in labels and len(own) > 1):
        raise Unresolved
    namesakes = texts.Namesakes(layer.names for layer in layers if layer.call in found)
    if any(len({*namesakes.of(layer.names)}) > 1 for layer in layers if layer.call in found):
        raise Unresolved
    models = calls[0][0].group.models
    resolution.has_one_policy = all(model.has_one_policy for model in models)
    if resolution.has_one_policy and all(map(_builds_one_network, models)):
        for layer in (one for one in layers if not may_run_twice(one.site, one.call)):
            if layer.call in found and not layer.site.flow.references[layer.site.unit.node]:
                resolution.made_once.add(layer.call)


def _builds_one_network(model: Model) -> bool:
    return model.options.vf_share_layers == {True} and not model.options.is_general


def _label(scope: VariableScope) -> str:
    """What goes before its layers' names. Any text was a scope's name, but not a layer's."""
    assert scope.of_policies
    name = bind(scope.given.site, scope.of_policies, "reuse name").literal("name")
    return name if isinstance(name, str) else _UNNAMED


def _acts_alike(layer: ScopedLayer) -> bool:
    """Whether each policy gives it the same function as its activation."""
    for key in ("activation", "activation_fn"):
        if (node := layer.given.node(key)) and layer.given.literal(key) is not None:
            return bool(layer.site.external(node))
    return True


def _has_its_model(site: Site, block: cst.CSTNode) -> bool:
    """Whether it is in a method of a model that RLlib constructs."""
    method, holder = site.unit.node, site.flow.classes.holding(site.module, block)
    if not isinstance(method, cst.FunctionDef) or is_static(method) or method.decorators[1:]:
        return False
    is_nested = any(model.parts for model in site.group.models)
    is_own = all(holder in model.cls.lineage for model in site.models)
    return is_own and not is_nested and function_of(site.module, block) is method


def _full_name(scope: VariableScope, layer: ScopedLayer) -> tuple[Prefix, cst.BaseExpression]:
    site, own = layer.site, layer.given.node("name")
    assert scope.of_policies
    outer = bind(site, scope.of_policies, "reuse name").node("name")
    patterns = outer and texts.patterns(site.flow, site.module, outer)
    if not outer or not patterns or texts.NONE in patterns | layer.names:
        raise Unresolved
    if not own or not layer.default or not layer.is_text or layer.parts:
        raise Unresolved
    if not layer.keras_class.startswith(("Dense", "Conv", "Weight")) or not _acts_alike(layer):
        raise Unresolved
    is_steady = is_stable(site, outer, layer.call) and not may_run_twice(site, scope.item)
    if not string_value(outer) and not is_steady:
        raise Unresolved
    return Prefix(scopes=(string_value(outer) or outer,)), own
