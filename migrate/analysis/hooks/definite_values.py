"""What holds of a value on every path, where `Flow` tells what may hold."""

from __future__ import annotations

import functools
import re

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, Located, is_static_read
from rnn_migrate.analysis.hooks.search import FAILS, HOLDS, Condition, Values
from rnn_migrate.analysis.hooks.sizes import sizes_turning_negative
from rnn_migrate.analysis.hooks.value_graph import operands
from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.names import Defined
from rnn_migrate.analysis.syntax import is_name

_STATIC_CALLS = ("builtins.len", "builtins.int", "tf.keras.backend.int_shape")
_NO_ROWS = (cst.BaseString, cst.Ellipsis)
_KEEP_THE_BATCH = re.compile(
    r"slim\.|rllib\.|tf\.(layers\.|nn\.(?!moments|l2_loss)|(keras\.backend\.)?"
    r"(shape|concat|cast|to_float|tanh|sigmoid|exp|matmul|split|identity|one_hot|\w+_like)$)"
)


def is_always_symbolic(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Keras records only what is computed from its inputs. Anything else runs once."""
    return not flow.holds(_may_be_constant)(module, node)


def _may_be_constant(flow: Flow, module: Module, node: cst.CSTNode) -> Condition:
    """`x = f(x)` is as certain as the other values of `x`."""
    if is_static_read(node) or flow.names.callee(module, node) in _STATIC_CALLS:
        return HOLDS
    if node in sizes_turning_negative(flow):  # The rules make a constant of it.
        return HOLDS
    if flow.is_tensor_source(module, node):
        return FAILS
    if isinstance(node, cst.IfExp):
        return 1, [(module, node.body), (module, node.orelse)]
    if (values := _real(flow.values(module, node))).items:
        return 1, [values]
    parts = operands(node)
    return len(parts), [(module, part) for part in parts]


@functools.lru_cache(maxsize=4096)
def _real(values: Values) -> Values:
    return Values([at for at in values.items if not _is_filled_later(at[1])])


def settled(flow: Flow, module: Module, node: cst.CSTNode) -> Located:
    """What a variable or parameter always holds, spelled alike everywhere; or else `node`."""
    pending: list[Located] = [(module, node)]
    seen: set[cst.CSTNode] = set()
    found: dict[str, Located] = {}
    while pending:
        at, value = pending.pop()
        if value in seen:
            continue
        seen.add(value)
        meaning = flow.names.resolve(at, value)
        if not isinstance(meaning, Defined):
            found[getattr(meaning, "name", None) or at.code(value)] = at, value
            continue
        for binding in meaning.bindings:
            # A global may be set from anywhere.
            if (
                binding.kind == "assign"
                and binding.value
                and binding.scope is not meaning.module.tree
            ):
                pending.append((meaning.module, binding.value))
            elif isinstance(binding.node, cst.Param) and flow.knows_callers(binding.scope):
                pending += flow.sources(meaning.module, binding.node)
            else:
                return module, node
    return next(iter(found.values())) if len(found) == 1 else (module, node)


def _is_filled_later(node: cst.CSTNode) -> bool:
    return is_name(node, "None") or (isinstance(node, (cst.List, cst.Dict)) and not node.elements)


def is_number(flow: Flow, module: Module, value: cst.CSTNode) -> bool:
    """Whether it is worked out from plain numbers alone."""
    steps = (cst.Name, cst.BaseNumber, cst.UnaryOperation, cst.BinaryOperation)
    return all(
        flow.sources(at, node) if isinstance(node, cst.Param) else isinstance(node, steps)
        for at, node in flow.origins(module, value)
    )


def may_lack_the_batch(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Whether a tensor's shape, or a list of sizes, may be the same for every batch."""
    return flow.holds(_may_be_fixed)(module, node)


def _may_be_fixed(flow: Flow, module: Module, node: cst.CSTNode) -> Condition:
    name = flow.names.callee(module, node) or ""
    if flow.is_tensor_source(module, node):
        function = getattr(module.scope_of(node), "name", None)
        # A parameter that no call fills may be a row of `map_fn`.
        is_row = isinstance(node, cst.Param) and not is_name(function, *HOOKS)
        return HOLDS if is_row or name.lower().endswith("variable") else FAILS
    is_reshaped = name.endswith(".reshape") and "-1" in module.code(node)
    if is_static_read(node) or (name and not is_reshaped and not _KEEP_THE_BATCH.match(name)):
        return HOLDS
    if isinstance(node, cst.Subscript) and _takes_one_row(flow, module, node):
        return HOLDS
    if isinstance(node, cst.IfExp):
        return 1, [(module, node.body), (module, node.orelse)]
    if (values := _real(flow.values(module, node))).items:
        return 1, [values]
    parts = [node.args[0]] if name == "tf.matmul" and isinstance(node, cst.Call) else operands(node)
    return len(parts), [(module, part) for part in parts]


def _takes_one_row(flow: Flow, module: Module, item: cst.Subscript) -> bool:
    first = item.slice[0].slice
    is_row = isinstance(first, cst.Index) and not isinstance(first.value, _NO_ROWS)
    return is_row and flow.names.callee(module, item.value) != "tf.shape"
