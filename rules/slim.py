"""slim and `tf.contrib.layers`: their own defaults, normalizers and `arg_scope`."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.syntax import NOT_LITERAL, elements, literal
from rnn_migrate.rules import codes, tf_layers
from rnn_migrate.rules.arguments import (
    Arguments,
    Value,
    bind,
    call_text,
    is_stable,
    presets,
    spelled_out,
)
from rnn_migrate.rules.layer_inputs import take_inputs
from rnn_migrate.rules.naming import freezing, legacy_name, sharing
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site, as_operand

RULE = Rule(
    "slim",
    "slim and `tf.contrib.layers` become Keras layers, with slim's defaults written out.",
    before="x = slim.conv2d(x, 16, [3, 3])",
    after='x = tf.keras.layers.Conv2D(16, [3, 3], padding="same", activation=tf.nn.relu)(x)',
)

_COLLECTED = "reuse variables_collections outputs_collections trainable"
_WEIGHTED = (
    "activation_fn normalizer_fn normalizer_params weights_initializer weights_regularizer "
    f"biases_initializer biases_regularizer {_COLLECTED} scope"
)
_CONV = "inputs num_outputs kernel_size stride padding data_format"
_POOL = "inputs kernel_size stride padding data_format outputs_collections scope"
# Each function's signature, its `tf.layers` counterpart and its default scope.
FUNCTIONS = {
    "fully_connected": (f"inputs num_outputs {_WEIGHTED}", "dense", "fully_connected"),
    "conv1d": (f"{_CONV} rate {_WEIGHTED}", "conv1d", "Conv"),
    "conv2d": (f"{_CONV} rate {_WEIGHTED}", "conv2d", "Conv"),
    "conv3d": (f"{_CONV} rate {_WEIGHTED}", "conv3d", "Conv"),
    "conv2d_transpose": (f"{_CONV} {_WEIGHTED}", "conv2d_transpose", "Conv2d_transpose"),
    "max_pool2d": (_POOL, "max_pooling2d", ""),
    "avg_pool2d": (_POOL, "average_pooling2d", ""),
    "flatten": ("inputs outputs_collections scope", "flatten", ""),
    "dropout": (
        "inputs keep_prob noise_shape is_training outputs_collections scope seed", "dropout", "",
    ),
    "batch_norm": (
        "inputs decay center scale epsilon activation_fn param_initializers param_regularizers "
        f"updates_collections is_training {_COLLECTED} batch_weights fused data_format "
        "zero_debias_moving_mean scope",
        "batch_normalization",
        "BatchNorm",
    ),
    "layer_norm": (
        f"inputs center scale activation_fn {_COLLECTED} begin_norm_axis begin_params_axis scope",
        "",
        "LayerNorm",
    ),
    "embed_sequence": (
        "ids vocab_size embed_dim unique initializer regularizer trainable scope reuse",
        "",
        "EmbedSequence",
    ),
}  # fmt: skip
_ALIASES = {"convolution2d": "conv2d", "convolution2d_transpose": "conv2d_transpose"}
_RENAMED = {
    "scope": "name", "stride": "strides", "rate": "dilation_rate", "decay": "momentum",
    "is_training": "training", "weights_initializer": "kernel_initializer",
    "weights_regularizer": "kernel_regularizer", "biases_initializer": "bias_initializer",
    "biases_regularizer": "bias_regularizer", "activation_fn": "activation",
}  # fmt: skip


def slim_function(site: Site, node: cst.CSTNode | None) -> str | None:
    library, _, name = (site.external(node) or "").partition(".")
    name = _ALIASES.get(name, name)
    return name if library == "slim" and name in FUNCTIONS else None


@RULE.on_call(*(f"slim.{name}" for name in (*FUNCTIONS, *_ALIASES)))
def convert_layer(site: Site, call: cst.Call) -> str:
    function = slim_function(site, call.func) or ""
    return slim_layer(function, bind(site, call, FUNCTIONS[function][0]))


@RULE.on_call("slim.linear", "slim.relu")
def convert_fixed_activation(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "inputs num_outputs")
    _default(
        given, activation_fn="None" if site.callee(call) == "slim.linear" else site.tf("nn.relu")
    )
    return slim_layer("fully_connected", given)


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
    given.values = {**_scope_arguments(site, given.call, function), **given.values}
    given.drop("variables_collections", "outputs_collections")
    given.only("data_format", None, "NHWC", "NWC", "NDHWC")
    counterpart, default_scope = FUNCTIONS[function][1], within + FUNCTIONS[function][2]
    if function in ("layer_norm", "embed_sequence"):
        return (_layer_norm if function == "layer_norm" else _embedding)(given, default_scope)
    if "num_outputs" in given:
        return _weighted(given, counterpart, default_scope)
    activation = given.optional("activation_fn")
    if function == "batch_norm":
        given.drop("updates_collections")
        given.only("zero_debias_moving_mean", False)
        _default(given, decay="0.999", scale="False", is_training="True")
    elif function == "dropout":
        keep = given.node("keep_prob")
        if keep and site.flow.is_symbolic(site.module, keep):
            given.reject("keep_prob")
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
    normalizer = _normalizer(given)
    bias = given.node("biases_initializer")
    if normalizer or given.literal("biases_initializer", "absent") is None:
        given.drop("biases_initializer", "biases_regularizer")
        given.values["use_bias"] = "False"
    elif bias and not isinstance(bias, cst.Call) and not site.external(bias):
        given.values["use_bias"] = f"{site.operand(bias)} is not None"
    activation = given.optional("activation_fn") if normalizer else None
    _rename(given, num_outputs="units" if counterpart == "dense" else "filters")
    scope = given.values.get("name")
    if normalizer and scope and "shared" in site.group.features:
        # The normalizer's variables lived inside the layer's scope.
        text = site.code(scope) if isinstance(scope, cst.CSTNode) else scope
        normalizer[1].values["scope"] = f'{as_operand(text)} + "/norm"' if text != "None" else text
    output = tf_layers.applied(given, counterpart, default_scope)
    if normalizer:
        normalizer[1].values["inputs"] = output
        output = slim_layer(*normalizer, within=f"{default_scope}_")
    return _activated(site, activation, output)


def _normalizer(given: Arguments) -> tuple[str, Arguments] | None:
    site, function = given.site, slim_function(given.site, given.node("normalizer_fn"))
    if function not in ("batch_norm", "layer_norm"):
        given.only("normalizer_fn", None)
        given.drop("normalizer_params")
        return None
    node = given.node("normalizer_params")
    values = spelled_out(site, node) if node and given.literal("normalizer_params") else {}
    if values is None:
        given.reject("normalizer_params")
    values = presets(site, given.node("normalizer_fn") or given.call) | (values or {})
    given.drop("normalizer_fn", "normalizer_params")
    return function, Arguments(site, given.call, values)


def _layer_norm(given: Arguments, default_scope: str) -> str:
    site = given.site
    given.only("begin_params_axis", -1)
    # slim normalises over every axis but the batch, with one gain per channel: a single group.
    last_axis_only = given.only("begin_norm_axis", 1, -1) == -1
    kind = "LayerNormalization" if last_axis_only else "GroupNormalization"
    site.group.met.add("mask consumer")
    inputs, activation = take_inputs(given), given.optional("activation_fn")
    trainable = given.take("trainable")
    layer = call_text(
        site.tf(f"keras.layers.{kind}"),
        groups=None if last_axis_only else "1",
        epsilon="1e-12",
        **given.keywords("center", "scale"),
        trainable=trainable,
        name=legacy_name(given, "scope", default_scope),
    )
    given.finish()
    return _activated(
        site, activation, f"{sharing(site, given.call, freezing(site, layer, trainable))}({inputs})"
    )


def _embedding(given: Arguments, default_scope: str) -> str:
    site, ids, trainable = given.site, take_inputs(given, "ids"), given.take("trainable")
    given.drop("unique")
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


def _arg_scopes(site: Site, block: cst.CSTNode) -> Iterator[cst.Call]:
    for item in block.items if isinstance(block, cst.With) else ():
        if isinstance(item.item, cst.Call) and site.callee(item.item) == "slim.arg_scope":
            yield item.item


def _scoped_functions(site: Site, scope: cst.Call) -> list[str]:
    listed = elements(scope.args[0].value) if scope.args else None
    functions = [slim_function(site, node) for node in listed or ()]
    if listed is None or not all(functions):
        message = "`arg_scope` must list slim's own layers in place"
        site.decline(scope, codes.UNKNOWN_ARGUMENT, message)
    return [function for function in functions if function]


def _scope_arguments(site: Site, at: cst.CSTNode, function: str) -> dict[str, Value]:
    values: dict[str, Value] = {}
    for block in reversed(list(site.module.ancestors(at))):
        for scope in _arg_scopes(site, block):
            if function in _scoped_functions(site, scope):
                if site.module.enclosing(at, cst.FunctionDef) is not site.module.enclosing(
                    block, cst.FunctionDef
                ):
                    site.decline(
                        at, codes.UNKNOWN_ARGUMENT, "this function may run outside its `arg_scope`"
                    )
                values |= bind(site, scope, "", skip=1).values
    for name, value in values.items():
        if isinstance(value, cst.CSTNode) and not is_stable(site, value, at):
            message = f"`{name}` may have another value here than in its `arg_scope`"
            site.decline(at, codes.UNKNOWN_ARGUMENT, message)
    return values


@RULE.on_node(cst.With)
def convert_arg_scope(site: Site, block: cst.With) -> Replacement | None:
    scopes = list(_arg_scopes(site, block))
    if not scopes:
        return None
    if any(item.asname and item.item in scopes for item in block.items):
        site.decline(block, codes.UNKNOWN_ARGUMENT, "an `arg_scope` is kept for later")
    _check_stays_local(site, block)
    others = [site.convert(item) for item in block.items if item.item not in scopes]
    if not others:
        return site.convert_block(block.body)
    items = [item.with_changes(comma=cst.MaybeSentinel.DEFAULT) for item in others]
    return block.with_changes(items=items, body=site.convert(block.body))


def _check_stays_local(site: Site, block: cst.With) -> None:
    """The scope's arguments are written into each call, so no helper may depend on them."""
    scoped = {name for scope in _arg_scopes(site, block) for name in _scoped_functions(site, scope)}
    for module, call, name in site.flow.callees_within(site.module, block.body):
        is_elsewhere = module is not site.module or not module.contains(block, call)
        function = name.removeprefix("slim.")
        hides_layers = function in (
            "repeat",
            "stack",
            "linear",
            "relu",
        ) or "normalizer_fn" in module.code(call)
        if (
            is_elsewhere
            and name.startswith("slim.")
            and (hides_layers or _ALIASES.get(function, function) in scoped)
        ):
            site.decline(
                block,
                codes.UNKNOWN_ARGUMENT,
                f"this `arg_scope` reaches `{name}` in another function",
            )
