"""Old RLlib gave every observation as float32. Today an integer Box keeps its own type.

A ModelV1 hook is not affected, since its Keras input converts. Code that reads the batch itself is.
"""

from __future__ import annotations

from functools import partial

import libcst as cst

from rnn_migrate.analysis.hooks import texts
from rnn_migrate.analysis.hooks.flow import key_of
from rnn_migrate.analysis.models.observations import has_nested_space
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import dotted, index_of, parameters, string_value, walk
from rnn_migrate.rules.arguments import call_text
from rnn_migrate.rules.rllib.helpers import RULE
from rnn_migrate.rules.site import Site

_COLUMNS = ("obs", "obs_flat", "new_obs")
_COLUMN_CONSTANTS = ("CUR_OBS", "OBS", "NEXT_OBS")
_PLACE_OF_BATCH = {"forward": 1, "custom_loss": 2}
_CASTS = ("tf.cast", "tf.to_float", "tf.shape")


@RULE.on_unit
def cast_observations(site: Site, unit: Unit) -> None:
    spaces = [scenario.observation for model in site.models for scenario in model.scenarios]
    is_known = all(model.scenarios for model in site.models) and all(spaces)
    if is_known and not any(s and s.kind == "Box" and "int" in s.dtype for s in spaces):
        return
    if all(model.kind != "modelv1" and has_nested_space(model) for model in site.models):
        return
    reads = [node for node in unit.nodes if _reads_observation(site, node)]
    for node in (*reads, *_reads_of_sequences(site, unit)):
        if not _converts_itself(site, node):
            site.replace(node, partial(_cast, site, node))


def _reads_observation(site: Site, node: cst.CSTNode) -> bool:
    batch, key = key_of(node) or (None, None)
    constant = (dotted(key) or "").rpartition(".")[2]
    if not batch or not (string_value(key) in _COLUMNS or constant in _COLUMN_CONSTANTS):
        return False
    for module, value in site.flow.candidates(site.module, batch):
        if isinstance(value, cst.Param):
            function = module.scope_of(value)
            if isinstance(function, cst.FunctionDef):
                place = _PLACE_OF_BATCH.get(function.name.value, 0)
                is_hook = function.name.value != "forward" or not site.in_modelv1
                if place and is_hook and parameters(function)[place : place + 1] == [value]:
                    return not site.module.is_target(node)
    return False


def _reads_of_sequences(site: Site, unit: Unit) -> list[cst.CSTNode]:
    """Of what RLlib's `forward` hands to `forward_rnn`, until the name gets a new value."""
    function = unit.node
    if not isinstance(function, cst.FunctionDef) or function.name.value != "forward_rnn":
        return []
    if site.in_modelv1 or any(model.cls.owner_of("forward") for model in site.models):
        return []
    reads: list[cst.CSTNode] = []
    for name in (parameter.name.value for parameter in parameters(function)[1:2]):
        for line in function.body.body:
            named = [n for n in walk(line) if isinstance(n, cst.Name) and n.value == name]
            reads += [node for node in named if node in site.module.reads[name]]
            is_plain = isinstance(line, cst.SimpleStatementLine)
            if is_plain and any(map(site.module.is_target, named)):
                break
    return reads


def _converts_itself(site: Site, node: cst.CSTNode) -> bool:
    """A cast and a Keras model do, and the parts of a Dict or Tuple are float32 today too."""
    above = site.module.parent[node]
    if isinstance(above, cst.Attribute):
        return True  # its shape, or a Dict's items
    if (index := index_of(above)) and texts.patterns(site.flow, site.module, index):
        return True  # Any other index may be one into a Box.
    while isinstance(above, cst.Element | cst.List) or _joins_lists(above):
        above = site.module.parent[above]
    call = site.module.parent[above]
    if not isinstance(above, cst.Arg) or not isinstance(call, cst.Call):
        return False
    callees = (site.names.callee(*at) for at in site.flow.candidates(site.module, call.func))
    return site.callee(call) in _CASTS or "tf.keras.Model" in callees


def _joins_lists(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BinaryOperation) and isinstance(node.left, cst.List)


def _cast(site: Site, node: cst.CSTNode) -> str:
    code = site.module.code(site.convert_children(node))
    is_tensor = isinstance(node, cst.Name) or "obs_flat" in Unit(site.module, node).strings
    above = site.module.parent[node]
    if isinstance(above, cst.Arg) and isinstance(call := site.module.parent[above], cst.Call):
        is_tensor |= site.callee(call) == "rllib.add_time_dimension"
        is_tensor |= site.makers(call.func) == ["tf.keras.Sequential"]
    if is_tensor or isinstance(above, cst.BinaryOperation):
        return call_text(site.tf("cast"), code, site.tf("float32"))
    return call_text(site.helper("as_floats"), code)
