"""`tf.layers`, as functions and as classes, and RLlib's own `linear` and `conv2d`."""

from __future__ import annotations

import re
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import may_lack_the_batch
from rnn_migrate.analysis.syntax import NOT_LITERAL, elements, is_name
from rnn_migrate.rules.arguments import (
    Arguments,
    arguments_of,
    bind,
    call_text,
    is_argument_bundle,
    is_spelled_out,
)
from rnn_migrate.rules.keras.layer_inputs import holds_a_tensor, take_inputs, without_mask
from rnn_migrate.rules.naming import freezing, label, layer_name, legacy_name, sharing
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site, as_operand
from rnn_migrate.rules.tf1.layer_functions import as_function

RULE = Rule(
    "tf-layers",
    "`tf.layers` and RLlib's `linear` and `conv2d` become Keras layers where they stand.",
    before='x = tf.layers.dense(x, 8, tf.nn.relu, name="fc")',
    after='x = tf.keras.layers.Dense(8, activation=tf.nn.relu, name=scope + "fc")(x)',
)


@dataclass(frozen=True)
class LayerForm:
    keras: str
    positional: str
    others: str
    has_weights: bool = True


def _weights(*kinds: str) -> str:
    parts = [f"{kind}_{role}" for role in ("initializer", "regularizer") for kind in kinds]
    constraints = [f"{kind}_constraint" for kind in kinds]
    return " ".join(["activation use_bias", *parts, "activity_regularizer", *constraints, _NAMED])


_NAMED = "trainable name reuse"
_WINDOW = "strides padding data_format"
_KERNEL = _weights("kernel", "bias")
FORMS = {
    "dense": LayerForm("Dense", "units", _KERNEL),
    "flatten": LayerForm("Flatten", "", "name data_format", has_weights=False),
    "dropout": LayerForm("Dropout", "rate", "noise_shape seed training name", has_weights=False),
    "batch_normalization": LayerForm(
        "BatchNormalization",
        "",
        "axis momentum epsilon center scale beta_initializer gamma_initializer "
        "moving_mean_initializer moving_variance_initializer beta_regularizer gamma_regularizer "
        f"beta_constraint gamma_constraint training {_NAMED}",
    ),
}
for _n in (1, 2, 3):
    _CONV = "filters kernel_size"
    FORMS[f"conv{_n}d"] = LayerForm(f"Conv{_n}D", _CONV, f"{_WINDOW} dilation_rate {_KERNEL}")
    for _kind in ("max", "average"):
        FORMS[f"{_kind}_pooling{_n}d"] = LayerForm(
            f"{_kind.title()}Pooling{_n}D", "pool_size", f"{_WINDOW} name", has_weights=False
        )
    if _n > 1:
        FORMS[f"conv{_n}d_transpose"] = LayerForm(
            f"Conv{_n}DTranspose", _CONV, f"{_WINDOW} {_KERNEL}"
        )
    if _n < 3:
        FORMS[f"separable_conv{_n}d"] = LayerForm(
            f"SeparableConv{_n}D",
            _CONV,
            (
                f"{_WINDOW} dilation_rate depth_multiplier "
                f"{_weights('depthwise', 'pointwise', 'bias')}"
            ),
        )
FUNCTIONS = [f"tf.layers.{function}" for function in FORMS]
_CLASSES = {form.keras: function for function, form in FORMS.items()}
# The form of each call, and the parameters that it takes by position.
SIGNATURES = {
    "rllib.linear": (FORMS["dense"], "x size name initializer bias_init"),
    "rllib.conv2d": (
        FORMS["conv2d"],
        "x num_filters name filter_size stride pad dtype collections",
    ),
}
for _function, _form in FORMS.items():
    _all = f"{_form.positional} {_form.others}"
    SIGNATURES[f"tf.layers.{_function}"] = _form, f"inputs {_all}"
    SIGNATURES[f"tf.layers.{_form.keras}"] = _form, re.sub(r"\b(training|reuse)\b", "", _all)
# Only slim had this one.
FORMS["depthwise_conv2d"] = LayerForm(
    "DepthwiseConv2D",
    "kernel_size",
    f"{_WINDOW} dilation_rate depth_multiplier {_weights('depthwise', 'bias')}",
)


def _bind(site: Site, call: cst.Call) -> Arguments:
    return bind(site, call, SIGNATURES[site.callee(call)][1])


@RULE.on_call(*FUNCTIONS)
def convert_function(site: Site, call: cst.Call) -> str:
    function = site.callee(call).rpartition(".")[2]
    if is_spelled_out(site, call) or function == "flatten":
        return applied(_bind(site, call), function)
    site.require_construction(call)
    return call_text(convert_function_value(site, call.func), *arguments_of(site, call))


