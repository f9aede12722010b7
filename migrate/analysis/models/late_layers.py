"""Layers that are made outside a ModelV1 hook: in its loss, or by an early ModelV2."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import libcst as cst

from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Reach, Unit

_RUN_LATER = {
    "modelv1": ("custom_loss", "loss"),
    "early_modelv2": ("forward", "forward_rnn", "value_function", "custom_loss"),
}
# Functions that found their variables by name.
_BY_NAME = re.compile(
    r"tf\.get_variable|rllib\.(linear|conv2d)|tf\.layers\.(dense|batch_norm|separable_|conv)\w*"
    r"|slim\.(fully_connected|linear|conv[12]d|conv2d_transpose|layer_norm|batch_norm)"
)
KERAS_WITH_WEIGHTS = re.compile(r"tf\.keras\.layers\.(Dense|Conv[123]D(Transpose)?)")
_NAMED_AT_RUN_TIME = ("tf.layers.", "slim.", "tf.variable_scope", "tf.keras.layers.")
_OBJECTS = re.compile(r"tf\.layers\.(Dense|Conv)\w*")


@dataclass
class LateLayers:
    # The calls that run on every pass, and find weights that the model keeps by name.
    kept: set[cst.Call] = field(default_factory=set)
    # The methods through which RLlib gets to them, for each model that has any.
    entries: dict[Model, list[Unit]] = field(default_factory=dict)
    # The layer objects of an early constructor, which were Keras layers in all but name.
    constructed: set[cst.Call] = field(default_factory=set)


def late_layers(models: Sequence[Model]) -> LateLayers:
    found = LateLayers()
    for model in models:
        entries = model.inherited(*_RUN_LATER[model.kind])
        is_early = model.kind == "early_modelv2"
        calls = dict(_calls(model, entries))
        made = {
            call
            for call, name in calls.items()
            if _BY_NAME.fullmatch(name) or (not is_early and KERAS_WITH_WEIGHTS.fullmatch(name))
        }
        if made:
            found.kept |= made | {c for c, name in calls.items() if name == "tf.variable_scope"}
            found.entries[model] = [entry for entry in entries if _makes_layers(model, entry)]
        elif is_early:
            found.constructed |= _constructed(model) - calls.keys()
    return found


def _makes_layers(model: Model, entry: Unit) -> bool:
    names = (name for _, name in _calls(model, [entry]))
    return any(_BY_NAME.fullmatch(name) or name.startswith(_NAMED_AT_RUN_TIME) for name in names)


def _constructed(model: Model) -> set[cst.Call]:
    calls = dict(_calls(model, model.inherited("__init__")))
    scopes = (call for call, name in calls.items() if name == "tf.variable_scope")
    keywords = {arg.keyword.value for call in calls for arg in call.args if arg.keyword}
    if "reuse" in keywords or any(len(scope.args) > 1 for scope in scopes):
        return set()
    return {call for call, name in calls.items() if _OBJECTS.fullmatch(name)}


def _calls(model: Model, roots: Sequence[Unit]) -> Iterator[tuple[cst.Call, str]]:
    names = model.graph.classes.names
    for unit in Reach(model.graph, model.cls, roots).units:
        if isinstance(unit.node, cst.FunctionDef):
            yield from ((call, names.callee(unit.module, call) or "") for call in unit.calls)
