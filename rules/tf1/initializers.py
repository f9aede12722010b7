"""Initializers and regularizers."""

from __future__ import annotations

import re

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, is_static_read
from rnn_migrate.analysis.hooks.value_graph import returned
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import NOT_LITERAL, is_name
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import arguments_of, bind, call_text
from rnn_migrate.rules.python.built_ins import built_in
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import BASE_MODEL, RNN_MODEL, Declined, Replacement, Site, as_operand

RULE = Rule(
    "initializers",
    "Initializers and regularizers become today's, with the defaults that changed written out.",
    before="x = tf.layers.dense(x, 8, kernel_initializer=tf.random_normal_initializer())",
    after=(
        "x = tf.keras.layers.Dense(8, "
        "kernel_initializer=tf.random_normal_initializer(stddev=1.0))(x)"
    ),
)

_HAS_WEIGHTS = re.compile(r"tf\.get_variable$|(tf\.layers|slim)\.(dense|fully|conv|separable)")
_SPREAD = "mean stddev seed dtype"
# The old short name: the parameters, today's class, and the defaults that have changed.
_INITIALIZERS: dict[str, tuple[str, str, dict[str, str]]] = {
    "zeros": ("dtype", "zeros_initializer", {}),
    "ones": ("dtype", "ones_initializer", {}),
    "constant": ("value dtype", "constant_initializer", {}),
    "random_normal": (_SPREAD, "random_normal_initializer", {"stddev": "1.0"}),
    "random_uniform": (
        "minval maxval seed dtype",
        "random_uniform_initializer",
        {"minval": "0.0", "maxval": "1.0"},
    ),
    "truncated_normal": (_SPREAD, "keras.initializers.TruncatedNormal", {"stddev": "1.0"}),
    "variance_scaling": (
        "scale mode distribution seed dtype",
        "keras.initializers.VarianceScaling",
        {},
    ),
    "orthogonal": ("gain seed dtype", "keras.initializers.Orthogonal", {}),
    "identity": ("gain dtype", "keras.initializers.Identity", {}),
    "glorot_uniform": ("seed dtype", "keras.initializers.GlorotUniform", {}),
    "glorot_normal": ("seed dtype", "keras.initializers.GlorotNormal", {}),
}
_BY_NAME = {
    spelling: short
    for short in _INITIALIZERS
    for spelling in (f"tf.{short}_initializer", f"tf.initializers.{short}")
}
_PRESETS = [
    f"tf.initializers.{kind}_{shape}" for kind in ("he", "lecun") for shape in ("normal", "uniform")
]


@RULE.on_call(*_BY_NAME)
def convert_initializer(site: Site, call: cst.Call) -> str:
    short = _BY_NAME[site.callee(call)]
    signature, today, defaults = _INITIALIZERS[short]
    given = bind(site, call, signature)
    given.only_float32()
    is_list = _may_be_a_list(site, given.node("value"))
    positional = [given.need("value")] if "value" in given else []
    keywords = {name: given.take(name, defaults.get(name)) for name in signature.split()}
    given.finish()
    kind = site.helper("padded_constant") if is_list else _class(site, call, short, today)
    return call_text(kind, *positional, **keywords)


def _may_be_a_list(site: Site, value: cst.BaseExpression | None) -> bool:
    """TensorFlow 1 repeated the last entry of a list that was too short."""
    return bool(value and site.flow.may_be(_is_a_list, site.module, value))