@RULE.on_reference(*FUNCTIONS)
def convert_function_value(site: Site, node: cst.BaseExpression) -> str:
    function = (site.external(node) or "").rpartition(".")[2]
    form = FORMS[function]
    if function == "flatten":
        return f"lambda inputs: {site.tf('keras.layers.Flatten')}()(inputs)"
    inherited = Arguments(site, node, {})
    inherited.inherit_initializer("initializer")
    inherited.finish()
    constructor = site.tf(f"keras.layers.{form.keras}")
    known = {"inputs", *form.positional.split(), *form.others.split()}
    if function == "batch_normalization":
        known.remove("trainable")
        constructor = site.helper("UpdatingBatchNormalization")
    elif function == "dropout":
        constructor = f"lambda rate=0.5, **kwargs: {constructor}(rate, **kwargs)"
    code = call_text(site.helper("layer_function"), constructor, f'"{function}"')
    return as_function(site, node, code, known.__contains__)


@RULE.on_call(*(f"tf.layers.{name}" for name in _CLASSES))
def convert_class(site: Site, call: cst.Call) -> str:
    function = _CLASSES[site.callee(call).rpartition(".")[2]]
    return layer(_bind(site, call), function, may_train=True)


def applied(arguments: Arguments, function: str, default_name: str | None = None) -> str:
    """A Keras layer, called on `inputs`, from arguments under their `tf.layers` names."""
    site, source = arguments.site, arguments.node("inputs")
    inputs = take_inputs(arguments) if FORMS[function].has_weights else arguments.need("inputs")
    if function == "batch_normalization" or _dropped_masks(arguments, function):
        inputs = without_mask(site, source, inputs)
    if function == "dropout" and _is_beyond_the_layer(arguments):
        return _dropout_by_tensor(arguments, dropout_function(arguments, source), inputs)
    training, is_unnamed = arguments.optional("training"), "name" not in arguments
    built = layer(arguments, function, training not in (None, "False"), default_name)
    if source and is_unnamed and site.needs.shared and FORMS[function].has_weights:
        # Unnamed layers share by their number, and TensorFlow 1 numbered the inner one first.
        if any(
            name.startswith(("tf.layers.", "slim."))
            for _, _, name in site.flow.callees_within(site.module, source)
        ):
            value = site.fresh("value")
            return f"(lambda {value}: {call_text(built, value, training=training)})({inputs})"
    return call_text(built, inputs, training=training)


def _dropped_masks(given: Arguments, function: str) -> bool:
    """Whether the old dense layer ended in a plain operation, which hands no Keras mask on."""
    site = given.site
    callee = site.callee(given.call)
    is_activated = callee.startswith("slim.") and given.literal("activation") is not None
    return function == "dense" and (is_activated or callee == "rllib.linear")


def _is_beyond_the_layer(dropout: Arguments) -> bool:
    """Keras's layer takes no tensors, and no rate of 1, which was harmless while it was off."""
    site, settings = dropout.site, filter(None, map(dropout.node, ("rate", "noise_shape")))
    has_tensor = any(site.flow.is_symbolic(site.module, node) for node in settings)
    return has_tensor or dropout.certain("rate") == 1


def dropout_function(given: Arguments, source: cst.CSTNode | None) -> str:
    site, shaped = given.site, given.node("noise_shape") or source
    may_freeze = not shaped or may_lack_the_batch(site.flow, site.module, shaped)
    sizes = elements(shaped and (site.module.only_value(shaped) or shaped)) or ()
    if (may_freeze and site.runs_at_construction) or any(is_name(n, "None") for n in sizes):
        return site.helper("redrawn_dropout")
    return site.tf("nn.dropout")


def _dropout_by_tensor(given: Arguments, function: str, inputs: str) -> str:
    site, rate, training = given.site, given.take("rate") or "0.5", given.take("training", "False")
    if training != "True":
        rate = f"{as_operand(rate)} * {site.tf('cast')}({training}, {site.tf('float32')})"
    given.drop("name")
    code = call_text(function, inputs, rate, **given.keywords("noise_shape", "seed"))
    given.finish()
    return code


