"""Functions that would not do the same if a layer ran them again on every pass."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.changes import changes_in
from rnn_migrate.analysis.hooks.deferred import Rerun, lambda_hazard
from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import FUNCTIONS
from rnn_migrate.analysis.syntax import index_of, is_name, parameters, string_value, walk
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import bind, call_text
from rnn_migrate.rules.keras.layer_inputs import may_carry_a_mask
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site, as_operand
from rnn_migrate.rules.tf1.sampling import DRAWS

RULE = Rule(
    "deferred-code",
    (
        "A `Lambda` or an activation that reads what changes later, or has effects, "
        "is applied in place, since Keras would run it again on every pass."
    ),
    before="for gain in (2, 3):\n    x = tf.keras.layers.Lambda(lambda t: t * gain)(x)",
    after="for gain in (2, 3):\n    x = x * gain",
)

_LAMBDA, _ACTIVATION = "tf.keras.layers.Lambda", "tf.keras.layers.Activation"
_LAYERS = ("tf.keras.layers.", "tf.layers.", "tf.nn.rnn_cell.", "snt.")
_KEYWORDS = ("activation", "activation_fn", "recurrent_activation")
# Layers whose last step is their activation.
_END_ACTIVATED = ("dense", "conv", "fully_connected", "batch_norm", "layer_norm")


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    if not site.runs_at_construction:
        return
    for node in unit.nodes:
        if isinstance(node, cst.DictElement) and string_value(node.key) in _KEYWORDS:
            _plan_activation(site, None, node.value)
        elif isinstance(node, cst.Assign):
            if string_value(index_of(node.targets[0].target)) in _KEYWORDS:
                _plan_activation(site, None, node.value)
        elif isinstance(node, cst.Call) and site.callee(node) == _LAMBDA:
            if hazard := lambda_hazard(site.flow, site.module, node):
                _plan_layer(site, node, hazard)
        elif isinstance(node, cst.Arg) and node.keyword and "regularizer" in node.keyword.value:
            _check_regularizer(site, node.value)
        elif isinstance(node, cst.Arg) and site.external(node.value) in (_LAMBDA, _ACTIVATION):
            if site.given_to(node.value) != "builtins.isinstance":
                message = "this layer is made by other code, so its function cannot be told"
                site.decline(node.value, codes.RUNS_AGAIN, message)
        elif isinstance(node, cst.Call):
            _check_own_layer(site, node)
            for function in _activations(site, node):
                _plan_activation(site, node, function)


def _check_regularizer(site: Site, function: cst.BaseExpression) -> None:
    if any("regularization_loss" in name.lower() for name in site.group.library_names):
        if hazard := next(Rerun(site.flow).of_callable(site.module, function), None):
            site.decline(function, codes.RUNS_AGAIN, f"this regularizer {hazard}")


def _activations(site: Site, call: cst.Call) -> Iterator[cst.BaseExpression]:
    name = site.callee(call)
    if site.flow.functions(site.module, call.func):
        return  # It is examined where a layer gets it.
    last = name.rpartition(".")[2] if library_of(name) in TENSOR_LIBRARIES else ""
    placed = [arg.value for arg in call.args if not arg.keyword and not arg.star]
    if name in ("tf.layers.dense", "slim.fully_connected"):
        yield from placed[2:3]
    elif name == _ACTIVATION:
        yield from placed[:1]
    elif last == "Dense":
        yield from placed[1:2]
    elif last.endswith(("Cell", "LSTM", "GRU", "SimpleRNN", "LSTM2D")):
        yield from (value for value in placed if _is_function(site, value))
    elif "conv" in last.lower():  # The place differs, but no other function comes before it.
        yield from [value for value in placed[2:] if _is_function(site, value)][:1]
    yield from (arg.value for arg in call.args if is_name(arg.keyword, *_KEYWORDS))


def _is_function(site: Site, value: cst.CSTNode) -> bool:
    flow, module = site.flow, site.module
    is_named = any(flow.functions(*at) for at in flow.candidates(module, value))
    return is_named or any(Rerun(flow).of_callable(module, value))


def _plan_activation(site: Site, call: cst.Call | None, function: cst.BaseExpression) -> None:
    hazard = next(Rerun(site.flow, tuple(DRAWS)).of_callable(site.module, function), None)
    if not hazard:
        return
    if call and site.callee(call) == _ACTIVATION:
        return _plan_layer(site, call, hazard)
    kind = site.callee(call).rpartition(".")[2]
    applied = call if kind[:1].islower() else call and _application(site, call)
    is_last = any(part in kind.lower() for part in _END_ACTIVATED) and "LSTM" not in kind
    if not applied or not is_last or may_carry_a_mask(site, applied):
        site.decline(function, codes.RUNS_AGAIN, f"this activation {hazard}")
    taken: list[str] = []

    def take_out() -> str:
        taken.append(_as_function(site, function))
        return "None"

    def activate() -> str:
        inner = site.code(applied)
        return call_text(taken[0], inner)

    site.replace(function, take_out)
    site.replace(applied, activate)


def _as_function(site: Site, value: cst.BaseExpression) -> str:
    if site.flow.functions(site.module, value) or site.callee(value):
        return site.operand(value)
    return call_text(site.tf("keras.activations.get"), site.code(value))  # It may be None, or text.


def _plan_layer(site: Site, layer: cst.Call, hazard: str) -> None:
    """The bare function takes the layer's place."""
    given = bind(site, layer, "function output_shape mask arguments")
    function = given.node("function") or given.node("activation") or layer
    found = [node for _, node in site.flow.functions(site.module, function)]
    own = (p.name for node in found if isinstance(node, FUNCTIONS) for p in parameters(node))
    takes_more = "mask" in given or any(is_name(name, "mask", "training") for name in own)
    applied = _application(site, layer)
    if takes_more or not (applied or _is_only_called(site, layer)):
        site.decline(function, codes.RUNS_AGAIN, f"this layer's function {hazard}")
    if site.callee(layer) == _ACTIVATION and may_carry_a_mask(site, applied or layer):
        site.decline(function, codes.RUNS_AGAIN, f"this activation {hazard}")
    if arguments := given.node("arguments"):
        site.replace(layer, functools.partial(_with_arguments, site, function, arguments))
    elif applied and isinstance(function, cst.Lambda) and _substitutes(site, function, applied):
        site.replace(applied, lambda: site.code(function.body))
    elif site.callee(layer) == _ACTIVATION:
        site.replace(layer, lambda: _as_function(site, function))
    else:
        site.replace(layer, lambda: site.code(function))


