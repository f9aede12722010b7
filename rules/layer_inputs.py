"""What a layer is given, and what is read from it. Keras tracks only what hangs on its inputs."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.certainty import is_always_symbolic
from rnn_migrate.analysis.syntax import elements, walk
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "layer-inputs",
    (
        "A constant that a layer is given is tied to the model's inputs, "
        "or Keras would lose the layer."
    ),
    before="x = x + tf.layers.Dense(6)(tf.ones([1, 2]))",
    after='x = x + tf.keras.layers.Dense(6, name=scoped(default="dense"))(tied(tf.ones([1, 2])))',
)

_LAYER_CLASSES = ("tf.keras.layers.", "tf.layers.", "snt.", "tf.keras.Sequential", "tf.keras.Model")
_INTERNALS = {
    "kernel", "bias", "embeddings", "gamma", "beta", "w", "b", "weights", "variables",
    "trainable_variables", "trainable_weights", "scope_name", "updates",
}  # fmt: skip


def take_inputs(given: Arguments, name: str = "inputs") -> str:
    """Takes the tensor that a layer with weights is applied to."""
    site, source = given.site, given.node(name)
    code = given.need(name)
    if (
        source
        and site.runs_at_construction
        and not is_always_symbolic(site.flow, site.module, source)
    ):
        return _tied(site, code)
    return code


def _tied(site: Site, code: str) -> str:
    site.group.require("scoped")
    return f"{site.helper('tied')}({code})"


def _tie(site: Site, source: cst.CSTNode) -> str:
    return _tied(site, site.code(source))


def _made_by(site: Site, node: cst.CSTNode) -> list[str]:
    """The library layer classes that `node` may be an instance of."""
    made = (site.names.callee(*at) or "" for at in site.flow.candidates(site.module, node))
    return [
        name
        for name in made
        if name.startswith(_LAYER_CLASSES) and name.rpartition(".")[2][:1].isupper()
    ]


@RULE.on_node(cst.Call)
def tie_constants(site: Site, call: cst.Call) -> None:
    if not call.args or call.args[0].star or site.callee(call) or not site.runs_at_construction:
        return
    made = _made_by(site, call.func)
    if not made:
        return
    flags = (arg.value for arg in call.args if arg.keyword and arg.keyword.value == "training")
    if "tf.keras.Sequential" in made and any(
        site.flow.is_symbolic(site.module, flag) for flag in flags
    ):
        site.decline(
            call, codes.UNKNOWN_ARGUMENT, "a `Sequential` cannot take a tensor as `training`"
        )
    for source in elements(call.args[0].value) or [call.args[0].value]:
        if not is_always_symbolic(site.flow, site.module, source):
            site.replace(source, functools.partial(_tie, site, source))


@RULE.on_node(cst.Attribute)
def reject_internals(site: Site, node: cst.Attribute) -> None:
    if (
        node.attr.value not in _INTERNALS
        or not site.runs_at_construction
        or not _made_by(site, node.value)
    ):
        return
    if not any(site.callee(above) == "builtins.print" for above in site.module.ancestors(node)):
        site.decline(node, codes.UNTRACKED, f"`{site.module.code(node)}` is used outside its layer")


@RULE.on_node(cst.Lambda)
def reject_captured_tensors(site: Site, node: cst.Lambda) -> None:
    module = site.module
    if (
        site.callee(module.parent[module.parent[node]]) != "tf.keras.layers.Lambda"
        or not site.runs_at_construction
    ):
        return
    for name in (name for name in walk(node.body) if isinstance(name, cst.Name)):
        bindings = (
            module.lookup(name.value, name) if name in module.reads.get(name.value, ()) else []
        )
        is_outer = bindings and not module.contains(node, bindings[0].scope)
        if is_outer and site.flow.is_symbolic(module, name):
            site.decline(
                name,
                codes.UNTRACKED,
                f"a `Lambda` layer uses `{name.value}` without being given it",
            )
