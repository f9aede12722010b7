"""Masks that are given to Keras's recurrent layers."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.reach import Unit
from rnn_migrate.analysis.syntax import is_name
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import call_text
from rnn_migrate.rules.keras_layers import LAYERS, RECURRENT
from rnn_migrate.rules.layer_inputs import may_carry_a_mask
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "keras-masks",
    "A sequence mask is made as long as the batch, which may be padded past its longest sequence.",
    before="x = tf.keras.layers.SimpleRNN(4)(x, mask=tf.sequence_mask(x[:, 0, 0]))",
    after="x = tf.keras.layers.SimpleRNN(4)(x, mask=tf.sequence_mask(x[:, 0, 0], tf.shape(x)[1]))",
)


@RULE.on_unit
def plan_full_masks(site: Site, unit: Unit) -> None:
    for call in unit.calls:
        given = {
            arg.keyword.value if arg.keyword else "inputs": arg.value for arg in call.args[::-1]
        }
        if "mask" not in given or not isinstance(steps := given.get("inputs"), cst.Name):
            continue
        mask = site.module.only_value(given["mask"]) or given["mask"]
        if (
            not isinstance(mask, cst.Call)
            or site.callee(mask) != "tf.sequence_mask"
            or len(mask.args) != 1
        ):
            continue
        made = set(site.makers(call.func))
        if made & {LAYERS + kind for kind in RECURRENT} and _is_ready(site, steps, mask, call):
            site.replace(mask, functools.partial(_full_mask, site, mask, steps))


@RULE.on_node(cst.Call)
def reject_new_consumers(site: Site, call: cst.Call) -> None:
    """These layers ignored the mask of their input in TensorFlow 1.15, and obey it today."""
    if not call.args or site.callee(call):
        return
    made = site.makers(call.func)
    may_train = any(is_name(arg.keyword, "training") for arg in call.args)
    if LAYERS + "Softmax" in made or (may_train and LAYERS + "BatchNormalization" in made):
        if may_carry_a_mask(site, call.args[0].value):
            message = "today this layer obeys a mask that its input may carry"
            site.decline(call, codes.UNKNOWN_ARGUMENT, message)


def _is_ready(site: Site, steps: cst.Name, mask: cst.Call, call: cst.Call) -> bool:
    """Whether `steps` is, where the mask is made, already the tensor that the layer gets."""
    nodes, module = site.unit.nodes, site.module
    if module.contains(call, mask):
        return True
    if mask not in nodes:
        return False
    own = module.enclosing(call, cst.SimpleStatementLine) or call
    places = [nodes.index(b.node) for b in module.lookup(steps.value, steps) if b.node in nodes]
    return (
        bool(places)
        and not any(nodes.index(mask) < at < nodes.index(own) for at in places)
        and min(places) < nodes.index(mask)
    )


def _full_mask(site: Site, mask: cst.Call, steps: cst.Name) -> str:
    length = f"{site.tf('shape')}({steps.value})[1]"
    return call_text(site.tf("sequence_mask"), site.code(mask.args[0].value), length)
