"""What holds of a value on every path, where `Flow` tells what may hold."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.flow import Flow, Located, is_static_read, operands
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.names import Defined
from rnn_migrate.analysis.sizes import sizes_turning_negative
from rnn_migrate.analysis.syntax import is_name

_STATIC_CALLS = ("builtins.len", "builtins.int", "tf.keras.backend.int_shape")


def is_always_symbolic(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Keras records only what is computed from its inputs. Anything else runs once."""
    refuted: set[cst.CSTNode] = set()
    assumed: set[cst.CSTNode] = set()  # `x = f(x)` is as certain as the other values of `x`.

    def check(module: Module, node: cst.CSTNode) -> bool:
        if node not in refuted and node not in assumed:
            assumed.add(node)
            if not decide(module, node):
                refuted.add(node)
        return node not in refuted

    def decide(module: Module, node: cst.CSTNode) -> bool:
        if is_static_read(node) or flow.names.callee(module, node) in _STATIC_CALLS:
            return False
        if node in sizes_turning_negative(flow):  # The rules make a constant of it.
            return False
        if flow.is_tensor_source(module, node):
            return True
        if isinstance(node, cst.IfExp):
            return check(module, node.body) and check(module, node.orelse)
        if sources := [at for at in flow.sources(module, node) if not _is_filled_later(at[1])]:
            return all(check(*at) for at in sources)
        return any(check(module, part) for part in operands(node))

    # A conclusion may rest on an assumption that fell later, so go on until none falls.
    count = -1
    while count != len(refuted):
        count = len(refuted)
        assumed.clear()
        check(module, node)
    return node not in refuted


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
