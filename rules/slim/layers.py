"""slim and `tf.contrib.layers`: as Keras layers, with slim's own defaults and normalizers."""

from __future__ import annotations

import json

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import settled
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import NOT_LITERAL, is_name, literal, string_value
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import (
    Arguments,
    bind,
    call_text,
    presets,
    spelled_out,
)
from rnn_migrate.rules.keras.layer_inputs import take_inputs, without_mask
from rnn_migrate.rules.naming import freezing, legacy_name, sharing
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site, as_operand
from rnn_migrate.rules.slim.arg_scopes import scope_arguments
from rnn_migrate.rules.slim.functions import IN_PLACE, called_function
from rnn_migrate.rules.slim.signatures import FUNCTIONS, SPELLINGS, slim_function
from rnn_migrate.rules.tf1 import tf_layers

RULE = Rule(
    "slim",
    "slim and `tf.contrib.layers` become Keras layers, with slim's defaults written out.",
    before="x = slim.conv2d(x, 16, [3, 3])",
    after='x = tf.keras.layers.Conv2D(16, [3, 3], padding="same", activation=tf.nn.relu)(x)',
)

_RENAMED = {
    "scope": "name", "stride": "strides", "rate": "dilation_rate", "decay": "momentum",
    "is_training": "training", "weights_initializer": "kernel_initializer",
    "weights_regularizer": "kernel_regularizer", "biases_initializer": "bias_initializer",
    "biases_regularizer": "bias_regularizer", "activation_fn": "activation",
}  # fmt: skip


@RULE.on_call(*SPELLINGS)
def convert_layer(site: Site, call: cst.Call) -> str:
    function = slim_function(site, call.func) or ""
    if site.needs.slim_functions and function not in IN_PLACE:
        return called_function(site, call)
    return slim_layer(function, bind(site, call, FUNCTIONS[function][0]))


@RULE.on_call("slim.linear", "slim.relu")
def convert_fixed_activation(site: Site, call: cst.Call) -> str:
    if site.needs.slim_functions:
        return called_function(site, call)
    given = bind(site, call, "inputs num_outputs")
    _default(
        given, activation_fn="None" if site.callee(call) == "slim.linear" else site.tf("nn.relu")
    )
    return slim_layer("fully_connected", given)


@RULE.on_unit
def plan_updates(site: Site, unit: Unit) -> None:
    """A batch norm now runs its own updates, as old RLlib ran only those in `UPDATE_OPS`."""
    for node in unit.nodes:
        is_keyword = isinstance(node, cst.Arg) and is_name(node.keyword, "updates_collections")
        is_item = (
            isinstance(node, cst.DictElement) and string_value(node.key) == "updates_collections"
        )
        if isinstance(node, (cst.Arg, cst.DictElement)) and (is_keyword or is_item):
            module, value = settled(site.flow, site.module, node.value)
            is_run = site.names.external(module, value) == "tf.GraphKeys.UPDATE_OPS"
            if not is_run and not is_name(value, "None"):
                site.decline(node, codes.UNKNOWN_ARGUMENT, "RLlib may never have run these updates")
            site.replace(node.value, lambda: "None")


@RULE.on_call("slim.softmax")
def convert_softmax(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "logits scope")
    given.drop("scope")
    code = call_text(site.tf("nn.softmax"), given.need("logits"))
    given.finish()
    return code


@RULE.on_call("slim.one_hot_encoding")
def convert_one_hot(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "labels num_classes on_value off_value outputs_collections scope")
    given.drop("outputs_collections", "scope")
    arguments = given.need("labels"), given.need("num_classes")
    code = call_text(site.tf("one_hot"), *arguments, **given.keywords("on_value", "off_value"))
    given.finish()
    return code


def slim_layer(function: str, given: Arguments, within: str = "") -> str:
    site = given.site
    given.values = {**scope_arguments(site, given.call, function), **given.values}
    given.drop("variables_collections", "outputs_collections")
    given.only("data_format", None, "NHWC", "NWC", "NDHWC")
    counterpart, default_scope = FUNCTIONS[function][1], within + FUNCTIONS[function][2]
    if function == "embed_sequence":
        return _embedding(given, default_scope)
    if function in ("layer_norm", "instance_norm"):
        return _sample_norm(given, function, default_scope)
    if "num_outputs" in given:
        return _weighted(given, counterpart, default_scope)
    activation = given.optional("activation_fn")
    if function == "batch_norm":
        given.drop("updates_collections")
        given.only("zero_debias_moving_mean", False)
        _default(given, decay="0.999", scale="False", is_training="True")
    elif function == "dropout":
        given.values["rate"] = one_minus(given.take("keep_prob") or "0.5")
        _default(given, is_training="True")
    elif function != "flatten":
        _default(given, stride="2")
    _rename(given, kernel_size="pool_size", rate="rate")
    return _activated(site, activation, tf_layers.applied(given, counterpart, default_scope))


