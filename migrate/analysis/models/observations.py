"""What a hook's own code shows about its observation, where no scenario gives the space."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.hooks.flow import key_of
from rnn_migrate.analysis.hooks.order import reaching
from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import parameters, string_value

# Each of these failed on a dict or a list.
_TAKE_ONE_TENSOR = (
    "tf.layers.dense", "tf.layers.conv2d", "tf.layers.flatten", "slim.fully_connected",
    "slim.conv2d", "rllib.linear", "rllib.flatten",
)  # fmt: skip
_MAY_NOT_RUN = (cst.If, cst.IfExp, cst.Try, cst.BooleanOperation, cst.Lambda)


def takes_one_tensor(model: Model) -> bool:
    """Whether the hook always hands the whole observation to a layer: it is no Dict or Tuple."""
    for hook in model.inherited(HOOKS[0]):
        module, method = hook.module, cst.ensure_type(hook.node, cst.FunctionDef)
        for call in hook.calls:
            if model.graph.classes.names.callee(module, call) in _TAKE_ONE_TENSOR and call.args:
                around = (n for n in module.ancestors(call) if module.contains(method, n))
                is_certain = not any(isinstance(n, _MAY_NOT_RUN) for n in around)
                if is_certain and _is_observation(module, method, call.args[0].value):
                    return True
    return False


def _is_observation(module: Module, hook: cst.FunctionDef, node: cst.CSTNode) -> bool:
    """Or a variable that holds it until, in a loop, it holds the layer's result."""
    if isinstance(node, cst.Name):
        values = [binding.value for binding in reaching(module, node)]
        earlier = [value for value in values if not (value and module.contains(value, node))]
        if len(earlier) != 1 or not earlier[0]:
            return False
        node = earlier[0]
    mapping, key = key_of(node) or (None, None)
    given = reaching(module, mapping) if isinstance(mapping, cst.Name) else []
    return string_value(key) == "obs" and [b.node for b in given] == parameters(hook)[1:2]