def _is_a_list(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    is_array = flow.names.callee(module, node) in ("numpy.array", "numpy.arange", "builtins.list")
    return is_array or isinstance(node, cst.List | cst.Tuple | cst.ListComp)


@RULE.on_call("tf.keras.initializers.Constant", "tf.keras.initializers.constant")
def convert_keras_constant(site: Site, call: cst.Call) -> str | None:
    given = bind(site, call, "value dtype")
    if not site.ran_on_tensorflow_1 or not _may_be_a_list(site, given.node("value")):
        return None
    given.only_float32()
    return call_text(site.helper("padded_constant"), given.need("value"))


@RULE.on_reference(*_BY_NAME)
def convert_initializer_class(site: Site, node: cst.BaseExpression) -> str:
    short = _BY_NAME[site.external(node) or ""]
    _, today, defaults = _INITIALIZERS[short]
    if site.given_to(node) == "functools.partial" or _is_called(site, node):
        return site.tf(f"compat.v1.initializers.{short}")
    return call_text(_class(site, node, short, today), **defaults)


def _class(site: Site, node: cst.CSTNode, short: str, today: str) -> str:
    """One Keras initializer draws the same numbers each time, so a kept one stays TensorFlow's."""
    calls = site.flow.calls_of(site.module, node)
    if any(call.args[2:] or "partition_info" in module.code(call) for module, call in calls):
        return site.tf(f"compat.v1.initializers.{short}")
    is_fresh = not today.startswith("keras.") or serves_one_layer(site, node)
    if not is_fresh:
        site.explain(node, "compat.v1, as a Keras initializer object repeats its first draw.")
    return site.tf(today if is_fresh else f"compat.v1.initializers.{short}")


def serves_one_layer(site: Site, node: cst.CSTNode) -> bool:
    """Whether the initializer is written into one layer's call, and so made anew for each."""
    callee = site.given_to(node)
    if callee.startswith("slim."):
        return not site.needs.slim_functions
    if callee == "tf.variable_scope":
        return not site.needs.scope_initializers
    return callee.startswith(("tf.layers.", "tf.keras.layers.", "rllib.", "tf.get_variable"))


def _is_called(site: Site, initializer: cst.CSTNode) -> bool:
    """Then Keras's name for it will not do."""
    return any(site.flow.calls_of(site.module, initializer))


@RULE.on_node(cst.Param)
def default_partition_info(site: Site, node: cst.Param) -> Replacement | None:
    """TensorFlow 1 passed this to every initializer function; Keras does not."""
    if node.name.value != "partition_info" or node.default:
        return None
    tight = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
    return node.with_changes(default=cst.Name("None"), equal=tight)


@RULE.on_call(*_PRESETS)
def convert_preset(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "seed")
    given.finish()
    preset = site.callee(call).rpartition(".")[2]
    return (
        f"{site.tf(f'compat.v1.initializers.{preset}')}()"
        if _is_called(site, call)
        else f'"{preset}"'
    )


@RULE.on_call("slim.xavier_initializer", "slim.xavier_initializer_conv2d")
def convert_xavier(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "uniform seed dtype")
    given.only_float32()
    short = "glorot_uniform" if given.only("uniform", True, False) else "glorot_normal"
    seed = given.optional("seed")
    given.finish()
    return (
        call_text(_class(site, call, short, _INITIALIZERS[short][1]), seed=seed)
        if seed or _is_called(site, call)
        else f'"{short}"'
    )


@RULE.on_call("slim.variance_scaling_initializer")
def convert_variance_scaling(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "factor mode uniform seed dtype")
    given.only_float32()
    mode = given.only("mode", "FAN_IN", "FAN_OUT", "FAN_AVG").lower()
    distribution = '"uniform"' if given.only("uniform", False, True) else None
    kind = _class(site, call, "variance_scaling", _INITIALIZERS["variance_scaling"][1])
    scale = given.take("factor") or "2.0"
    code = call_text(kind, scale, f'"{mode}"', distribution=distribution, seed=given.take("seed"))
    given.finish()
    return code


@RULE.on_call("tf.uniform_unit_scaling_initializer", "tf.initializers.uniform_unit_scaling")
def convert_unit_scaling(site: Site, call: cst.Call) -> str:
    given, taker = bind(site, call, "factor seed dtype"), site.module.parent[call]
    if not is_name(getattr(taker, "keyword", None), "kernel_initializer", "weights_initializer"):
        # A vector had one input, where `VarianceScaling` counts its length.
        kind = site.tf("compat.v1.initializers.uniform_unit_scaling")
        return call_text(kind, *arguments_of(site, call))
    given.only_float32()
    factor = given.optional("factor")
    scale = f"{as_operand(factor)} ** 2" if factor else "1.0"
    kind = _class(site, call, "variance_scaling", _INITIALIZERS["variance_scaling"][1])
    code = call_text(kind, scale, distribution='"uniform"', seed=given.take("seed"))
    given.finish()
    return code


@RULE.on_call("slim.l1_l2_regularizer")
def convert_both_penalties(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "scale_l1 scale_l2 scope")
    given.drop("scope")
    l1, l2 = (given.take(name) or "1.0" for name in ("scale_l1", "scale_l2"))
    given.finish()
    return f"{site.tf('keras.regularizers.L1L2')}({l1}, {as_operand(l2)} / 2)"


@RULE.on_call("slim.l1_regularizer", "slim.l2_regularizer")
def convert_regularizer(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "scale scope")
    given.drop("scope")
    node, value = given.node("scale"), given.literal("scale")
    scale = given.need("scale")
    given.finish()
    if site.callee(call) == "slim.l1_regularizer":
        return f"{site.tf('keras.regularizers.L1')}({scale})"
    # slim's penalty is half the sum of squares.
    half = f"{site.operand(node)} / 2" if node and value is NOT_LITERAL else repr(value / 2)
    return f"{site.tf('keras.regularizers.L2')}({half})"


@RULE.on_call(
    "tf.losses.get_regularization_loss", "tf.losses.get_regularization_losses", "tf.get_collection"
)
def convert_collected_losses(site: Site, call: cst.Call) -> Replacement | None:
    name, method = site.callee(call), site.unit.node
    keys = [site.external(arg.value) for arg in call.args]
    wanted = ["tf.GraphKeys.REGULARIZATION_LOSSES"] if name == "tf.get_collection" else []
    in_loss = all(site.unit in model.loss.units for model in site.models)
    if keys != wanted or not in_loss or not isinstance(method, cst.FunctionDef):
        return None
    if not site.module.enclosing(method, cst.ClassDef):
        return None
    _reject_other_penalties(site)
    role, *others = {RNN_MODEL if model.recurrent else BASE_MODEL for model in site.models}
    if others:
        site.decline(call, codes.UNSUPPORTED_CLASS, "classes with and without state share this")
    losses = f"{site.member(method.params.params[0].name, role)}.losses"
    return (
        f"{built_in(site, 'sum')}({losses}, {site.tf('zeros')}(()))"
        if name.endswith("loss")
        else losses
    )


def _reject_other_penalties(site: Site) -> None:
    """A Keras layer kept its penalties out of the collection. Today's list holds them all."""
    results = [(u.module, value) for u in site.reached for value in returned(u.module, u.node)]
    live = site.flow.origins_of_all(results, lambda _, node: is_static_read(node))
    for unit in site.reached:
        for call in unit.calls:
            keywords = [arg.keyword.value for arg in call.args if arg.keyword]
            if "activity_regularizer" in keywords:
                message = 'the loss collects a penalty on activity, which "tf" cannot feed'
                raise Declined(unit.module, call, codes.UNKNOWN_ARGUMENT, message)
            callee = site.names.callee(unit.module, call) or unit.module.code(call.func)
            if _HAS_WEIGHTS.match(callee) and call not in live:
                message = "the loss collects penalties, and nothing else may keep this layer"
                raise Declined(unit.module, call, codes.UNTRACKED, message)
            is_keras = callee.startswith("tf.keras.") or callee.endswith(".add_weight")
            if callee.endswith((".add_loss", "ActivityRegularization")) or (
                is_keras and any(keyword.endswith("regularizer") for keyword in keywords)
            ):
                message = "the loss collects penalties, and this one was not among them"
                raise Declined(unit.module, call, codes.UNKNOWN_ARGUMENT, message)
