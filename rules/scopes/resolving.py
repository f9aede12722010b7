"""Resolves a group's scopes, or tells that they must stay until run time."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.hooks.texts import NONE
from rnn_migrate.analysis.libraries import BUILT_IN_NETWORKS
from rnn_migrate.analysis.models.classes import HOOKS, receiver
from rnn_migrate.analysis.syntax import walk
from rnn_migrate.rules.keras.layer_inputs import constants_given
from rnn_migrate.rules.python.frozen_values import constants_among
from rnn_migrate.rules.recurrent import cells
from rnn_migrate.rules.recurrent.dynamic_rnn import PlainRun
from rnn_migrate.rules.recurrent.own_cells import is_own_cell
from rnn_migrate.rules.scopes.anchors import anchor_for
from rnn_migrate.rules.scopes.get_or_create import attempts
from rnn_migrate.rules.scopes.layers import ScopedLayer
from rnn_migrate.rules.scopes.names import resolve_names
from rnn_migrate.rules.scopes.paths import Paths, Place
from rnn_migrate.rules.scopes.policies import shared_by_policies
from rnn_migrate.rules.scopes.resolution import Prefix, Resolution, Unresolved
from rnn_migrate.rules.scopes.sharing import Sharing
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.slim.loops import LOOPS
from rnn_migrate.rules.tf1 import sampling
from rnn_migrate.rules.tf1.variable_scopes import VariableScope

_MAKERS = ("tf.layers.", "slim.", "tf.get_variable", "tf.nn.dynamic_rnn", "rllib.")
_CONSUMERS = ("builtins.list", "builtins.tuple", "builtins.sum")
_OF_EVERY_CELL = {"state_size", "output_size", "zero_state", "get_initial_state"}


def resolve(
    sites: Sequence[Site],
    layers: Sequence[ScopedLayer],
    scopes: Sequence[VariableScope],
    reusing: Sequence[Place],
    runs: Sequence[PlainRun],
) -> Resolution | None:
    """`runs` are those that become bare Keras layers."""
    if not sites:
        return Resolution()
    tried = [(site, *attempt) for site in sites for attempt in attempts(site)]
    gone = {node for _, _, _, dropped in tried for node in walk(dropped)}
    layers = [layer for layer in layers if layer.call not in gone]
    calls = [(site, call) for site in sites for call in site.unit.calls if call not in gone]
    if not all(map(_is_a_plain_block, scopes)) or (scopes and any(map(_defers_calls, sites))):
        return None
    if any(_is_unresolved(*call) for call in calls) or not all(map(_has_anchor, layers)):
        return None
    resolution = Resolution()
    try:
        paths = Paths(sites, [scope for scope in scopes if scope.item not in gone])
        paths.check_templates()
        resolution.scope.name = paths.free_name("scope", "prefix")
        resolution.store.name = paths.free_name("layers", "shared_layers")
        if "tf.VariableScope" in sites[0].group.library_names:
            shared_by_policies(layers, scopes, calls, _other_makers(calls), resolution)
        if sites[0].needs.reuses:
            reusing = [*reusing, *((site, statement) for site, statement, _, _ in tried)]
            by_cell = {run.cell.arguments.call: run for run in runs}
            sharers = [_as_run(x, by_cell[x.call]) if x.call in by_cell else x for x in layers]
            Sharing(paths, reusing, resolution).resolve(sharers, [*_other_makers(calls)])
    except Unresolved:
        return None
    resolve_names(paths, layers, resolution)
    named = (layer.call for layer in layers if layer.names != {NONE})
    resolution.keeps_names = all(resolution.prefixes.get(call) == Prefix() for call in named)
    return resolution


def _is_a_plain_block(scope: VariableScope) -> bool:
    """One that yields is open in its caller too."""
    is_block = isinstance(scope.item, cst.WithItem)
    return is_block and not any(isinstance(node, cst.Yield) for node in walk(scope.block))


def _defers_calls(site: Site) -> bool:
    """A generator makes its layers in the scope where it is consumed, not where it is written."""
    for node in site.unit.nodes:
        if type(node) is cst.Yield:
            code = function_of(site.module, node) or node
        elif type(node) is cst.GeneratorExp and site.given_to(node) not in _CONSUMERS:
            code = node
        else:
            continue
        made = site.flow.callees_within(site.module, code)
        if any(name.startswith(_MAKERS) for _, _, name in made):
            return True
    return False


def _as_run(cell: ScopedLayer, run: PlainRun) -> ScopedLayer:
    """A cell's variables were in the scope of `dynamic_rnn`."""
    given, name = cell.given.copy(), run.scoped_name
    given.values["name"] = cst.SimpleString(json.dumps(name)) if name else cst.Ellipsis()
    return dataclasses.replace(cell, given=given, default="rnn")


def _other_makers(calls: Sequence[tuple[Site, cst.Call]]) -> Iterator[Place]:
    for site, call in calls:
        name, cls = site.callee(call), site.flow.classes.named_by(site.module, call.func)
        is_inherited = getattr(getattr(call.func, "attr", None), "value", "") in HOOKS
        if (
            name.startswith((*BUILT_IN_NETWORKS, *LOOPS, "snt."))
            or (cls and site.models[0].graph.is_model(cls))
            or (is_inherited and any(model.built_in_base for model in site.models))
        ):
            yield site, call


def _has_anchor(layer: ScopedLayer) -> bool:
    site, source = layer.site, layer.given.node("inputs")
    is_constant = source and not is_always_symbolic(site.flow, site.module, source)
    is_variable = layer.keras_class in ("Weight", "Variable")
    return not (is_constant or is_variable) or bool(anchor_for(site, layer.call))


def _is_unresolved(site: Site, call: cst.Call) -> bool:
    callee, above = site.callee(call), site.module.parent[call]
    if callee == "tf.get_variable_scope":
        return not isinstance(above, cst.Attribute) or "reuse" not in above.attr.value
    if callee == cells.CELL + "DropoutWrapper":
        return cells.is_variational(site, call)
    if callee == "builtins.isinstance":
        return any(name.endswith("RNNCell") for name in map(site.external, walk(call)) if name)
    if is_own_cell(site.flow.classes.named_by(site.module, call.func)):
        return not _is_plain_cell(site, call)
    is_frozen = callee in sampling.DRAWS and sampling.may_freeze(site, call)
    needs_one = is_frozen or any(constants_given(site, call)) or any(constants_among(site, call))
    return needs_one and not anchor_for(site, call)


def _is_plain_cell(site: Site, call: cst.Call) -> bool:
    """Whether its step takes only its inputs and state, and can be built once."""
    module, flow = site.module, site.flow
    cls = flow.classes.named_by(module, call.func)
    assert cls
    if not function_of(module, call):
        return False
    values = [arg.value for arg in call.args]
    if any(flow.is_symbolic(module, value) or receiver(module, value) for value in values):
        return False
    is_stepped = cls.owner_of("__call__") and any(flow.calls_of(module, call))
    asked = {name for name in site.members_read(call) if name not in _OF_EVERY_CELL}
    # A class with its own `__call__` gets a base that has none of these.
    lacking = ("call", "build", "built", "add_weight", "add_variable")
    taken = ("_step", "step_inputs", *(lacking if cls.owner_of("__call__") else ()))
    words = (site.models[0].graph.unit(above.module, above.node).words for above in cls.lineage)
    is_free = all(found.isdisjoint(taken) for found in words) and not any(map(cls.owner_of, taken))
    return is_free and not is_stepped and not asked
