"""RNN cells and their wrappers, as Keras layers inside small objects that keep the nested state."""

from __future__ import annotations

from dataclasses import dataclass

import libcst as cst

from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, bind, call_text
from rnn_migrate.rules.naming import layer_name
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "rnn-cells",
    "Cells that are stacked, wrapped, stepped or passed around keep their state's structure.",
    before="cell = tf.nn.rnn_cell.ResidualWrapper(tf.nn.rnn_cell.BasicRNNCell(4))",
    after="""\
cell = ResidualRecurrence(Recurrence(tf.keras.layers.SimpleRNN(
    4,
    recurrent_initializer="glorot_uniform",
    return_sequences=True,
    return_state=True,
    zero_output_for_mask=True)))""",
)

CELL = "tf.nn.rnn_cell."
STATE_TUPLE = CELL + "LSTMStateTuple"
_EXTENDED = ("use_peepholes", "cell_clip", "num_proj", "proj_clip")
SIGNATURES = {
    "LSTMCell": "num_units use_peepholes cell_clip initializer num_proj proj_clip num_unit_shards "
    "num_proj_shards forget_bias state_is_tuple activation reuse name dtype",
    "BasicLSTMCell": "num_units forget_bias state_is_tuple activation reuse name dtype",
    "LayerNormBasicLSTMCell": "num_units forget_bias input_size activation layer_norm norm_gain "
    "norm_shift dropout_keep_prob dropout_prob_seed reuse",
    "LSTMBlockCell": "num_units forget_bias cell_clip use_peephole dtype reuse name",
    "GRUCell": "num_units activation reuse kernel_initializer bias_initializer name dtype",
    "BasicRNNCell": "num_units activation reuse name dtype",
}
SEQUENCE_FLAGS = dict.fromkeys(("return_sequences", "return_state", "zero_output_for_mask"), "True")


@dataclass
class Cell:
    """A call of one of the plain cells, bound to its signature."""

    kind: str
    arguments: Arguments

    @property
    def is_lstm(self) -> bool:
        return "LSTM" in self.kind

    @property
    def is_fused(self) -> bool:
        """Whether one of Keras's own RNN layers computes it."""
        extended = any(self.arguments.literal(name) not in (None, False) for name in _EXTENDED)
        return not extended and self.kind != "LayerNormBasicLSTMCell"

    def layer(self, name: str | None) -> str:
        given, site = self.arguments, self.arguments.site
        site.require_construction(given.call)
        given.only_float32()
        given.only("use_peephole", False)
        given.only("num_unit_shards", None, 1)
        given.only("num_proj_shards", None, 1)
        given.drop("input_size", "state_is_tuple", "name", "reuse")
        units = given.need("num_units")
        if self.is_fused:
            given.drop(*_EXTENDED)
            kind, keywords = self._fused(units)
            layer = call_text(
                site.tf(f"keras.layers.{kind}"), units, **keywords, **SEQUENCE_FLAGS, name=name
            )
        else:
            layer = call_text(
                site.tf("keras.layers.RNN"), self._own_cell(units), **SEQUENCE_FLAGS, name=name
            )
        given.finish()
        return layer

    def _fused(self, units: str) -> tuple[str, dict[str, str | None]]:
        given = self.arguments
        activation = given.node("activation")
        keywords = {"activation": given.optional("activation")}
        if keywords["activation"] and activation and not given.site.external(activation):
            keywords["activation"] = f'{given.site.operand(activation)} or "tanh"'
        initializer = given.optional("initializer") or given.optional("kernel_initializer")
        keywords["kernel_initializer"] = initializer
        keywords["recurrent_initializer"] = initializer or '"glorot_uniform"'
        if self.kind == "BasicRNNCell":
            return "SimpleRNN", keywords
        if self.kind == "GRUCell":
            keywords["bias_initializer"] = given.optional("bias_initializer") or self._bias(
                "1, 1, 0", units
            )
            return "GRU", {**keywords, "reset_after": "False"}
        if given.literal("forget_bias", 1) != 1:
            # TensorFlow 1 added it on every step; Keras keeps it in the bias.
            keywords["unit_forget_bias"] = "False"
            keywords["bias_initializer"] = self._bias(
                f"0, {given.need('forget_bias')}, 0, 0", units
            )
        given.drop("forget_bias")
        return "LSTM", keywords

    def _bias(self, gates: str, units: str) -> str:
        site = self.arguments.site
        return (
            f"{site.tf('constant_initializer')}({site.imported('numpy')}.repeat([{gates}], "
            f"{units}))"
        )

    def _own_cell(self, units: str) -> str:
        given = self.arguments
        if self.kind == "LSTMBlockCell":
            given.reject("cell_clip")
        if self.kind == "LSTMCell":
            helper, names = "ExtendedLSTMCell", [*_EXTENDED, "initializer"]
        else:
            given.only("dropout_keep_prob", 1)
            given.drop("dropout_prob_seed")
            helper, names = "LayerNormLSTMCell", ["layer_norm", "norm_gain", "norm_shift"]
        keywords = given.keywords(*names, "forget_bias", "activation")
        return call_text(given.site.helper(helper), units, **keywords)


