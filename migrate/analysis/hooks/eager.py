"""Code that goes by what a graph's tensor lacked and an eager one has: a batch size and a value."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, is_static_read, key_of
from rnn_migrate.analysis.hooks.kinds import ORDERS, is_live_tensor, is_tensor
from rnn_migrate.analysis.hooks.search import FAILS, HOLDS, Condition, Stop
from rnn_migrate.analysis.hooks.shown import is_only_shown, written_out
from rnn_migrate.analysis.hooks.sizes import is_dynamic_shape, is_static_shape, truth_tested
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import children, index_of, is_name, literal, walk

_INT_SHAPE = "tf.keras.backend.int_shape"
_KEEPING = ("as_list", "dims", "value", "is_fully_defined", "num_elements")
_PASSING = {
    *(f"builtins.{name}" for name in ("int", "list", "tuple", "enumerate", "zip", "any", "all")),
    "tf.compat.dimension_value",
}
_BRANCHES = (cst.If, cst.IfExp, cst.BooleanOperation, cst.While, cst.CompIf)
_ASKING = {
    *_BRANCHES, cst.Try, cst.Comparison, cst.Call, cst.UnaryOperation, cst.BinaryOperation,
    cst.FormattedStringExpression,
}  # fmt: skip
_READING = ("numpy.", *(f"builtins.{name}" for name in ("float", "int", "len", "list", "iter")))


def eager_hazard(flow: Flow, module: Module, node: cst.CSTNode) -> str | None:
    if type(node) not in _ASKING:
        return None
    if isinstance(node, cst.Try) and node.handlers:
        read = (value for part in walk(node.body) for value in _values_read(flow, module, part))
        if any(is_live_tensor(flow, module, value) for value in read):
            return "catches the error that asking for a tensor's value raised"
    if _depends_on_batch_size(flow, module, node):
        return "depends on the batch size being unknown"
    return None


def _values_read(flow: Flow, module: Module, node: cst.CSTNode) -> list[cst.BaseExpression]:
    """What `node` needs the numbers of."""
    if isinstance(node, cst.Attribute):
        return [node.value] if node.attr.value in ("numpy", "eval") else []
    if isinstance(node, cst.For | cst.CompFor):
        return [node.iter]
    if isinstance(node, cst.Call) and (flow.names.callee(module, node) or "").startswith(_READING):
        return [arg.value for arg in node.args]
    tested = truth_tested(node)
    if isinstance(tested, cst.Comparison) and isinstance(tested.comparisons[0].operator, ORDERS):
        return [tested.left, tested.comparisons[0].comparator]
    return [tested] if tested else []


def _depends_on_batch_size(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Whether `node` is a test or a `try` that may come out otherwise once the size is known."""
    asked: list[cst.BaseExpression]
    if isinstance(node, cst.Try):
        asked = [part for part in walk(node.body) if isinstance(part, cst.Subscript | cst.Call)]
    elif isinstance(node, cst.Comparison):
        asked = [node.left, node.comparisons[0].comparator]
    elif flow.names.callee(module, node) == "builtins.isinstance":
        asked = [cst.ensure_type(node, cst.Call).args[0].value]
    elif lookup := key_of(node):
        asked = [lookup[1]]
    elif written := written_out(flow, module, node):
        asked = written
    else:
        asked = list(filter(None, [truth_tested(node)]))
    asked = [part for part in asked if flow.may_come_from(_reads_a_shape, module, part)]
    if not any(flow.holds(_has_batch_size)(module, part) for part in asked):
        return False
    if module.enclosing(node, cst.Assert) or is_only_shown(flow, module, node):
        return False
    around = (node, *module.ancestors(node))
    choice = next(n for n in around if isinstance(n, (*_BRANCHES, cst.Try, cst.BaseStatement)))
    return not all(_only_picks_sizes(flow, module, part) for part in _outcomes(module, choice))


def _reads_a_shape(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return is_static_read(node) or flow.names.callee(module, node) == _INT_SHAPE


def _has_batch_size(flow: Flow, module: Module, node: cst.CSTNode) -> Condition:
    """Of the size itself, and of a shape or list that holds it."""
    name = flow.names.callee(module, node)
    if isinstance(node, cst.Subscript):
        part = node.slice[0].slice
        first = part.lower if isinstance(part, cst.Slice) else index_of(node)
        is_later = first and isinstance(axis := literal(module.code(first)), int) and axis != 0
        return FAILS if is_later else (1, [(module, node.value)])
    if isinstance(node, cst.Name):
        bindings = module.lookup(node.value, node)
        is_unpacked_later = bindings and all(binding.position for binding in bindings)
        return FAILS if is_unpacked_later else (1, [flow.values(module, node)])
    if name == _INT_SHAPE or is_static_shape(flow, module, node):
        return HOLDS
    parts: Sequence[cst.CSTNode] = ()
    if isinstance(node, cst.Attribute):
        parts = [node.value] if node.attr.value in _KEEPING else []
    elif isinstance(node, cst.Call):
        parts = [arg.value for arg in node.args] if name in _PASSING else [node.func]
    elif isinstance(node, cst.BinaryOperation):
        parts = [node.left, node.right]
    elif isinstance(node, cst.ListComp | cst.GeneratorExp):
        parts = [node.elt]
    stops: list[Stop] = [(module, part) for part in parts]
    return 1, [*stops, flow.values(module, node)]


def _outcomes(module: Module, choice: cst.CSTNode) -> list[cst.CSTNode]:
    if isinstance(choice, cst.BooleanOperation):
        above = module.parent[choice]
        is_test = truth_tested(above) is choice
        return _outcomes(module, above) if is_test else [choice.right]
    if isinstance(choice, cst.If | cst.IfExp | cst.While):
        return list(filter(None, [choice.body, choice.orelse]))
    return (
        [choice.body, *choice.handlers] if isinstance(choice, cst.Try) else [module.parent[choice]]
    )


def _only_picks_sizes(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """As code does that takes the static size where there is one, and else `tf.shape`'s or -1."""
    if flow.may_be(is_dynamic_shape, module, node) or is_static_shape(flow, module, node):
        return True
    if isinstance(node, cst.Raise | cst.Assert | cst.AssignTarget) or module.code(node) == "-1":
        return True
    if isinstance(node, cst.Subscript):
        return _only_picks_sizes(flow, module, node.value)
    if isinstance(node, cst.BaseNumber | cst.BaseString) or is_name(node, "True", "False"):
        return is_only_shown(flow, module, node)
    if is_tensor(flow, module, node) or flow.holds_layers(module, getattr(node, "func", node)):
        return False
    return all(_only_picks_sizes(flow, module, part) for part in children(node))
