"""The functions that run cells over sequences, for cells that stay objects."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import assignment, literal
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, bind, call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site, as_operand

RULE = Rule(
    "rnn-runners",
    "Static, bidirectional and time-major RNNs run through small functions of the same shape.",
    before="x, _ = tf.nn.static_rnn(self.cell, [x, x], dtype=tf.float32)",
    after="x, _ = run_rnn_steps(self.cell, [x, x])",
)

_SEQUENCE = "inputs sequence_length"
_BOTH_WAYS = "initial_state_fw initial_state_bw"
_SCHEDULING = "dtype parallel_iterations swap_memory time_major scope"
RUNNERS = {
    "tf.nn.dynamic_rnn": ("run_rnn", f"cell {_SEQUENCE} initial_state {_SCHEDULING}"),
    "tf.nn.static_rnn": ("run_rnn_steps", "cell inputs initial_state dtype sequence_length scope"),
    "tf.nn.bidirectional_dynamic_rnn": (
        "run_bidirectional_rnn", f"cell_fw cell_bw {_SEQUENCE} {_BOTH_WAYS} {_SCHEDULING}",
    ),
    "tf.nn.stack_bidirectional_dynamic_rnn": (
        "run_bidirectional_stack",
        "cells_fw cells_bw inputs initial_states_fw initial_states_bw dtype sequence_length "
        "parallel_iterations time_major scope",
    ),
    "tf.nn.static_bidirectional_rnn": (
        "run_bidirectional_rnn_steps",
        f"cell_fw cell_bw inputs {_BOTH_WAYS} dtype sequence_length scope",
    ),
}  # fmt: skip


def bind_runner(site: Site, call: cst.Call) -> Arguments:
    given = bind(site, call, RUNNERS[site.callee(call)][1])
    given.only_float32()
    given.drop("parallel_iterations", "swap_memory")
    return given


@RULE.on_unit
def reject_constant_runs(site: Site, unit: Unit) -> None:
    for call in unit.calls if site.runs_at_construction else ():
        is_step = not site.callee(call) and any(n.endswith("Cell") for n in site.makers(call.func))
        if site.callee(call) in RUNNERS or is_step:
            if not any(site.flow.is_symbolic(site.module, arg.value) for arg in call.args):
                site.decline(call, codes.UNTRACKED, "this cell is given nothing but constants")


@RULE.on_call(*RUNNERS)
def convert_runner(site: Site, call: cst.Call) -> str:
    site.require_construction(call)
    given = bind_runner(site, call)
    scope = given.optional("scope") if site.needs.shared_cells else None
    cell = given.node("cell")
    is_bare = cell and is_only_run(site, site.module.only_value(cell) or cell)
    given.drop("scope")  # Otherwise it only named the variables.
    roles = ("cell", "cell_fw", "cell_bw", "cells_fw", "cells_bw")
    cells = [_cell(given, role, scope) for role in roles if role in given]
    inputs = given.need("inputs")
    states = ("initial_state", *_BOTH_WAYS.split(), "initial_states_fw", "initial_states_bw")
    keywords = given.keywords("sequence_length", *states)
    if given.literal("time_major", False) is False:
        given.drop("time_major")
    keywords["time_major"] = given.take("time_major")
    given.finish()
    runner = "run_sonnet_lstm" if is_bare else RUNNERS[site.callee(call)][0]
    return call_text(site.helper(runner), *cells, inputs, **keywords)


def is_only_run(site: Site, cell: cst.CSTNode) -> bool:
    """Whether it makes a Sonnet LSTM that goes straight to `dynamic_rnn`, and nowhere else."""
    module, uses = site.module, [cell]
    if site.callee(cell) != "snt.LSTM" or site.needs.shared_cells:
        return False
    target, _ = assignment(module.enclosing(cell, cst.SimpleStatementLine)) or (None, None)
    if isinstance(target, cst.Name) and module.only_value(target) is cell:
        binding = module.lookup(target.value, target)[0]
        uses = [*module.uses(binding)] if binding.scope is not module.tree else []
    if len(uses) != 1 or site.given_to(uses[0]) != "tf.nn.dynamic_rnn":
        return False
    run = cst.ensure_type(module.parent[module.parent[uses[0]]], cst.Call)
    return bind_runner(site, run).literal("time_major", False) is False


def _cell(given: Arguments, role: str, scope: str | None) -> str:
    site, node = given.site, given.node(role) or given.call
    code, is_list = given.need(role), role.startswith("cells")
    from_keras = {name.startswith("tf.keras.") for name in site.makers(node)}
    if True in from_keras:
        if is_list or False in from_keras:
            site.decline(node, codes.UNKNOWN_ARGUMENT, "this may be a Keras cell or another kind")
        return call_text(site.helper("KerasRecurrence"), code)
    if not site.needs.shared_cells:
        return code
    if is_list:
        site.decline(node, codes.UNSUPPORTED_SHARING, "these cells may share variables by scope")
    direction = role.partition("_")[2]
    if direction:
        code = call_text(site.helper("ScopedRecurrence"), code, f'"{direction}"')
    default = '"bidirectional_rnn"' if direction else '"rnn"'
    is_text = scope and isinstance(literal(scope), str)
    name = scope if is_text else " or ".join(filter(None, [scope and as_operand(scope), default]))
    return call_text(site.helper("ScopedRecurrence"), code, name or default)