def plain_cell(site: Site, node: cst.CSTNode | None) -> Cell | None:
    name = site.callee(node)
    kind = name.removeprefix(CELL)
    if isinstance(node, cst.Call) and kind in SIGNATURES:
        return Cell(kind, bind(site, node, SIGNATURES[kind]))
    return None


@RULE.on_call(*(CELL + kind for kind in SIGNATURES))
def convert_cell(site: Site, call: cst.Call) -> str:
    cell = plain_cell(site, call)
    assert cell
    site.group.met.add("nested cell")
    if cell.arguments.certain("reuse") not in (None, False):
        site.decline(call, codes.UNSUPPORTED_SHARING, "a cell that is passed around has `reuse`")
    is_tuple = cell.arguments.only("state_is_tuple", True, False)
    return _wrapped(site, cell, is_tuple)


def _wrapped(site: Site, cell: Cell, is_tuple: bool = True) -> str:
    given = cell.arguments.optional("name")
    name = given and layer_name(site, cell.arguments.call, given, "rnn")
    wrapper = site.helper("LSTMRecurrence" if cell.is_lstm else "Recurrence")
    code = f"{wrapper}({cell.layer(name)})"
    return code if is_tuple else f"{site.helper('PackedRecurrence')}({code})"


@RULE.on_reference(*(CELL + kind for kind in SIGNATURES))
def convert_cell_class(site: Site, node: cst.BaseExpression) -> str:
    """A cell class that is chosen at run time, and then called with the size alone."""
    holders = (site.module.enclosing(node, cst.Call), site.module.parent[site.module.parent[node]])
    if site.callee(holders[0]) == "builtins.isinstance" or isinstance(holders[1], cst.ClassDef):
        message = f"`{site.module.code(node)}` is used as a type, which a Keras layer is not of"
        site.decline(node, codes.UNKNOWN_API, message)
    if any(len(call.args) != 1 for _, call in site.flow.calls_of(site.module, node)):
        message = "a cell class is chosen at run time, and given more than its size"
        site.decline(node, codes.UNKNOWN_ARGUMENT, message)
    site.group.met.add("nested cell")
    kind = (site.external(node) or "").removeprefix(CELL)
    cell = Cell(kind, Arguments(site, node, {"num_units": "num_units"}))
    return f"lambda num_units: {_wrapped(site, cell)}"


@RULE.on_call(CELL + "MultiRNNCell")
def convert_stack(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "cells state_is_tuple")
    code = f"{site.helper('StackedRecurrence')}({given.need('cells')})"
    is_tuple = given.only("state_is_tuple", True, False)
    given.finish()
    return code if is_tuple else f"{site.helper('PackedRecurrence')}({code})"


@RULE.on_call(CELL + "ResidualWrapper")
def convert_residual(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "cell residual_fn")
    code = f"{site.helper('ResidualRecurrence')}({given.need('cell')})"
    given.finish()
    return code


@RULE.on_call(CELL + "DropoutWrapper")
def convert_dropout(site: Site, call: cst.Call) -> str:
    signature = (
        "cell input_keep_prob output_keep_prob state_keep_prob "
        "variational_recurrent input_size dtype seed"
    )
    given = bind(site, call, signature)
    given.only("variational_recurrent", False)
    given.drop("input_size", "dtype")
    cell, keywords = given.need("cell"), given.keywords("input_keep_prob", "output_keep_prob")
    if given.literal("state_keep_prob", 1) != 1:
        cell = call_text(site.helper("StateDropoutRecurrence"), cell, given.need("state_keep_prob"))
    given.drop("state_keep_prob")
    given.finish()
    return call_text(site.helper("DropoutRecurrence"), cell, **keywords)


@RULE.on_node(cst.Arg)
def reject_cell_in_keras(site: Site, node: cst.Arg) -> None:
    runners = ("tf.keras.layers.RNN", "tf.keras.layers.StackedRNNCells")
    if site.given_to(node.value) in runners:
        if any(name.startswith(CELL) for name in site.makers(node.value)):
            message = "a TensorFlow 1 cell is run by a Keras layer"
            site.decline(node, codes.UNKNOWN_ARGUMENT, message)


@RULE.on_reference(STATE_TUPLE)
def convert_state_tuple(site: Site, node: cst.BaseExpression) -> str:
    return site.helper("LSTMStateTuple")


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


@RULE.on_call(*RUNNERS)
def convert_runner(site: Site, call: cst.Call) -> str:
    site.require_construction(call)
    site.group.met.add("nested cell")
    given = bind_runner(site, call)
    given.drop("scope")  # It only named the variables.
    cells = [
        name for name in ("cell", "cell_fw", "cell_bw", "cells_fw", "cells_bw") if name in given
    ]
    for cell in filter(None, map(given.node, cells)):
        if any(name.startswith("tf.keras.") for name in site.makers(cell)):
            site.decline(
                cell, codes.UNKNOWN_ARGUMENT, "a Keras cell is run by a TensorFlow 1 function"
            )
    leading = [given.need(name) for name in (*cells, "inputs")]
    states = ("initial_state", *_BOTH_WAYS.split(), "initial_states_fw", "initial_states_bw")
    keywords = given.keywords("sequence_length", *states)
    if given.literal("time_major", False) is False:
        given.drop("time_major")
    keywords["time_major"] = given.take("time_major")
    given.finish()
    return call_text(site.helper(RUNNERS[site.callee(call)][0]), *leading, **keywords)
