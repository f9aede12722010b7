"""Which values are tensors themselves, and not a counter, a key or a size that came with one."""

from __future__ import annotations

import re

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.search import FAILS, HOLDS, Condition
from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.syntax import index_of, string_value

_INPUTS = ("obs", "obs_flat", "prev_actions", "prev_rewards")
_NO_TENSOR = re.compile(
    r"dimension|nest\.|is_|int_shape|ndim|scope|\.[A-Z]\w*$|izer|eagerly|_format|floatx|dtype"
)


def is_tensor(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return flow.holds(_gives_tensor)(module, node)


def is_live_tensor(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """One that depends on the model's inputs or variables."""
    return is_tensor(flow, module, node) and flow.is_symbolic(module, node)


def _gives_tensor(flow: Flow, module: Module, node: cst.CSTNode) -> Condition:
    name = flow.names.callee(module, node) or ""
    if library_of(name) in TENSOR_LIBRARIES:
        return FAILS if _NO_TENSOR.search(name) else HOLDS
    if isinstance(node, cst.Name):
        bindings = module.lookup(node.value, node)
        is_whole = bool(bindings) and bindings[0].kind in ("assign", "param")
        return (
            (1, [flow.values(module, node)]) if is_whole and not _is_filled(bindings[0]) else FAILS
        )
    if isinstance(node, cst.Param):
        return 1, [flow.values(module, node)]
    if isinstance(node, cst.BinaryOperation):
        return 1, [(module, node.left), (module, node.right)]
    if isinstance(node, cst.Subscript):
        is_input = string_value(index_of(node)) in _INPUTS
        return HOLDS if is_input else (1, [(module, node.value)])
    made = flow.names.callee(module, node.func) if isinstance(node, cst.Call) else None
    return HOLDS if (made or "").startswith("tf.keras.layers.") else FAILS


def _is_filled(binding: Binding) -> bool:
    """`Flow` gives a container's items among its values."""
    return isinstance(binding.value, cst.List | cst.Dict | cst.Tuple)
