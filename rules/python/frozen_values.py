"""Values that a graph computed anew on each pass, and that today would be computed only once."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.deferred import kept_by_lambdas
from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic, may_lack_the_batch
from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import FUNCTIONS
from rnn_migrate.analysis.syntax import is_name
from rnn_migrate.knowledge.tensorflow_names import TODAY
from rnn_migrate.rules import codes
from rnn_migrate.rules.keras.layer_inputs import tie
from rnn_migrate.rules.python.graph_mode import runs_in_a_pass
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.sampling import DRAWS, RULE, VARIABLES, only_initializes
from rnn_migrate.rules.tf1.shapes import sees_keras_tensors
from rnn_migrate.rules.tf1.side_effects import runs_once

_PLAIN_DROPOUTS = ("tf.nn.dropout", "tf.keras.backend.dropout")
_DROPOUTS = (*_PLAIN_DROPOUTS, "tf.layers.dropout", "slim.dropout")


@RULE.on_unit
def check_hook(site: Site, unit: Unit) -> None:
    if not site.runs_at_construction:
        return
    for call in unit.calls:
        for constant in constants_among(site, call):
            site.replace(constant, functools.partial(tie, site, constant))
        if _draws_from_initializer(site, call):
            site.decline(call, codes.UNTRACKED, "an initializer is called to draw values")
    for node in unit.references:
        above = site.module.parent[node]
        is_named = getattr(above, "func", None) is node or isinstance(above, cst.Attribute)
        if site.external(node) in DRAWS and not is_named and not _is_alias(site, above):
            message = f"`{site.module.code(node)}` is not called in place, so its draw may freeze"
            site.decline(node, codes.UNTRACKED, message)


def _draws_from_initializer(site: Site, call: cst.Call) -> bool:
    """In the hook itself: a function elsewhere that does so is usually an initializer too."""
    function = site.module.scope_of(call)
    if not isinstance(function, cst.FunctionDef) or function.name.value not in HOOKS:
        return False
    is_initializer = any("initializer" in name for name in site.makers(call.func))
    return is_initializer and not only_initializes(site, call)


def _is_alias(site: Site, node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Assign) and site.external(node.targets[0].target) in DRAWS


def constants_among(site: Site, call: cst.Call) -> Iterator[cst.CSTNode]:
    """Dropout of a constant is the usual way to draw a mask."""
    if site.callee(call) in _DROPOUTS and site.runs_at_construction and runs_once(site, call):
        named = (arg for arg in call.args if is_name(arg.keyword, "x", "inputs"))
        for arg in [*named, *call.args][:1]:
            is_constant = not arg.star and not is_always_symbolic(site.flow, site.module, arg.value)
            if is_constant and not only_initializes(site, call):
                yield arg.value


@RULE.on_unit
def check_constructor(site: Site, unit: Unit) -> None:
    """An early ModelV2 made graph nodes in `__init__`, where "tf2" computes plain values."""
    function = unit.node
    if site.in_modelv1 or not isinstance(function, cst.FunctionDef):
        return
    if function.name.value != "__init__":
        return
    for node in unit.nodes:
        if isinstance(node, cst.Call | cst.BinaryOperation) and _runs_with(site, function, node):
            if what := _live_part(site, node):
                message = f"{what} in `__init__` would keep its first value"
                site.decline(node, codes.UNTRACKED, message)


@RULE.on_unit
def check_noise_in_keras_model(site: Site, unit: Unit) -> None:
    """There TensorFlow 1 drew noise of a fixed shape only once, and "tf2" does on each pass."""
    noisy = [call for call in unit.calls if site.callee(call) in (*DRAWS, *_PLAIN_DROPOUTS)]
    if not noisy or site.in_modelv1 or site.helper_class or not site.ran_on_tensorflow_1:
        return
    for call in noisy if sees_keras_tensors(site) else ():
        if runs_in_a_pass(site, call) or only_initializes(site, call) or not call.args:
            continue
        shapes = [arg.value for arg in call.args if is_name(arg.keyword, "shape", "noise_shape")]
        is_fixed = may_lack_the_batch(site.flow, site.module, [*shapes, call.args[0].value][0])
        is_kept = not kept_by_lambdas(site.flow).isdisjoint(site.module.ancestors(call))
        if is_fixed and not is_kept and is_always_symbolic(site.flow, site.module, call):
            site.decline(call, codes.UNTRACKED, "a Keras model may have drawn this only once")


def _runs_with(site: Site, function: cst.FunctionDef, node: cst.CSTNode) -> bool:
    around = (above for above in site.module.ancestors(node) if isinstance(above, FUNCTIONS))
    return next(around) is function


def _live_part(site: Site, node: cst.Call | cst.BinaryOperation) -> str | None:
    name = site.callee(node)
    if isinstance(node, cst.BinaryOperation):
        operands = [node.left, node.right]
    elif name.removeprefix("tf.") in TODAY:
        operands = [arg.value for arg in node.args]
    else:
        operands = []
    made = (at for part in operands for at in site.flow.sources(site.module, part))
    if any(site.names.callee(*at) in VARIABLES for at in made):
        return None if only_initializes(site, node) else "what is computed from a variable"
    if name in DRAWS and not is_always_symbolic(site.flow, site.module, node):
        return None if only_initializes(site, node) else "a random draw"
    return None
