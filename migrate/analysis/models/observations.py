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
from rnn_migrate.analysis.syntax import dotted, index_of, is_name, parameters, string_value, walk

_INPUTS, _INPUT_LAYER = ("inputs", "input_tensor"), "tf.keras.layers.InputLayer"
_TAKE_AN_IMAGE = ("tf.layers.conv2d", "slim.conv2d", "tf.keras.layers.Conv2D", "snt.Conv2D")
# Each of these failed on a dict or a list.
_TAKE_ONE_TENSOR = (
    *_TAKE_AN_IMAGE, "tf.layers.dense", "tf.layers.flatten", "slim.fully_connected", "slim.flatten",
    "rllib.linear", "rllib.flatten", "tf.keras.layers.Dense", "tf.keras.layers.Flatten",
    "snt.Linear", "rllib.FullyConnectedNetwork", "rllib.VisionNetwork", _INPUT_LAYER,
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


def reads_only_observation(model: Model) -> bool:
    """Whether only RLlib calls its hook, which wants nothing else of the input dict."""
    if model.hook_name != HOOKS[0] or model.cls.bases or model.has_subclasses:
        return False
    hook = next(iter(model.inherited(HOOKS[0])), None)
    if not hook or not isinstance(method := hook.node, cst.FunctionDef):
        return False
    is_called = any(hook in units for units in model.build.targets.values())
    if is_called or len(own := parameters(method)) != 4 or own[1].annotation:
        return False
    is_documented = own[1].name.value in (method.get_docstring() or "")
    return not is_documented and observation_lookups(method) is not None


def reads_other_inputs(model: Model) -> bool:
    return any(
        string_value(index_of(node)) != "obs" and _is_input_dict(hook, node.value)
        for hook in model.inherited(HOOKS[0])
        for node in hook.nodes
        if isinstance(node, cst.Subscript)
    )


def observation_lookups(hook: cst.FunctionDef) -> list[cst.Subscript] | None:
    """Each `input_dict["obs"]`. None if the hook does anything else with that name."""
    name, nodes = parameters(hook)[1].name.value, list(walk(hook.body))
    lookups = [
        node
        for node in nodes
        if isinstance(node, cst.Subscript)
        and is_name(node.value, name)
        and string_value(index_of(node)) == "obs"
    ]
    stores = (getattr(node, "target", None) for node in nodes)
    stored = {part for target in stores if target for part in _targets(target)}
    is_all = len(lookups) == sum(is_name(node, name) for node in nodes)
    return lookups if is_all and stored.isdisjoint(lookups) else None


def _targets(target: cst.CSTNode) -> list[cst.CSTNode]:
    parts = getattr(target, "elements", ())
    return [target, *(inner for part in parts for inner in _targets(part.value))]


def has_nested_space(model: Model) -> bool:
    """Whether a ModelV2's constructor always looks inside its space, which RLlib flattened."""
    for unit in model.inherited("__init__"):
        own = parameters(cst.ensure_type(unit.node, cst.FunctionDef))[1:2]
        spaces = {"obs_space", "original_space", *(each.name.value for each in own)}
        for node in unit.nodes:
            if isinstance(node, cst.Return):
                break
            if isinstance(node, cst.Attribute) and node.attr.value in ("spaces", "original_space"):
                is_space = (dotted(node.value) or "").rpartition(".")[2] in spaces
                if is_space and _always_runs(unit, node) and not unit.module.is_target(node):
                    return True
    return False


def _is_given_to(model: Model, layers: Collection[str]) -> bool:
    callee = model.graph.classes.names.callee
    for hook in model.inherited(model.hook_name or ""):
        for call in hook.calls:
            name = callee(hook.module, call.func) or callee(hook.module, call)
            if name in layers and name in BUILT_IN_NETWORKS and call.args:
                if _always_runs(hook, call) and _is_input_dict(hook, call.args[0].value):
                    return True
            is_made_here = name and name.rpartition(".")[2][0].isupper() and name != _INPUT_LAYER
            if name in layers and isinstance(call.func, cst.Call) == is_made_here:
                given = (a for a in call.args if not a.keyword or is_name(a.keyword, *_INPUTS))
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
