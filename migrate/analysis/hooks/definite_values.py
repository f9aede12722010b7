"""What holds of a value on every path, where `Flow` tells what may hold."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, Located, is_static_read
from rnn_migrate.analysis.hooks.search import FAILS, HOLDS, Condition, Values
from rnn_migrate.analysis.hooks.sizes import sizes_turning_negative
from rnn_migrate.analysis.hooks.value_graph import operands
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.names import Defined
from rnn_migrate.analysis.syntax import is_name

_STATIC_CALLS = ("builtins.len", "builtins.int", "tf.keras.backend.int_shape")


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
