"""The attributes that carry tensors from a hook to the loss."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.module import FUNCTIONS, Module

_SET_BY_RLLIB = ("outputs", "last_layer", "seq_lens", "input_dict")
_STATE = ("state_in", "state_out")
_CHOICES = (cst.If, cst.IfExp, cst.For, cst.While, cst.Try, cst.BooleanOperation)


def loss_tensors(model: Model, flow: Flow) -> dict[str, bool]:
    """Each with whether it is always there, and then holds nothing but tensors."""
    if not model.loss.units:
        return {}
    written = [at for at in model.attributes(model.build) if at[0].module.is_target(at[1])]
    stores = {name: [(u.module, n) for u, n, m in written if m == name] for _, _, name in written}
    found = {}
    for unit, node, name in model.attributes(model.loss):
        if name in (*stores, *_SET_BY_RLLIB) and flow.is_symbolic(unit.module, node):
            found[name] = name in (*_SET_BY_RLLIB, *_STATE) or (
                any(_always_runs(flow, *at) for at in stores[name])
                and not _is_mixed(model, flow, name)
            )
    named = (name for name in sorted(model.loss.strings & stores.keys()) if name not in found)
    by_getattr = "getattr" in {word for unit in model.loss.units for word in unit.words}
    return found | {n: False for n in named if by_getattr and flow.is_symbolic(*stores[n][0])}


def _always_runs(flow: Flow, module: Module, node: cst.CSTNode, depth: int = 8) -> bool:
    function = next(n for n in module.ancestors(node) if isinstance(n, (*FUNCTIONS, *_CHOICES)))
    if not isinstance(function, cst.FunctionDef):
        return False
    lines = function.body.body
    own = next(index for index, line in enumerate(lines) if module.contains(line, node))
    if any("return" in module.code(line) for line in lines[:own] if isinstance(line, _CHOICES)):
        return False
    if function.name.value in (*HOOKS, "__init__"):
        return True
    return depth > 0 and any(_always_runs(flow, *at, depth - 1) for at in flow.references[function])


def _is_mixed(model: Model, flow: Flow, name: str) -> bool:
    built = [
        at
        for at in flow.assigned_to(name, [model])
        if any(unit.module.contains(unit.node, at[1]) for unit in model.build.units)
    ]
    parts = ((at, part) for at, value in built for part in _items(value))
    return len({flow.is_symbolic(*part) for part in parts}) > 1


def _items(value: cst.CSTNode) -> list[cst.CSTNode]:
    if isinstance(value, cst.IfExp):
        return [*_items(value.body), *_items(value.orelse)]
    if isinstance(value, cst.List | cst.Tuple | cst.Dict):
        return [part for item in value.elements for part in _items(item.value)]
    return [value]