def _with_arguments(site: Site, function: cst.CSTNode, arguments: cst.CSTNode) -> str:
    partial = f"{site.imported('functools')}.partial"
    return call_text(partial, site.code(function), f"**{as_operand(site.code(arguments))}")


def _substitutes(site: Site, function: cst.Lambda, applied: cst.Call) -> bool:
    """Plans `x * 2` for `(lambda t: t * 2)(x)`, where that is all there is to it."""
    own, given = site.module.bindings[function], applied.args[0].value
    has_scopes = any(isinstance(node, cst.Lambda | cst.CompFor) for node in walk(function.body))
    if len(own) != 1 or len(parameters(function)) != 1 or has_scopes:
        return False
    if not isinstance(given, cst.Name):
        return False
    for use in site.module.uses(own[parameters(function)[0].name.value][0]):
        site.replace(use, lambda: site.code(given))
    return True


def _application(site: Site, layer: cst.Call) -> cst.Call | None:
    """The call `Layer(...)(x)`."""
    above = site.module.parent[layer]
    is_applied = isinstance(above, cst.Call) and above.func is layer and len(above.args) == 1
    return above if is_applied and isinstance(above, cst.Call) else None


def _is_only_called(site: Site, layer: cst.Call) -> bool:
    """Whether no other Keras object is given the layer."""
    for unit in site.reached:
        for call in unit.calls:
            is_keras = (site.names.callee(unit.module, call) or "").startswith("tf.keras.")
            if is_keras or (
                isinstance(call.func, cst.Attribute) and is_name(call.func.attr, "add")
            ):
                given = (site.flow.candidates(unit.module, arg.value) for arg in call.args)
                if any((site.module, layer) in values for values in given):
                    return False
    return not any(site.members_read(layer))


@RULE.on_node(cst.Attribute)
def check_setting(site: Site, node: cst.Attribute) -> None:
    """A graph had taken what it needed from a layer when that was applied."""
    if site.module.is_target(node) and site.runs_at_construction:
        is_layer = any(name.startswith(_LAYERS) for name in site.makers(node.value))
        if is_layer and node.attr.value not in ("trainable", "_name"):
            site.decline(node, codes.RUNS_AGAIN, "a layer's setting is changed after it is made")


@RULE.on_node(cst.Call)
def check_loss_closure(site: Site, call: cst.Call) -> None:
    """Only attributes that hold tensors are set anew by each forward pass."""
    if (
        not own_attribute(site.module, call.func)
        or not site.in_modelv1
        or site.runs_at_construction
    ):
        return
    for module, value in site.flow.sources(site.module, call.func):
        for at, function in site.flow.functions(module, value):
            if function_of(at, function) and site.flow.is_symbolic(at, function):
                site.decline(call, codes.UNTRACKED, "this function holds on to the hook's tensors")


def _check_own_layer(site: Site, call: cst.Call) -> None:
    cls = site.flow.classes.named_by(site.module, call.func)
    if not cls or not any(base.startswith("tf.keras.") for base in cls.library_bases):
        return
    if hazard := next(Rerun(site.flow).of_instance(site.module, call, "call"), None):
        site.decline(call, codes.RUNS_AGAIN, f"`{cls.name}.call` {hazard}")
    for value in (arg.value for arg in call.args):
        if hazard := next(Rerun(site.flow).of_callable(site.module, value), None):
            site.decline(value, codes.RUNS_AGAIN, f"the function given to `{cls.name}` {hazard}")
        flow, at = site.flow, (site.module, value)
        is_tied = flow.is_symbolic(*at) and not flow.needs_the_inputs(*at)
        if not flow.functions(*at) and (is_tied or is_always_symbolic(flow, *at)):
            site.decline(value, codes.RUNS_AGAIN, f"`{cls.name}` is made with a tensor")
        if changes_in(site.flow).may_change_after(site.module, value):
            site.decline(value, codes.RUNS_AGAIN, f"what `{cls.name}` is made with changes later")
