"""What a layer is given, and what is read from it. Keras tracks only what hangs on its inputs."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic
from rnn_migrate.analysis.hooks.flow import Flow, is_static_read
from rnn_migrate.analysis.hooks.kinds import is_tensor
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import dotted, elements, is_name, string_value, walk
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
_OTHER_FLOATS = ("float64", "float16", "double", "half", "to_double")
_TAKE_THE_FLAG = re.compile(r"tf\.keras\.(Sequential|Model$|layers\.\w*(Dropout|Noise|BatchNorm))")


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
    may_have = any(not unit.words.isdisjoint(_OTHER_FLOATS) for unit in site.reached)
    if may_have and site.flow.may_come_from(_is_other_float, site.module, source, _is_cast_back):
        site.decline(source, codes.UNKNOWN_ARGUMENT, "this layer's input may not be float32")


def _is_other_float(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Another library's name for the type counts where TensorFlow is given it."""
    name = flow.names.external(module, node) or ""
    is_spelled = string_value(node) in ("float64", "float16")
    if name.rpartition(".")[2] not in _OTHER_FLOATS and not is_spelled:
        return False
    taker = flow.names.callee(module, module.parent[module.parent[node]]) or ""
    return name.startswith("tf.") or taker.startswith("tf.")


def _is_cast_back(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    parts = [node.func, *(arg.value for arg in node.args)] if isinstance(node, cst.Call) else []
    names = (dotted(part) or string_value(part) or "" for part in parts)
    return any(name.endswith(("to_float", "float32")) for name in names)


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


def holds_a_tensor(site: Site, setting: cst.BaseExpression) -> bool:
    flow, module = site.flow, site.module
    parts = elements(setting) or [setting]
    return any(is_tensor(flow, module, p) and is_always_symbolic(flow, module, p) for p in parts)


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


def training_flags(flow: Flow, module: Module, call: cst.Call) -> list[cst.BaseExpression]:
    """By name, or in the place that Keras's models, dropouts and batch norms have for it."""
    placed = [arg.value for arg in call.args if not arg.keyword][1:2]  # also `**settings`
    if placed and flow.may_be(_takes_the_flag, module, call.func):
        return placed
    return [arg.value for arg in call.args if is_name(arg.keyword, "training")]


def _takes_the_flag(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return bool(_TAKE_THE_FLAG.match(flow.names.callee(module, node) or ""))


def constants_given(site: Site, call: cst.Call) -> Iterator[cst.CSTNode]:
    """The inputs of a layer object that may not hang on the model's."""
    if _calls_a_layer(site, call):
        sources = elements(call.args[0].value) or [call.args[0].value]
        yield from (s for s in sources if not is_always_symbolic(site.flow, site.module, s))


@RULE.on_node(cst.Call)
def tie_constants(site: Site, call: cst.Call) -> None:
    flags = training_flags(site.flow, site.module, call)
    if site.runs_at_construction and any(site.flow.is_symbolic(site.module, f) for f in flags):
        if _leaves_the_flag_to_keras(site, call.func):
            message = "Keras cannot hand a tensor on as `training` to the layers in this one"
            site.decline(call, codes.UNKNOWN_ARGUMENT, message)
    if site.ran_on_tensorflow_1 and call.args and _made_by(site, call.func):
        _reject_other_floats(site, call.args[0].value)
    for source in constants_given(site, call):
        site.replace(source, functools.partial(tie, site, source))


@RULE.on_unit
def plan_like_states(site: Site, unit: Unit) -> None:
    """In graph mode, an RNN refuses a state of which only a part comes straight from a layer."""
    for call in unit.calls:
        states = [arg.value for arg in call.args if is_name(arg.keyword, "initial_state")]
        for state in states if states and _calls_a_layer(site, call) else ():
            parts = elements(site.module.only_value(state) or state) or []
            for part in parts if parts[1:] and may_be_computed(site, state) else ():
                site.replace(part, functools.partial(_as_operation, site, part))


def may_be_computed(site: Site, state: cst.CSTNode) -> bool:
    """As opposed to RLlib's own state, or a cell's zeros."""
    return site.flow.may_come_from(_computes, site.module, state, _is_a_start)


def _computes(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    name = flow.names.callee(module, node) or ""
    is_operation = name.startswith("tf.") and not name.endswith("StateTuple")
    return is_operation or (isinstance(node, cst.BinaryOperation) and is_tensor(flow, module, node))


def _is_a_start(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    method = getattr(getattr(node, "func", None), "attr", None)
    return is_name(method, "placeholder", "zero_state") or is_static_read(node)


def _as_operation(site: Site, part: cst.CSTNode) -> str:
    return call_text(site.tf("identity"), site.code(part))


def _leaves_the_flag_to_keras(site: Site, layer: cst.CSTNode) -> bool:
    """Whether it holds more layers that take `training` than it gives the flag to."""
    for module, made in site.flow.candidates(site.module, layer):
        cls = isinstance(made, cst.Call) and site.flow.classes.named_by(module, made.func)
        inside = [(c.module, n) for c in cls.lineage for n in walk(c.node)] if cls else []
        takers = sum(_takes_the_flag(site.flow, *at) for at in inside)
        flags = sum(isinstance(n, cst.Arg) and is_name(n.keyword, "training") for _, n in inside)
        is_model = site.names.callee(module, made) in ("tf.keras.Sequential", "tf.keras.Model")
        if takers > flags or is_model:
            return True
    return False