def layer(
    arguments: Arguments, function: str, may_train: bool, default_name: str | None = None
) -> str:
    site, form = arguments.site, FORMS[function]
    constructor = site.tf(f"keras.layers.{form.keras}")
    if function == "dropout":
        if _is_beyond_the_layer(arguments):
            arguments.reject("rate")
        arguments.values.setdefault("rate", "0.5")
    if function == "batch_normalization":
        constructor = _batch_norm_class(arguments, may_train)
    has_own_default = site.callee(arguments.call).startswith(("slim.", "rllib.conv2d"))
    for key in form.others.split():
        is_kernel = key == "kernel_initializer"
        is_open = key in arguments or (is_kernel and not has_own_default)
        if key.endswith("_initializer") and is_open:
            arguments.inherit_initializer(key)
            if not is_kernel and arguments.literal(key) is None:
                arguments.values[key] = '"glorot_uniform"'
        elif key in ("use_bias", "center", "scale") and arguments.literal(key, True) is None:
            arguments.values[key] = "False"
        elif (node := arguments.node(key)) and holds_a_tensor(site, node):
            arguments.reject(key)
    positional = [arguments.need(name) for name in form.positional.split()]
    is_object = site.callee(arguments.call).rpartition(".")[2] in _CLASSES
    if arguments.call in site.group.late.constructed:
        name = arguments.optional("name")
    elif is_object and form.has_weights:
        name = _object_name(arguments, function)
    elif form.has_weights:
        name = legacy_name(arguments, "name", default_name or function)
    else:
        name = label(site, arguments.call, arguments.optional("name"))
    known = [key for key in arguments.values if key in (*form.others.split(), "fused")]
    keywords = {key: arguments.optional(key) for key in known}
    arguments.finish()
    built = call_text(constructor, *positional, **keywords, name=name)
    built = freezing(site, built, keywords.get("trainable"))
    return sharing(site, arguments.call, built) if form.has_weights and not is_object else built


def _batch_norm_class(arguments: Arguments, may_train: bool) -> str:
    site = arguments.site
    arguments.only("trainable", True)  # Today a frozen batch norm also stops using the batch.
    arguments.only("renorm", False)
    # Whether it is fused decides the moving variance. Today True fails where it cannot be had.
    fused, flag = arguments.certain("fused"), arguments.node("fused")
    arguments.drop("fused")
    if fused is False:
        arguments.values["fused"] = "False"
    elif flag and fused is NOT_LITERAL:
        arguments.values["fused"] = f"False if {site.operand(flag)} is False else None"
    epsilon = arguments.certain("epsilon", 1e-3)
    if not may_train and epsilon is not NOT_LITERAL and epsilon >= 1e-5:
        return site.tf("keras.layers.BatchNormalization")
    is_slim = site.callee(arguments.call).startswith("slim.")
    return site.helper("SlimBatchNormalization" if is_slim else "UpdatingBatchNormalization")


def _object_name(arguments: Arguments, function: str) -> str | None:
    """A layer object had variables of its own: a name that was taken got a number."""
    site, wish = arguments.site, arguments.optional("name")
    method = site.module.enclosing(arguments.call, cst.FunctionDef)
    is_set_up = method and method.name.value in ("__init__", "build")
    if is_set_up and isinstance(site.unit.node, cst.ClassDef) and not site.runs_at_construction:
        return wish  # A Keras layer or model holds it.
    site.require_construction(arguments.call)
    if site.needs.scoped:
        return call_text(site.helper("scoped"), default=wish or f'"{function}"')
    return layer_name(site, arguments.call, wish, function)


@RULE.on_call("rllib.linear")
def convert_linear(site: Site, call: cst.Call) -> str:
    given = _bind(site, call)
    renamed = {"x": "inputs", "size": "units", "initializer": "kernel_initializer"}
    if given.literal("bias_init", 0) != 0:
        bias = call_text(site.tf("constant_initializer"), given.need("bias_init"))
        given.values["bias_initializer"] = bias
    given.drop("bias_init")
    given.values = {renamed.get(key, key): value for key, value in given.values.items()}
    return applied(given, "dense")


@RULE.on_call("rllib.conv2d")
def convert_conv2d(site: Site, call: cst.Call) -> str:
    given = _bind(site, call)
    given.only_float32()
    values = {"filter_size": "(3, 3)", "pad": '"same"', **given.values}
    renamed = {"x": "inputs", "num_filters": "filters", "filter_size": "kernel_size"}
    renamed |= {"stride": "strides", "pad": "padding"}
    given.values = {renamed.get(key, key): value for key, value in values.items()}
    return applied(given, "conv2d")


@RULE.on_node(cst.Attribute)
def convert_apply(site: Site, node: cst.Attribute) -> Replacement | None:
    is_apply = node.attr.value == "apply" and site.flow.holds_layers(site.module, node.value)
    return site.convert(node.value) if is_apply else None


@RULE.on_node(cst.SimpleStatementLine)
def drop_inlined_arguments(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    statement = line.body[0]
    is_bundle = isinstance(statement, cst.Assign) and is_argument_bundle(site, statement.value)
    return [] if is_bundle and len(line.body) == 1 else None
