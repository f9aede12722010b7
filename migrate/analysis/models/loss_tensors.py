"""The attributes that carry tensors from a hook to the loss."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.changes import changes_in
from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic
from rnn_migrate.analysis.hooks.flow import Flow, Located
from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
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
    found = {}
    for unit, node, name in model.attributes(model.loss):
        is_kept = name in _SET_BY_RLLIB or any(_stored(model, flow, name))
        if is_kept and flow.is_symbolic(unit.module, node):
            found[name] = name in (*_SET_BY_RLLIB, *_STATE) or _is_sure(model, flow, name)
        elif any(changes_in(flow).may_change_after(*at) for at in _stored(model, flow, name)):
            found[name] = False  # It may have been filled under another name.
    if any("getattr" in unit.words for unit in model.loss.units):
        for name in sorted(model.loss.strings - found.keys()):
            if any(flow.is_symbolic(*at) for at in _stored(model, flow, name)):
                found[name] = False
    return found


def _stored(model: Model, flow: Flow, name: str) -> Iterator[Located]:
    for module, value in flow.assigned_to(name, [model]):
        if any(unit.module.contains(unit.node, value) for unit in model.build.units):
            yield module, value


def _is_sure(model: Model, flow: Flow, name: str) -> bool:
    targets = ((u.module, n) for u, n, own in model.attributes(model.build) if own == name)
    if not any(at.is_target(node) and _always_runs(flow, at, node) for at, node in targets):
        return False
    return not any(flow.may_be(_is_plain, *at) for at in _stored(model, flow, name))


def _is_plain(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Whether it may be something else than a tensor, or a container whose items are followed."""
    if isinstance(node, cst.List | cst.Tuple | cst.Dict | cst.ListComp | cst.DictComp):
        return False
    if isinstance(node, cst.Call) and not flow.functions(module, node.func):
        is_layer = flow.holds_layers(module, node.func)
        library = library_of(flow.names.callee(module, node) or "")
        if not is_layer and library not in (*TENSOR_LIBRARIES, "rllib"):
            return True
    return not is_always_symbolic(flow, module, node)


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
