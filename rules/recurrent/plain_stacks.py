"""A `MultiRNNCell` of plain cells that only `dynamic_rnn` sees, as a list of Keras layers."""

from __future__ import annotations

import contextlib
import functools

import libcst as cst

from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import elements
from rnn_migrate.rules.arguments import Arguments, bind, call_text
from rnn_migrate.rules.naming import name_for_unnamed
from rnn_migrate.rules.recurrent.cells import CELL, Cell, plain_cell
from rnn_migrate.rules.recurrent.rnn_runners import bind_runner
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Declined, Site

RULE = Rule(
    "plain-stacks",
    "A stack of plain cells over RLlib's sequences becomes a list of fused layers, run in turn.",
    before="""\
self.state_init = [np.zeros(4, np.float32)] * 2
self.state_in = [tf.placeholder(tf.float32, [None, 4]) for _ in range(2)]
stack = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.BasicRNNCell(4) for _ in range(2)])
x, self.state_out = tf.nn.dynamic_rnn(stack, x[:, None], self.seq_lens, tuple(self.state_in))""",
    after="x, state_out = run_rnn_stack(stack, x[:, None], seq_lens, tuple(state_in))",
)


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    for call in () if site.needs.shared_cells else unit.calls:
        with contextlib.suppress(Declined):  # The rules for cell objects give the reason.
            if site.callee(call) == "tf.nn.dynamic_rnn":
                _plan_run(site, bind_runner(site, call))


def _plan_run(site: Site, given: Arguments) -> None:
    stack = _only_here(site, given.node("cell"))
    if not isinstance(stack, cst.Call) or site.callee(stack) != CELL + "MultiRNNCell":
        return
    stacked = bind(site, stack, "cells state_is_tuple")
    listed = _only_here(site, stacked.node("cells"))
    calls = [listed.elt] if isinstance(listed, cst.ListComp) else elements(listed) or []
    cells = [cell for call in calls if (cell := plain_cell(site, call)) and _is_plain(cell)]
    kinds = {cell.is_lstm for cell in cells}
    if len(cells) < len(calls) or len(kinds) != 1 or not _has_tuple_state(stacked):
        return
    if not _runs_over_sequences(site, given):
        return
    for cell in cells:
        site.replace(cell.arguments.call, functools.partial(_layer, site, cell))
    site.replace(stack, lambda: _layers(stacked))
    helper = "run_lstm_stack" if True in kinds else "run_rnn_stack"
    site.replace(given.call, lambda: _run(site, helper, given))


def _only_here(site: Site, node: cst.CSTNode | None) -> cst.CSTNode | None:
    """The expression itself, or the value of a local variable that nothing else reads."""
    if not isinstance(node, cst.Name):
        return node
    module = site.module
    found = module.lookup(node.value, node)
    is_local = len(found) == 1 and found[0].scope is module.scope_of(node)
    return module.only_value(node) if is_local and module.uses(found[0]) == [node] else None


def _is_plain(cell: Cell) -> bool:
    is_unnamed = all(cell.arguments.literal(key) is None for key in ("name", "reuse"))
    return cell.is_fused and is_unnamed and _has_tuple_state(cell.arguments)


def _has_tuple_state(given: Arguments) -> bool:
    return given.literal("state_is_tuple", True) is True


def _runs_over_sequences(site: Site, given: Arguments) -> bool:
    """With RLlib's lengths, and from a state that is certainly given."""
    state = given.node("initial_state")
    state = state and (site.module.only_value(state) or state)
    return (
        own_attribute(site.module, given.node("sequence_length")) == "seq_lens"
        and given.literal("time_major", False) is False
        and (isinstance(state, cst.Tuple) or site.callee(state) == "builtins.tuple")
    )


def _layer(site: Site, cell: Cell) -> str:
    return cell.layer(name_for_unnamed(site, cell.arguments.call, cell.layer_class))


def _layers(stacked: Arguments) -> str:
    cells = stacked.need("cells")
    stacked.drop("state_is_tuple")
    stacked.finish()
    return cells


def _run(site: Site, helper: str, given: Arguments) -> str:
    site.require_construction(given.call)
    arguments = [given.need(key) for key in ("cell", "inputs", "sequence_length", "initial_state")]
    given.drop("time_major", "scope")
    given.finish()
    return call_text(site.helper(helper), *arguments)
