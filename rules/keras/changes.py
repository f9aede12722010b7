"""Keras names that are still there, and no longer compute what they did."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import settled
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import is_name, literal, string_value
from rnn_migrate.rules import codes
from rnn_migrate.rules.keras.layer_inputs import holds_a_tensor
from rnn_migrate.rules.keras.layers import LAYERS, RULE, convert_name, may_train
from rnn_migrate.rules.python.graph_mode import runs_in_a_pass
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.tf1.initializers import serves_one_layer


@RULE.on_reference("tf.keras.backend.batch_dot")
def convert_batch_dot(site: Site, node: cst.BaseExpression) -> Replacement:
    return site.helper("batch_dot") if site.ran_on_tensorflow_1 else convert_name(site, node)


@RULE.on_reference("tf.keras.losses.CosineSimilarity", "tf.keras.losses.cosine_similarity")
def reject_cosine(site: Site, node: cst.BaseExpression) -> Replacement:
    if site.ran_on_tensorflow_1:
        message = f"the sign of `{site.module.code(node)}` changed between TensorFlow releases"
        site.decline(node, codes.UNKNOWN_API, message)
    return convert_name(site, node)


@RULE.on_unit
def reject_changed_layers(site: Site, unit: Unit) -> None:
    for call in unit.calls:
        if site.callee(call).startswith("tf.keras.") and (message := _change(site, call)):
            site.decline(call, codes.UNKNOWN_ARGUMENT, message)


def _change(site: Site, call: cst.Call) -> str | None:
    name = site.callee(call)
    given = {arg.keyword.value: arg.value for arg in call.args if arg.keyword}
    if "stateful" in given and not is_name(given["stateful"], "False"):
        return "old RLlib never ran the updates of a `stateful` layer, and eager mode does"
    if name == LAYERS + "Dot" and call.args and site.ran_on_tensorflow_1:
        axes = literal(site.module.code(given.get("axes", call.args[0].value)))
        listed = axes if isinstance(axes, list | tuple) else [axes]
        if any(isinstance(axis, int) and axis > 2 for axis in listed):
            return "`Dot` no longer takes all the leading axes as the batch"
    if name == LAYERS + "deserialize" and site.ran_on_tensorflow_1:
        return "the layer that this makes cannot be told, and its defaults may have changed"
    if name.startswith(LAYERS) and "weights" in given and site.ran_on_tensorflow_1:
        return "old RLlib initialised these `weights` anew afterwards"
    if name == "tf.keras.initializers.get" and not serves_one_layer(site, call):
        return "an initializer object that is made so now repeats its first draw"
    if name == "tf.keras.losses.Huber" and ("reduction" in given or call.args[1:]):
        return "`Huber` now takes the mean of the last axis before its `reduction`"
    if name.startswith(LAYERS) and not name.endswith(("Lambda", "Input", "InputLayer")):
        is_made = name.removeprefix(LAYERS)[0].isupper() and site.runs_at_construction
        settings = (arg.value for arg in call.args if is_made and not arg.star)
        if any(holds_a_tensor(site, value) for value in settings):
            return "a Keras layer can no longer be made with a tensor"
    if "crossentropy" in name.lower() and not is_name(given.get("from_logits"), "True"):
        if site.ran_on_tensorflow_1 and runs_in_a_pass(site, call):
            return "in a graph, this loss looked for the logits behind its input"
        if _activates_with(site, wrong := "softmax" if "binary" in name.lower() else "sigmoid"):
            return f"given the output of a Keras {wrong}, this loss now reads the logits behind it"
    is_application = name.startswith("tf.keras.applications.") and "VGG" not in name
    if is_application and name.rpartition(".")[2][0].isupper() and may_train(site, name):
        return "old RLlib never moved the statistics of its batch norms, and eager mode does"
    return _batch_norm_change(site, given) if name == LAYERS + "BatchNormalization" else None


def _batch_norm_change(site: Site, given: dict[str, cst.BaseExpression]) -> str | None:
    is_frozen = "trainable" in given and not is_name(given["trainable"], "True")
    if (is_frozen or _freezes_a_layer(site)) and site.ran_on_tensorflow_1:
        if may_train(site, LAYERS + "BatchNormalization"):
            return "a frozen batch norm used to normalise by the batch in training"
    if "epsilon" in given and _convolves(site):
        module, epsilon = settled(site.flow, site.module, given["epsilon"])
        if isinstance(value := literal(module.code(epsilon)), float) and value < 1e-5:
            return "on images, the old batch norm raised so small an `epsilon` to 1.001e-5"
    return None


def _activates_with(site: Site, kind: str) -> bool:
    return any(
        string_value(node) == kind
        or (site.names.external(unit.module, node) or "").lower()
        in (f"tf.keras.activations.{kind}", LAYERS + kind)
        for unit in site.reached
        for node in unit.nodes
    )


def _freezes_a_layer(site: Site) -> bool:
    return any(
        isinstance(node, cst.Attribute)
        and node.attr.value == "trainable"
        and unit.module.is_target(node)
        for unit in site.reached
        for node in unit.references
    )


def _convolves(site: Site) -> bool:
    names = (name for model in site.models for _, _, name in model.build.externals())
    return any("conv2d" in name.lower() for name in names)
