"""Masks that are given to Keras's recurrent layers."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic
from rnn_migrate.analysis.hooks.flow import Located
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import elements, is_name
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import arguments_of, call_text
from rnn_migrate.rules.keras.layer_inputs import may_carry_a_mask, training_flags, without_mask
from rnn_migrate.rules.keras.layers import LAYERS, RECURRENT
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "keras-masks",
    "A sequence mask is made as long as the batch, which may be padded past its longest sequence.",
    before="x = tf.keras.layers.SimpleRNN(4)(x, mask=tf.sequence_mask(x[:, 0, 0]))",
    after="x = tf.keras.layers.SimpleRNN(4)(x, mask=tf.sequence_mask(x[:, 0, 0], tf.shape(x)[1]))",
)

_RECURRENT = {LAYERS + kind for kind in RECURRENT}
_NEW_TO_MASKS = (LAYERS + "ReLU", LAYERS + "Softmax")


@RULE.on_unit
def plan_full_masks(site: Site, unit: Unit) -> None:
    module, lengthened = site.module, set()
    for call in unit.calls:
        given = {
            arg.keyword.value if arg.keyword else "inputs": arg.value for arg in call.args[::-1]
        }
        made = site.makers(call.func) if "mask" in given else []
        if not any(name.startswith(LAYERS) for name in made):
            continue
        if _lost_its_masks(site):
            message = "before TensorFlow 1.15 a Keras model lost this mask, so it was taken out"
            site.note(given["mask"], codes.BEHAVIOUR, message)
            site.replace(given["mask"], lambda: "None")
            continue
        for part in elements(given["mask"]) or [given["mask"]]:
            if _is_also_computed_with(site, part):
                site.replace(part, functools.partial(_copy, site, part))
        if _RECURRENT.isdisjoint(made):
            continue
        steps, mask = given.get("inputs"), module.only_value(given["mask"]) or given["mask"]
        is_direct = site.callee(mask) == "tf.sequence_mask"
        if isinstance(mask, cst.Call) and is_direct and len(mask.args) == 1:
            if isinstance(steps, cst.Name) and _is_ready(site, steps, mask, call):
                site.replace(mask, functools.partial(_full_mask, site, mask, steps))
                lengthened.add(mask)
        makers = (
            [(module, mask.func)] if isinstance(mask, cst.Call) and is_direct else _makers(site)
        )
        if mask not in lengthened and any(_ends_early(*maker) for maker in makers):
            site.replace(call, functools.partial(_extending_call, site, call))


def _lost_its_masks(site: Site) -> bool:
    """Only a scenario's word counts: such pins outlived the TensorFlow that was really used."""
    if site.in_modelv1 or not any(site.callee(c) == "tf.keras.Input" for c in site.unit.calls):
        return False
    return all(m.scenarios and all(s.loses_masks for s in m.scenarios) for m in site.models)


def _makers(site: Site) -> list[Located]:
    """Every `tf.sequence_mask`: a mask may come through a `Lambda` or a model's input."""
    graph = site.models[0].graph
    used = ((unit.module, *item) for unit in site.reached for item in graph.externals(unit))
    return [(module, node) for module, node, name in used if name == "tf.sequence_mask"]


def _ends_early(module: Module, function: cst.CSTNode) -> bool:
    """Without a length, `tf.sequence_mask` ends with the longest sequence."""
    arguments = getattr(module.parent[function], "args", ())
    positional = [arg for arg in arguments if not arg.keyword]
    return len(positional) < 2 and not any(is_name(arg.keyword, "maxlen") for arg in arguments)


def _is_also_computed_with(site: Site, mask: cst.BaseExpression) -> bool:
    module = site.module
    bindings = module.lookup(mask.value, mask) if isinstance(mask, cst.Name) else []
    uses = (module.parent[use] for binding in bindings for use in module.uses(binding))
    return not all(isinstance(use, cst.Arg) and is_name(use.keyword, "mask") for use in uses)


def _copy(site: Site, mask: cst.BaseExpression) -> str:
    """In graph mode, Keras no longer follows operations on a tensor once it has been a mask."""
    name = site.module.code(mask)
    copy = f"{site.tf('identity')}({name})"
    is_certain = is_always_symbolic(site.flow, site.module, mask) and not any(
        is_name(value, "None") for _, value in site.flow.candidates(site.module, mask)
    )
    return copy if is_certain else f"None if {name} is None else {copy}"


def _extending_call(site: Site, call: cst.Call) -> str:
    layer = f"{site.helper('extending_mask')}({site.code(call.func)})"
    return call_text(layer, *arguments_of(site, call))


@RULE.on_node(cst.Call)
def reject_new_consumers(site: Site, call: cst.Call) -> None:
    """These layers ignored the mask of their input in TensorFlow 1.15, and obey it today."""
    if not call.args or site.callee(call):
        return
    made = site.makers(call.func)
    if LAYERS + "ReLU" in made and site.ran_on_tensorflow_1:  # It ended a mask.
        source = call.args[0].value
        site.replace(source, lambda: without_mask(site, source, site.code(source)))
    may_train = training_flags(site.flow, site.module, call)
    if LAYERS + "Softmax" in made or (may_train and LAYERS + "BatchNormalization" in made):
        if may_carry_a_mask(site, call.args[0].value):
            message = "today this layer obeys a mask that its input may carry"
            site.decline(call, codes.UNKNOWN_ARGUMENT, message)


@RULE.on_unit
def reject_held_consumers(site: Site, unit: Unit) -> None:
    """Where a `Sequential` or a wrapper gives such a layer its input."""
    for call in unit.calls if site.ran_on_tensorflow_1 else ():
        if site.callee(call) in _NEW_TO_MASKS and _masks_inputs(site):
            if not any(site.flow.calls_of(site.module, call)):
                message = "today this layer obeys, or hands on, a mask that its input may carry"
                site.decline(call, codes.UNKNOWN_ARGUMENT, message)


def _masks_inputs(site: Site) -> bool:
    arguments = (arg for unit in site.reached for call in unit.calls for arg in call.args)
    by_layer = LAYERS + "Masking" in site.group.library_names
    return by_layer or any(is_name(arg.keyword, "mask_zero") for arg in arguments)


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
