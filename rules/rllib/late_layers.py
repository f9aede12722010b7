"""Layers in a loss, or in an early ModelV2's `forward`, whose variables were found by name."""

from __future__ import annotations

import functools
import re

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.late_layers import KERAS_WITH_WEIGHTS
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import children, is_name, string_value
from rnn_migrate.knowledge.losses import trains_only_the_model
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import call_text
from rnn_migrate.rules.keras.layers import with_keywords
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Declined, Site
from rnn_migrate.rules.tf1.side_effects import PYTHON_CALLS

RULE = Rule(
    "late-layers",
    "Layers in `custom_loss`, or in an early ModelV2's `forward`, keep their weights on the model.",
    before="""\
def custom_loss(self, policy_loss, loss_inputs):
    return policy_loss + tf.norm(tf.layers.dense(self.last_layer, 1))""",
    after="""\
@keeping_weights
def _add_custom_loss(self, policy_loss, loss_inputs):""",
)

_COLLECTIONS = ("tf.get_collection", "tf.trainable_variables")
_OTHER_WEIGHTS = re.compile(r"tf\.keras\.layers\.(\w*(Conv|Norm|RNN|LSTM|GRU)\w*|Embedding|PReLU)")
_NOT_WITH_IT = (*PYTHON_CALLS, "tf.VariableScope")


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    late = site.group.late
    in_loss = site.in_modelv1 and any(unit in model.loss.units for model in site.models)
    for call in unit.calls if in_loss and not site.helper_class else ():
        _plan_loss_layer(site, call)
    owners = [model for model, entries in late.entries.items() if unit in entries]
    for model in owners:
        _check(site, model)
    if owners:
        site.replace(unit.node, functools.partial(_decorated, site))


def _plan_loss_layer(site: Site, call: cst.Call) -> None:
    name, is_kept = site.callee(call), call in site.group.late.kept
    if is_kept and KERAS_WITH_WEIGHTS.fullmatch(name):
        site.replace(call, functools.partial(_keras_layer, site, call))
    elif _OTHER_WEIGHTS.fullmatch(name) or KERAS_WITH_WEIGHTS.fullmatch(name):
        site.decline(call, codes.UNTRACKED, "the model would not hold this layer of the loss")
    if is_kept and any(is_name(arg.keyword, "reuse") for arg in call.args):
        if not all(model.origin.wraps_models for model in site.models):
            site.decline(call, codes.UNSUPPORTED_SHARING, "the loss may reuse the hook's variables")
    if (
        is_kept
        and name != "tf.variable_scope"
        and any(site.unit in m.build.units for m in site.models)
    ):
        applied = site.module.parent[call] if KERAS_WITH_WEIGHTS.fullmatch(name) else call
        if name != "tf.get_variable" and not is_always_symbolic(site.flow, site.module, applied):
            site.decline(call, codes.UNTRACKED, "this layer may not hang on the model's inputs")


def _keras_layer(site: Site, call: cst.Call) -> str:
    converted = cst.ensure_type(site.convert_children(call), cst.Call)
    name = call_text(site.helper("scoped"), default='"keras_layer"')
    return call_text(site.helper("shared"), with_keywords(site, converted, {"name": name}))


def _decorated(site: Site) -> cst.CSTNode:
    method = cst.ensure_type(site.convert(site.unit.node), cst.FunctionDef)
    decorator = cst.Decorator(cst.Name(site.helper("keeping_weights")))
    return method.with_changes(decorators=[*method.decorators, decorator])


def _check(site: Site, model: Model) -> None:
    method = site.unit.node
    if other := site.group.library_names.intersection(_NOT_WITH_IT):
        site.decline(method, codes.UNTRACKED, f"it makes layers, in a model with `{min(other)}`")
    if model.kind == "modelv1":
        if trains_only_the_model(model.origin.version):
            message = (
                "its Ray's PPO, A3C and IMPALA never trained the layers of this loss; today's do"
            )
            site.note(method, codes.BEHAVIOUR, message)
        return
    scopes = _outer_scopes(site, site.module, method, {method})
    registered = (
        (unit.module, call.args[0].value)
        for unit in model.units
        for call in unit.calls
        if own_attribute(unit.module, call.func) == "register_variables"
    )
    filters = [_filter(site, *at) for at in registered if site.names.callee(*at) in _COLLECTIONS]
    is_nested = any(other.parts for other in site.group.models)
    for scope in scopes:
        if is_nested or not any(re.match(f, f"default_policy/{scope}/kernel") for f in filters):
            message = f"the variables of {scope!r} may not have been registered, and so not trained"
            site.decline(method, codes.UNTRACKED, message)


def _outer_scopes(
    site: Site, module: Module, code: cst.CSTNode, seen: set[cst.CSTNode]
) -> set[str]:
    """The first part of each variable's name. A layer without any was new on every pass."""
    calls = [item.item for item in code.items] if isinstance(code, cst.With) else [code]
    for call in (
        call for call in calls if isinstance(call, cst.Call) and call in site.group.late.kept
    ):
        named = (arg.value for arg in call.args if is_name(arg.keyword, "name", "scope"))
        is_scope = site.names.callee(module, call) == "tf.variable_scope"
        name = call.args[0].value if is_scope else next(named, None)
        if name is None or is_name(name, "None"):
            message = "this has no name, so it made new variables on every pass"
            raise Declined(module, call, codes.UNTRACKED, message)
        if is_scope:
            return {f"{string_value(name) or 'scope'}/layer"}
        return {string_value(name) or "layer"}.union(
            *(_outer_scopes(site, module, arg, seen) for arg in call.args)
        )
    inner = [(module, child) for child in children(code)]
    if isinstance(code, cst.Call):
        inner += [at for at in site.flow.functions(module, code.func) if at[1] not in seen]
        seen.update(function for _, function in inner)
    return set().union(*(_outer_scopes(site, *at, seen) for at in inner))


def _filter(site: Site, module: Module, collected: cst.CSTNode) -> str:
    """The pattern that a name had to match to be in the collection."""
    call = cst.ensure_type(collected, cst.Call)
    given = call.args[1:] if site.names.callee(module, call) == "tf.get_collection" else call.args
    if not given or is_name(getattr(given[0].value, "attr", None), "name"):
        return ""  # none, or the name of the scope around
    return string_value(given[0].value) or "$"


def registers_kept_weights(site: Site, listed: cst.BaseExpression) -> bool:
    return bool(site.group.late.entries) and site.callee(listed) in _COLLECTIONS
