"""What users must be told about a class that was migrated."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.models.settling import may_observe_multi_discrete
from rnn_migrate.diagnostics import Code
from rnn_migrate.knowledge.releases import USUAL_WRAPPING_RELEASE, ignores_use_lstm_for_modelv2
from rnn_migrate.rewrite.classes import early_classes, family
from rnn_migrate.rewrite.classes.recurrent import Recurrent
from rnn_migrate.rewrite.classes.wiring import Wiring
from rnn_migrate.rewrite.engine.converter import Note, Vocabulary
from rnn_migrate.rules import codes
from rnn_migrate.rules.site import Group

_BY_NAME = re.compile(
    r"(?m)^[^#\n]*(\bin (v|var|variable)\.name\b|\b(v|var|variable)\.name\.startswith)"
)
Advice = Iterator[tuple[cst.CSTNode | Unit, Code, str]]


def about(
    model: Model, group: Group, words: Vocabulary, lstm_class: str | None, wiring: Wiring | None
) -> Iterator[Note]:
    here = model.graph.unit(model.cls.module, model.cls.node)
    found = _about_early_class(model)
    if wiring:
        found = (
            item
            for part in (
                _value(model),
                _state(wiring),
                _lstm(model, lstm_class),
                _observation(model),
                _variable_names(model),
                _members(model, group, words),
            )
            for item in part
        )
    for at, code, message in found:
        yield (at, at.node, code, message) if isinstance(at, Unit) else (here, at, code, message)
    for hook in model.inherited("custom_loss") or (model.inherited("loss") if wiring else []):
        yield hook, hook.node, codes.CUSTOM_LOSS, 'this loss is ignored under framework="tf2"'


def _value(model: Model) -> Advice:
    origin = model.origin
    for override in model.inherited("value_function"):
        if not model.ports_value_function:
            message = (
                f"from 0.7.3 on, Ray used its own head instead ({origin.evidence} "
                "puts this class there); the override was removed"
            )
            yield override, codes.VALUE_FUNCTION_UNUSED, message
        elif origin.version is None and not model.port_value_function:
            message = "this override was ported, though only Ray up to 0.7.2 called it"
            yield override, codes.VERSION_ASSUMED, message


def _state(wiring: Wiring) -> Advice:
    model = wiring.model
    if not isinstance(wiring, Recurrent) or wiring.has_zero_state:
        return
    for module, value in wiring.group.flow.assigned_to("state_init", [model]):
        words = model.graph.unit(module, value).words
        if words.isdisjoint(("zeros", "zeros_like")) or not words.isdisjoint(("ones", "ones_like")):
            at = model.graph.unit(module, value)
            if model.origin.wraps_models:
                yield (
                    at,
                    codes.INITIAL_STATE,
                    "the initial state is zeros, as it was when the class ran",
                )
            elif model.origin.version is None:
                yield (
                    at,
                    codes.VERSION_ASSUMED,
                    "`state_init` is kept, though Ray 0.7.3 and later used zeros",
                )


def _lstm(model: Model, lstm_class: str | None) -> Advice:
    if model.is_left_over and not model.recurrent:
        message = (
            "no config names this class, so it gets no LSTM: for that, migrate it with a scenario"
        )
        yield model.cls.node, codes.BEHAVIOUR, message
    if lstm_class:
        name = model.registered_as[0] if model.registered_as else model.cls.name
        message = (
            f"to run as under the old `use_lstm`, set use_lstm=False and custom_model="
            f'"{name}{model.lstm_suffix}", with {lstm_class} registered under that name'
        )
        if model.has_lstm_built_in:
            message = "the LSTM of the old `use_lstm` is now part of the class: set use_lstm=False"
        yield model.cls.node, codes.LSTM_CLASS, message
        if model.origin.version is None and model.built_twice:
            message = (
                f"the separate value network of {lstm_class} "
                "reads the observation, as up to Ray 0.7.2"
            )
            yield model.cls.node, codes.VERSION_ASSUMED, message


def _observation(model: Model) -> Advice:
    known = model.options
    if not (known.observations or known.has_multi_discrete or known.refuses_multi_discrete):
        message = (
            "it is written for observations without MultiDiscrete, like those of the project's "
            "own environments; for another, migrate it with a scenario"
        )
        yield model.cls.node, codes.BEHAVIOUR, message


def _variable_names(model: Model) -> Advice:
    workspace = model.graph.classes.names.workspace
    for path in workspace.mentioning("var.name", "v.name", "variable.name"):
        if _BY_NAME.search(workspace.text(path)):
            message = f"{path.name} picks variables by name, and this model's names have changed"
            yield model.cls.node, codes.BEHAVIOUR, message
            return


def _members(model: Model, group: Group, words: Vocabulary) -> Advice:
    cls = model.cls
    for name in sorted(family.clashing_members([model])):
        yield cls.node, codes.RENAMED, f"`{name}` is now `{words.members[name]}`"
    for unit, node in () if model.scenarios else family.reads_of_flat_shape(model):
        message = "if the observation holds a MultiDiscrete space, this shape is wider than it was"
        yield model.graph.unit(unit.module, node), codes.BEHAVIOUR, message
    for method in family.unreached_methods(cls, group.models):
        if method.name.value != "value_function" and family.uses_tensorflow(
            model, model.graph.unit(cls.module, method)
        ):
            yield method, codes.DORMANT_CODE, f"no hook reaches `{method.name.value}`"


def _about_early_class(model: Model) -> Advice:
    if name := early_classes.global_layers(model):
        message = f'policies can share the layers in `{name}` only under framework="tf2"'
        yield model.cls.node, codes.POLICY_SHARING, message
    if not model.scenarios:
        workspace = model.graph.classes.names.workspace
        version = model.origin.version or USUAL_WRAPPING_RELEASE
        if model.project_config.get("use_lstm") and ignores_use_lstm_for_modelv2(version):
            message = "Ray before 1.2 ignored `use_lstm` for a ModelV2; today's adds an LSTM"
            yield model.cls.node, codes.BEHAVIOUR, message
        if may_observe_multi_discrete(workspace):
            message = "if its observation holds a MultiDiscrete space, today's RLlib one-hots that"
            yield model.cls.node, codes.BEHAVIOUR, message
        for parameter in early_classes.own_options(model):
            quoted = (quote + parameter.name.value + quote for quote in "'\"")
            is_named = workspace.mentioning(*quoted) or not model.project_config.get("custom_model")
            if parameter in model.cls.module.parent and is_named:
                message = (
                    f"a custom option called {parameter.name.value!r} would now set this parameter"
                )
                yield parameter, codes.BEHAVIOUR, message
