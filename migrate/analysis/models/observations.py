"""What a hook's own code shows about its observation, where no scenario gives the space."""

from __future__ import annotations

from collections.abc import Collection

import libcst as cst

from rnn_migrate.analysis.hooks.flow import key_of, mutated
from rnn_migrate.analysis.hooks.order import reaching
from rnn_migrate.analysis.libraries import BUILT_IN_NETWORKS
from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import index_of, is_name, parameters, string_value

_TAKE_AN_IMAGE = ("tf.layers.conv2d", "slim.conv2d", "tf.keras.layers.Conv2D", "snt.Conv2D")
# Each of these failed on a dict or a list.
_TAKE_ONE_TENSOR = (
    *_TAKE_AN_IMAGE, "tf.layers.dense", "tf.layers.flatten", "slim.fully_connected", "slim.flatten",
    "rllib.linear", "rllib.flatten", "tf.keras.layers.Dense", "tf.keras.layers.Flatten",
    "snt.Linear", "rllib.FullyConnectedNetwork", "rllib.VisionNetwork",
)  # fmt: skip
_MAY_NOT_RUN = (cst.If, cst.IfExp, cst.Try, cst.BooleanOperation, cst.Lambda)


def takes_one_tensor(model: Model) -> bool:
    """Whether the hook always hands the whole observation to a layer: it is no Dict or Tuple."""
    return _is_given_to(model, _TAKE_ONE_TENSOR)


def takes_an_image(model: Model) -> bool:
    return _is_given_to(model, _TAKE_AN_IMAGE)


def takes_parts(model: Model) -> bool:
    """Whether the hook always looks up a part of the observation by name: it is a Dict."""
    return any(
        string_value(index_of(node)) and _is_observation(hook, node.value)
        for hook in model.inherited(HOOKS[0])
        for node in hook.nodes
        if isinstance(node, cst.Subscript) and _always_runs(hook, node)
    )


def _is_given_to(model: Model, layers: Collection[str]) -> bool:
    callee = model.graph.classes.names.callee
    for hook in model.inherited(model.hook_name or ""):
        for call in hook.calls:
            name = callee(hook.module, call.func) or callee(hook.module, call)
            if name in layers and name in BUILT_IN_NETWORKS and call.args:
                if _always_runs(hook, call) and _is_input_dict(hook, call.args[0].value):
                    return True
            is_made_here = name and name.rpartition(".")[2][0].isupper()
            if name in layers and isinstance(call.func, cst.Call) == is_made_here:
                given = (a for a in call.args if not a.keyword or a.keyword.value == "inputs")
                first = next(given, None)
                if first and _always_runs(hook, call) and _is_observation(hook, first.value):
                    return True
    return False


def _always_runs(hook: Unit, node: cst.CSTNode) -> bool:
    around = (n for n in hook.module.ancestors(node) if hook.module.contains(hook.node, n))
    return not any(isinstance(above, _MAY_NOT_RUN) for above in around)


def _is_observation(hook: Unit, node: cst.CSTNode, depth: int = 3) -> bool:
    """Or slices of it, or a variable that holds it until, in a loop, it holds a layer's result."""
    module, method = hook.module, cst.ensure_type(hook.node, cst.FunctionDef)
    if isinstance(node, cst.Name):
        found = [
            b for b in reaching(module, node) if not (b.value and module.contains(b.value, node))
        ]
        if [binding.node for binding in found] == parameters(method)[1:2]:
            return method.name.value == HOOKS[1]
        values = [
            binding.value if binding.kind == "assign" and depth else None for binding in found
        ]
        return bool(values) and all(v and _is_observation(hook, v, depth - 1) for v in values)
    if isinstance(node, cst.Subscript) and len(node.slice) > 1:
        are_slices = all(isinstance(part.slice, cst.Slice) for part in node.slice)
        return are_slices and _is_observation(hook, node.value, depth)
    mapping, key = key_of(node) or (None, None)
    return string_value(key) == "obs" and _is_input_dict(hook, mapping)


def _is_input_dict(hook: Unit, node: cst.CSTNode | None) -> bool:
    """As RLlib gave it."""
    if not isinstance(node, cst.Name) or not isinstance(hook.node, cst.FunctionDef):
        return False
    is_given = [b.node for b in reaching(hook.module, node)] == parameters(hook.node)[1:2]
    changed = (mutated(hook.module, other) for other in hook.nodes)
    return is_given and not any(is_name(part, node.value) for part in changed)