def _weighted(given: Arguments, counterpart: str, default_scope: str) -> str:
    site = given.site
    if counterpart != "dense":
        _default(given, padding='"same"')
    _default(given, activation_fn=site.tf("nn.relu"))
    normalizer = take_normalizer(given)
    bias = given.node("biases_initializer")
    if normalizer or given.literal("biases_initializer", "absent") is None:
        given.drop("biases_initializer", "biases_regularizer")
        given.values["use_bias"] = "False"
    elif bias and not site.callee(bias) and not site.external(bias):
        given.values["use_bias"] = f"{site.operand(bias)} is not None"
    activation = given.optional("activation_fn") if normalizer else None
    _rename(given, num_outputs="units" if counterpart == "dense" else "filters")
    if counterpart == "separable_conv2d":
        counterpart = _separate_kernels(given)
    scope = given.values.get("name")
    if normalizer and scope and (site.needs.shared or site.group.resolution.is_shared(given.call)):
        # The normalizer's variables lived inside the layer's scope.
        text = site.code(scope) if isinstance(scope, cst.CSTNode) else scope
        inner = f'{as_operand(text)} + "/norm"'
        if isinstance(literal(text), str):
            inner = json.dumps(f"{literal(text)}/norm")
        normalizer[1].values["scope"] = inner if text != "None" else text
    output = tf_layers.applied(given, counterpart, default_scope)
    if normalizer:
        normalizer[1].values["inputs"] = output
        output = slim_layer(*normalizer, within=f"{default_scope}_")
    return _activated(site, activation, output)


def _separate_kernels(given: Arguments) -> str:
    """Hands the kernel's settings to both halves. Without a width there is only the first."""
    is_whole = given.literal("filters") is not None
    for role in ("initializer", "regularizer"):
        if value := given.values.pop(f"kernel_{role}", None):
            for half in ("depthwise", "pointwise") if is_whole else ("depthwise",):
                given.values.setdefault(f"{half}_{role}", value)
    return "separable_conv2d" if is_whole else "depthwise_conv2d"


def take_normalizer(given: Arguments) -> tuple[str, Arguments] | None:
    """None also for one that is not slim's own, or whose arguments are not spelled out."""
    site, reference, node = given.site, given.node("normalizer_fn"), given.node("normalizer_params")
    function = slim_function(site, reference)
    values = spelled_out(site, node) if node and given.literal("normalizer_params") else {}
    given.drop("normalizer_fn", "normalizer_params")
    if not reference or function not in ("batch_norm", "layer_norm") or values is None:
        return None
    return function, Arguments(site, given.call, presets(site, reference) | values)


def _sample_norm(given: Arguments, function: str, default_scope: str) -> str:
    """Layer norm is a group norm with one group, and instance norm has one for each channel."""
    site = given.site
    groups: str | None = "-1"
    first_axis = None
    _default(given, epsilon="1e-6" if function == "instance_norm" else "1e-12")
    if function == "layer_norm":
        given.only("begin_params_axis", -1)
        axis = given.certain("begin_norm_axis", 1)
        groups = None if axis == -1 else "1"
        first_axis = None if axis in (1, -1) else given.take("begin_norm_axis")
        given.drop("begin_norm_axis")
    kind = "GroupNormalization" if groups else "LayerNormalization"
    inputs = without_mask(site, given.node("inputs"), take_inputs(given))
    activation = given.optional("activation_fn")
    trainable = given.take("trainable")
    layer = call_text(
        site.tf(f"keras.layers.{kind}"),
        groups=groups,
        **given.keywords("epsilon", "center", "scale"),
        trainable=trainable,
        name=legacy_name(given, "scope", default_scope),
    )
    given.finish()
    layer = sharing(site, given.call, freezing(site, layer, trainable))
    if first_axis:
        output = call_text(site.helper("apply_from_axis"), layer, inputs, first_axis)
        return _activated(site, activation, output)
    return _activated(site, activation, f"{layer}({inputs})")


def _embedding(given: Arguments, default_scope: str) -> str:
    site, ids, trainable = given.site, take_inputs(given, "ids"), given.take("trainable")
    given.drop("unique")
    given.inherit_initializer("initializer")
    layer = call_text(
        site.tf("keras.layers.Embedding"),
        given.need("vocab_size"),
        given.need("embed_dim"),
        embeddings_initializer=given.optional("initializer") or '"glorot_uniform"',
        **given.keywords(embeddings_regularizer="regularizer"),
        trainable=trainable,
        name=legacy_name(given, "scope", default_scope),
    )
    given.finish()
    return f"{sharing(site, given.call, freezing(site, layer, trainable))}({ids})"


def _activated(site: Site, activation: str | None, output: str) -> str:
    if activation is None:
        return output
    if activation.startswith(site.tf("")):
        return f"{activation}({output})"
    return f"{site.tf('keras.layers.Activation')}({activation})({output})"  # It may be None.


def _default(given: Arguments, **defaults: str) -> None:
    for name, code in defaults.items():
        given.values.setdefault(name, code)


def _rename(given: Arguments, **extra: str) -> None:
    renamed = _RENAMED | extra
    given.values = {renamed.get(key, key): value for key, value in given.values.items()}


def one_minus(code: str) -> str:
    value = literal(code)
    return f"1 - {as_operand(code)}" if value is NOT_LITERAL else repr(round(1 - value, 12))
