"""What a layer is given, and what is read from it. Keras tracks only what hangs on its inputs."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic
from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import dotted, elements, is_name
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.scopes.anchors import anchor
from rnn_migrate.rules.site import Site

RULE = Rule(
    "layer-inputs",
    (
        "A constant that a layer is given is tied to the model's inputs, "
        "or Keras would lose the layer."
    ),
    before="x = x + tf.layers.Dense(6)(tf.ones([1, 2]))",
    after="x = x + tf.keras.layers.Dense(6)(tied(tf.ones([1, 2]), x))",
)

_LAYER_CLASSES = ("tf.keras.layers.", "tf.layers.", "snt.", "tf.keras.Sequential", "tf.keras.Model")
_OTHER_FLOATS = ("tf.float64", "tf.float16", "tf.to_double")


def take_inputs(given: Arguments, name: str = "inputs") -> str:
    """Takes the tensor that a layer with weights is applied to."""
    site, source = given.site, given.node(name)
    code = given.need(name)
    if source and name == "inputs":
        _reject_other_floats(site, source)
    if (
        source
        and site.runs_at_construction
        and not is_always_symbolic(site.flow, site.module, source)
    ):
        return call_text(site.helper("tied"), code, anchor(site, given.call))
    return code


def _reject_other_floats(site: Site, source: cst.CSTNode) -> None:
    """A layer took the precision of its input, where Keras casts the input to float32."""
    may_have = not site.group.library_names.isdisjoint(_OTHER_FLOATS)
    if may_have and site.flow.may_come_from(_is_other_float, site.module, source, _is_cast_back):
        site.decline(source, codes.UNKNOWN_ARGUMENT, "this layer's input may not be float32")


def _is_other_float(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return flow.names.external(module, node) in _OTHER_FLOATS


def _is_cast_back(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    parts = [node.func, *(arg.value for arg in node.args)] if isinstance(node, cst.Call) else []
    return any((dotted(part) or "").endswith(("to_float", "float32")) for part in parts)


def may_carry_a_mask(site: Site, source: cst.CSTNode) -> bool:
    """Whether a Keras layer further up may have attached a mask to the tensor."""
    uses_keras = (name.startswith("tf.keras.") for name in site.group.library_names)
    return any(uses_keras) and site.flow.may_come_from(_attaches_a_mask, site.module, source)


def _attaches_a_mask(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    if not isinstance(node, cst.Arg):
        return flow.names.callee(module, node) == "tf.keras.layers.Masking"
    callee = getattr(module.parent[node], "func", node)
    is_given = is_name(node.keyword, "mask") and flow.holds_layers(module, callee)
    return is_given or is_name(node.keyword, "mask_zero")


def without_mask(site: Site, source: cst.CSTNode | None, code: str) -> str:
    """The input of a layer that ignored Keras's masks, and whose successor would obey them."""
    return f"{site.tf('identity')}({code})" if source and may_carry_a_mask(site, source) else code


def tie(site: Site, source: cst.CSTNode) -> str:
    return call_text(site.helper("tied"), site.code(source), anchor(site, source))


def _made_by(site: Site, node: cst.CSTNode) -> list[str]:
    """The library layer classes that `node` may be an instance of."""
    return [
        name
        for name in site.makers(node)
        if name.startswith(_LAYER_CLASSES) and name.rpartition(".")[2][:1].isupper()
    ]


def _calls_a_layer(site: Site, call: cst.Call) -> bool:
    is_plain = call.args and not call.args[0].star and not site.callee(call)
    return bool(is_plain and site.runs_at_construction and _made_by(site, call.func))


def constants_given(site: Site, call: cst.Call) -> Iterator[cst.CSTNode]:
    """The inputs of a layer object that may not hang on the model's."""
    if _calls_a_layer(site, call):
        sources = elements(call.args[0].value) or [call.args[0].value]
        yield from (s for s in sources if not is_always_symbolic(site.flow, site.module, s))


@RULE.on_node(cst.Call)
def tie_constants(site: Site, call: cst.Call) -> None:
    flags = (arg.value for arg in call.args if is_name(arg.keyword, "training"))
    if _calls_a_layer(site, call) and "tf.keras.Sequential" in _made_by(site, call.func):
        if any(site.flow.is_symbolic(site.module, flag) for flag in flags):
            message = "a `Sequential` cannot take a tensor as `training`"
            site.decline(call, codes.UNKNOWN_ARGUMENT, message)
    for source in constants_given(site, call):
        site.replace(source, functools.partial(tie, site, source))
