"""Works out which machinery a group's code takes, before any of it is converted."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import libcst as cst

from rnn_migrate.analysis.syntax import is_name, string_value
from rnn_migrate.rules import codes, naming
from rnn_migrate.rules.arguments import is_spelled_out
from rnn_migrate.rules.keras.layers import MASK_CONSUMERS
from rnn_migrate.rules.recurrent import cells, dynamic_rnn
from rnn_migrate.rules.recurrent.contrib_cells import UNSHARED
from rnn_migrate.rules.recurrent.own_cells import BASES, is_own_cell
from rnn_migrate.rules.recurrent.rnn_runners import RUNNERS
from rnn_migrate.rules.scopes import sonnet_modules
from rnn_migrate.rules.scopes.layers import ScopedLayer, layers_made
from rnn_migrate.rules.scopes.resolving import resolve
from rnn_migrate.rules.site import Group, Site
from rnn_migrate.rules.slim.run_time import needs_functions
from rnn_migrate.rules.tf1 import tf_layers, variable_scopes

Placed = tuple[Site, cst.Call]

_NORMS = ("batch_normalization", "BatchNormalization", "_norm", "Norm")


def survey(group: Group, sites: Sequence[Site]) -> None:
    """Sets `group.needs`. Each answer rests on those before it."""

    def settle(**answers: object) -> None:
        truths = {need: bool(answer) for need, answer in answers.items()}
        group.needs = dataclasses.replace(group.needs, **truths)

    settle(slim_functions=any(map(needs_functions, sites)))
    layers = [layer for site in sites for layer in layers_made(site)]
    calls = [(site, call) for site in sites for call in site.unit.calls]
    scopes = [scope for site in sites for scope in variable_scopes.scopes_of(site)]
    settle(scope_initializers=any(scope.hands_on_initializer for scope in scopes))

    has_functions = group.needs.slim_functions or any(map(_has_layer_functions, sites))
    reusing = [(site, block) for site in sites for block in variable_scopes.reusing_blocks(site)]
    reused = [layer for layer in layers if layer.reuses and not cells.reuses_in_vain(layer.given)]
    reuses = bool(reusing or reused) or "tf.make_template" in group.library_names
    reuses = reuses or (has_functions and any(map(_passes_reuse, sites)))
    has_templates = sonnet_modules.BASE in group.library_names and (
        reuses or sonnet_modules.need_their_base(sites)
    )
    reuses = reuses or has_templates
    has_own_cells = any(map(_inherits_cell, sites))
    settle(reuses=reuses)
    if has_own_cells and reuses:
        _reject_shared_own_cells(group, calls)

    runs = [run for site in sites for run in dynamic_rnn.plain_runs(site)]
    is_masked = any(run.mask_escapes for run in runs) and (
        not all(run.is_masked for run in runs) or any(map(_obeys_masks, group.library_names))
    )
    made = [(site, call) for site, call in calls if site.callee(call) in cells.PLAIN]
    may_share = reuses and bool(_first_of_several(group, made))
    is_apart = may_share and not all(run.is_made_where_it_runs for run in runs)
    fused = set() if is_masked or is_apart else {call for run in runs for call in run.calls}
    shared_cells = _shares_cells(group, calls, fused, reusing, reused)
    settle(cell_objects=is_masked or is_apart or shared_cells, shared_cells=shared_cells)

    is_dynamic = shared_cells or has_functions or group.needs.scope_initializers or group.late.kept
    plain = [] if group.needs.cell_objects else runs
    resolution = None
    if not is_dynamic and not has_templates:
        resolution = resolve(sites, layers, scopes, reusing, plain)
    settle(
        scoped=not resolution,
        shared=not resolution and (reuses or has_own_cells or group.late.kept),
    )
    group.resolution = resolution or group.resolution
    group.layer_names |= {name for layer in layers for name in layer.names}


def _has_layer_functions(site: Site) -> bool:
    """Whether one of `tf.layers` is passed around, or given arguments that are not spelled out."""
    for node, name in site.models[0].graph.externals(site.unit):
        if name in tf_layers.FUNCTIONS and name != "tf.layers.flatten":
            above = site.module.parent[node]
            if isinstance(above, cst.Call):
                if not is_spelled_out(site, above):
                    return True
            elif not site.is_aliased(node):
                return True
    return False


def _passes_reuse(site: Site) -> bool:
    """Whether a layer function may be given `reuse`, by keyword or in a dict."""
    return any(
        string_value(node) == "reuse"
        or (
            isinstance(node, cst.Arg)
            and is_name(node.keyword, "reuse")
            and site.given_to(node.value) != "tf.variable_scope"
        )
        for node in site.unit.nodes
    )


def _inherits_cell(site: Site) -> bool:
    used = site.models[0].graph.externals(site.unit)
    return any(n in BASES and site.given_to(at) != "builtins.isinstance" for at, n in used)


def _obeys_masks(name: str) -> bool:
    is_keras = name.startswith("tf.keras.layers.")
    return name.rpartition(".")[2] in MASK_CONSUMERS if is_keras else name.endswith(_NORMS)


def _shares_cells(
    group: Group,
    calls: Sequence[Placed],
    fused: set[cst.BaseExpression],
    reusing: Sequence[tuple[Site, cst.CSTNode]],
    reused: Sequence[ScopedLayer],
) -> bool:
    """`fused` are the cells and runs that become bare Keras layers, which share as others do."""
    made = [(site, call) for site, call in calls if "Cell" in site.callee(call)]
    if {layer.given.call for layer in reused} & {call for _, call in made} - fused:
        return True
    kinds = (*RUNNERS, *UNSHARED, *cells.PLAIN)
    has_objects = any(site.callee(call) in kinds and call not in fused for site, call in calls)
    within = (site.flow.callees_within(site.module, block) for site, block in reusing)
    is_under_reuse = any("rnn" in name for found in within for _, _, name in found)
    others = [(site, call) for site, call in calls if site.callee(call) in UNSHARED]
    are_several = _first_of_several(group, made) or _first_of_several(group, others)
    return bool((has_objects or group.library_names & {*BASES}) and is_under_reuse and are_several)


def _reject_shared_own_cells(group: Group, calls: Sequence[Placed]) -> None:
    classes = group.models[0].graph.classes
    made = [(s, call) for s, call in calls if is_own_cell(classes.named_by(s.module, call.func))]
    runs = [(site, call) for site, call in calls if site.callee(call) in RUNNERS]
    if found := _first_of_several(group, made) or _first_of_several(group, runs):
        message = "cells of your own class may share variables by scope here"
        found[0].decline(found[1], codes.UNSUPPORTED_SHARING, message)


def _first_of_several(group: Group, calls: Sequence[Placed]) -> Placed | None:
    """A lone cell shared its variables only with itself, whatever the scopes said."""
    are_several = len(calls) > 1 or "tf.VariableScope" in group.library_names
    return next((call for call in calls if are_several or naming.may_run_twice(*call)), None)
