"""Keras records only what hangs on its inputs, so a variable or a constant needs one in reach."""

from __future__ import annotations

import itertools

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic
from rnn_migrate.analysis.hooks.flow import Flow, key_of
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.hooks.search import FAILS, HOLDS, Condition
from rnn_migrate.analysis.hooks.value_graph import operands
from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.syntax import assignment, is_name, parameters, string_value
from rnn_migrate.rules.site import Site

# Calls that give one tensor, by how their names begin.
_GIVE_A_TENSOR = (
    "tf.layers.dense", "tf.layers.conv", "tf.layers.flatten", "tf.layers.max_", "tf.layers.batch_",
    "tf.layers.dropout", "slim.fully", "slim.conv", "slim.flatten", "slim.max_", "rllib.linear",
    "rllib.flatten", "rllib.add_time_dimension", "tf.nn.relu", "tf.nn.elu", "tf.nn.tanh",
    "tf.nn.sigmoid", "tf.nn.softmax", "tf.nn.conv", "tf.tanh", "tf.sigmoid", "tf.reshape",
    "tf.concat", "tf.stack", "tf.matmul", "tf.cast", "tf.to_float", "tf.expand_dims",
    "tf.squeeze", "tf.transpose", "tf.reduce_", "tf.one_hot", "tf.identity",
)  # fmt: skip
_BRANCHES = (cst.If, cst.IfExp, cst.BooleanOperation, cst.For, cst.While)
_CELL_STEPS = ("call", "__call__")


def anchor(site: Site, node: cst.CSTNode) -> str:
    """Code for a tensor, or a structure of them, that can be read where `node` is."""
    if site.needs.scoped:
        return f'{site.helper("current")}("input")'
    found = anchor_for(site, node)
    assert found, "no tensor is in reach"
    return found if isinstance(found, str) else site.code(found)


def anchor_for(site: Site, node: cst.CSTNode) -> str | cst.CSTNode | None:
    module, function = site.module, function_of(site.module, node)
    if not isinstance(function, cst.FunctionDef) or "tf.keras.Input" in site.group.library_names:
        return None
    own, variables = parameters(function), module.bindings[function]
    holder = next(
        (n for n in module.ancestors(node) if module.parent.get(n) is function.body), None
    )
    if holder is None:
        return None
    earlier = function.body.body[: [*function.body.body].index(holder)]
    targets = (target for target, _ in filter(None, map(assignment, earlier)))
    for name in (*(parameter.name for parameter in own), *targets):
        if isinstance(name, cst.Name) and module.lookup(name.value, node) == variables[name.value]:
            is_tensor = not site.flow.holds(_may_be_no_tensor)(module, name)
            is_tensor = is_tensor or _is_used_as_tensor(site, variables[name.value])
            if is_tensor and is_always_symbolic(site.flow, module, name):
                return name.value
    if _is_cell_method(site.flow, module, function) and function.name.value != "__init__":
        has_call = site.helper_class and not site.helper_class.owner_of("__call__")
        return f"{own[0].name.value}.step_inputs" if has_call else None
    if function.name.value != HOOKS[0] or len(variables[own[1].name.value]) > 1:
        return None
    lookups = (module.parent[use] for use in module.uses(variables[own[1].name.value][0]))
    return next((n for n in lookups if _is_observation(site.flow, module, n)), own[1].name.value)


def _is_used_as_tensor(site: Site, bindings: list[Binding]) -> bool:
    """Whether a variable that is set once is, on every path, used as only a tensor can be."""
    module, function = site.module, bindings[0].scope
    for use in module.uses(bindings[0]) if len(bindings) == 1 else ():
        taker, call = site.given_to(use), module.parent[module.parent[use]]
        around = itertools.takewhile(lambda node: node is not function, module.ancestors(use))
        is_taken = taker.startswith(_GIVE_A_TENSOR) and taker not in ("tf.concat", "tf.stack")
        is_first = is_taken and cst.ensure_type(call, cst.Call).args[0].value is use
        is_measured = is_name(getattr(module.parent[use], "attr", None), "shape", "get_shape")
        if (is_first or is_measured) and not any(isinstance(n, _BRANCHES) for n in around):
            return True
    return False


def _may_be_no_tensor(flow: Flow, module: Module, node: cst.CSTNode) -> Condition:
    """Nor a structure of tensors."""
    values = flow.values(module, node)
    if isinstance(node, cst.Param):
        function = module.scope_of(node)
        assert isinstance(function, cst.FunctionDef | cst.Lambda)
        name = function.name.value if isinstance(function, cst.FunctionDef) else ""
        is_step = name in _CELL_STEPS and _is_cell_method(flow, module, function)
        if (is_step or name == HOOKS[1]) and parameters(function)[1:2] == [node]:
            return FAILS
        return (1, [values]) if values.items and flow.knows_callers(function) else HOLDS
    if _is_observation(flow, module, node):
        return FAILS
    if (flow.names.callee(module, node) or "").startswith(_GIVE_A_TENSOR):
        return FAILS
    if isinstance(node, cst.BinaryOperation):
        return 2, [(module, part) for part in operands(node)]
    if isinstance(node, cst.Subscript):
        return 1, [(module, node.value)]
    bindings = module.lookup(node.value, node) if isinstance(node, cst.Name) else []
    is_unpacked = any(binding.kind == "part" and binding.value is None for binding in bindings)
    return (1, [values]) if values.items and not is_unpacked else HOLDS


def _is_observation(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    mapping, key = key_of(node) or (None, None)
    is_read = mapping and string_value(key) == "obs" and not module.is_target(node)
    return bool(mapping and is_read and flow.may_be_hooks_input(module, mapping))


def _is_cell_method(flow: Flow, module: Module, function: cst.CSTNode) -> bool:
    cls = flow.classes.holding(module, function)
    is_cell = cls and any(base.endswith("RNNCell") for base in cls.library_bases)
    return bool(cls and is_cell and module.scope_of(function) is cls.node)
