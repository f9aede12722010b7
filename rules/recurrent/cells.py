"""RNN cells and their wrappers, as Keras layers inside small objects that keep the nested state."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import is_number
from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.module import Module
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, bind, call_text
from rnn_migrate.rules.naming import layer_name, name_for_unnamed
from rnn_migrate.rules.recurrent.rnn_runners import RUNNERS
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Declined, Site, as_operand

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
    "GRUBlockCell": "num_units cell_size reuse name",
    "GRUBlockCellV2": "num_units cell_size reuse name",
    "BasicRNNCell": "num_units activation reuse name dtype",
}
PLAIN = [CELL + kind for kind in SIGNATURES]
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

    @property
    def layer_class(self) -> str:
        fused = "LSTM" if self.is_lstm else "GRU" if "GRU" in self.kind else "SimpleRNN"
        return fused if self.is_fused else "RNN"

    def layer(self, name: str | None, time_major: bool = False) -> str:
        given, site = self.arguments, self.arguments.site
        site.require_construction(given.call)
        layer_class = self.layer_class
        given.only_float32()
        given.only("use_peephole", False)
        given.only("num_unit_shards", None, 1)
        given.only("num_proj_shards", None, 1)
        given.drop("input_size", "state_is_tuple", "name", "reuse")
        units = given.optional("cell_size") or given.need("num_units")
        if site.needs.scope_initializers and "kernel_initializer" not in given:
            given.inherit_initializer("initializer")
        if self.is_fused:
            given.drop(*_EXTENDED)
            first, keywords = units, self._fused_keywords(units)
        else:
            first, keywords = self._own_cell(units), {}
        keywords["time_major"] = "True" if time_major else None
        layer = call_text(
            site.tf(f"keras.layers.{layer_class}"), first, **keywords, **SEQUENCE_FLAGS, name=name
        )
        given.finish()
        return layer

    def _fused_keywords(self, units: str) -> dict[str, str | None]:
        given = self.arguments
        keywords = {"activation": self._or_default("activation", lambda: '"tanh"')}
        for node in filter(None, map(given.node, ("initializer", "kernel_initializer"))):
            if given.site.flow.may_be(_fills_the_joint_kernel, given.site.module, node):
                message = "this initializer lays out one kernel, which Keras keeps in parts"
                given.site.decline(node, codes.UNKNOWN_ARGUMENT, message)
        initializer = given.optional("initializer") or given.optional("kernel_initializer")
        keywords["kernel_initializer"] = initializer
        keywords["recurrent_initializer"] = initializer or '"glorot_uniform"'
        if self.kind == "BasicRNNCell":
            return keywords
        if "GRU" in self.kind:
            usual = functools.partial(self._bias, "1, 1, 0", units)
            keywords["bias_initializer"] = self._or_default("bias_initializer", usual) or usual()
            return {**keywords, "reset_after": "False"}
        if given.literal("forget_bias", 1) != 1:
            # TensorFlow 1 added it on every step; Keras keeps it in the bias.
            keywords["unit_forget_bias"] = "False"
            keywords["bias_initializer"] = self._bias(
                f"0, {given.need('forget_bias')}, 0, 0", units
            )
        given.drop("forget_bias")
        return keywords

    def _or_default(self, name: str, default: Callable[[], str]) -> str | None:
        """Takes an argument for which `None` stood for the cell's own default."""
        site, node = self.arguments.site, self.arguments.node(name)
        code = self.arguments.optional(name)
        is_certain = site.external(node) or site.callee(node).startswith(("tf.", "slim."))
        return f"{as_operand(code)} or {default()}" if code and node and not is_certain else code

    def _bias(self, gates: str, units: str) -> str:
        site = self.arguments.site
        return (
            f"{site.tf('constant_initializer')}({site.imported('numpy')}.repeat([{gates}], "
            f"{units}))"
        )

    def _own_cell(self, units: str) -> str:
        given = self.arguments
        if self.kind.startswith("LSTMBlock"):
            given.reject("cell_clip")
        if self.kind == "LSTMCell":
            helper, names = "ExtendedLSTMCell", [*_EXTENDED, "initializer"]
        else:
            keep = given.node("dropout_keep_prob")
            if keep and given.site.flow.is_symbolic(given.site.module, keep):
                given.reject("dropout_keep_prob")
            given.drop("dropout_prob_seed")
            helper = "LayerNormLSTMCell"
            names = ["layer_norm", "norm_gain", "norm_shift", "dropout_keep_prob"]
        keywords = given.keywords(*names, "forget_bias", "activation")
        return call_text(given.site.helper(helper), units, **keywords)


def _fills_the_joint_kernel(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    name = (flow.names.callee(module, node) or "").lower()
    given = [arg.value for arg in node.args[:1]] if isinstance(node, cst.Call) else []
    is_table = "constant" in name and not all(is_number(flow, module, value) for value in given)
    return name.startswith("tf.") and (is_table or "identity" in name)


def plain_cell(site: Site, node: cst.CSTNode | None) -> Cell | None:
    name = site.callee(node)
    kind = name.removeprefix(CELL)
    if isinstance(node, cst.Call) and kind in SIGNATURES:
        return Cell(kind, bind(site, node, SIGNATURES[kind]))
    return None


@RULE.on_call(*PLAIN)
def convert_cell(site: Site, call: cst.Call) -> str:
    cell = plain_cell(site, call)
    assert cell
    is_tuple = cell.arguments.only("state_is_tuple", True, False)
    return wrapped(site, cell, is_tuple)


def wrapped(site: Site, cell: Cell, is_tuple: bool = True) -> str:
    wrapper = site.helper("LSTMRecurrence" if cell.is_lstm else "Recurrence")
    name, default = cell.arguments.optional("name"), f'"{cell.kind.lower()}"'
    name = _reused_name(cell.arguments, default) if name is None else name
    if site.needs.shared_cells:
        code = f"{wrapper}({cell.layer(None)})"
        code = call_text(site.helper("SharedRecurrence"), code, default, name=name)
    else:
        call = cell.arguments.call
        if name:
            name = layer_name(site, call, name, "rnn")
        else:
            name = name_for_unnamed(site, call, cell.layer_class)
        code = f"{wrapper}({cell.layer(name)})"
    return code if is_tuple else f"{site.helper('PackedRecurrence')}({code})"


def _reused_name(given: Arguments, default: str) -> str | None:
    """Under its own `reuse`, an unnamed cell is the first of its kind in the scope."""
    site, flag = given.site, given.node("reuse")
    if flag is None or given.certain("reuse") in (None, False) or reuses_in_vain(given):
        return None
    return default if site.code(flag) == "True" else f"{default} if {site.operand(flag)} else None"


def reuses_in_vain(given: Arguments) -> bool:
    """A runner gives each cell a scope in which it is the first, whatever that scope's `reuse`."""
    site, flag = given.site, given.node("reuse")
    is_scopes = (
        isinstance(flag, cst.Attribute) and site.callee(flag.value) == "tf.get_variable_scope"
    )
    is_unnamed = site.callee(given.call) in PLAIN and given.literal("name") is None
    return is_scopes and is_unnamed and not site.group.library_names.isdisjoint(RUNNERS)


@RULE.on_reference(*PLAIN)
def convert_cell_class(site: Site, node: cst.BaseExpression) -> str:
    """A cell class that is chosen at run time, and then called with the size alone."""
    holders = (site.module.enclosing(node, cst.Call), site.module.parent[site.module.parent[node]])
    if site.callee(holders[0]) == "builtins.isinstance" or isinstance(holders[1], cst.ClassDef):
        message = f"`{site.module.code(node)}` is used as a type, which a Keras layer is not of"
        site.decline(node, codes.UNKNOWN_API, message)
    if any(len(call.args) != 1 for _, call in site.flow.calls_of(site.module, node)):
        message = "a cell class is chosen at run time, and given more than its size"
        site.decline(node, codes.UNKNOWN_ARGUMENT, message)
    kind = (site.external(node) or "").removeprefix(CELL)
    cell = Cell(kind, Arguments(site, node, {"num_units": "num_units"}))
    return f"lambda num_units: {wrapped(site, cell)}"


def inner_cell(given: Arguments, role: str) -> str:
    """Takes what a stack or wrapper holds."""
    node = given.node(role)
    if node and any(name.startswith("tf.keras.") for name in given.site.makers(node)):
        given.site.decline(node, codes.UNKNOWN_ARGUMENT, "a TensorFlow 1 cell holds a Keras cell")
    return given.need(role)


@RULE.on_call(CELL + "MultiRNNCell")
def convert_stack(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "cells state_is_tuple")
    stack = "scoped_stack" if site.needs.shared_cells else "StackedRecurrence"
    code = call_text(site.helper(stack), inner_cell(given, "cells"))
    is_tuple = given.only("state_is_tuple", True, False)
    given.finish()
    return code if is_tuple else f"{site.helper('PackedRecurrence')}({code})"


@RULE.on_call(CELL + "ResidualWrapper")
def convert_residual(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "cell residual_fn")
    code = f"{site.helper('ResidualRecurrence')}({inner_cell(given, 'cell')})"
    given.finish()
    return code


def bind_dropout(site: Site, call: cst.Call) -> Arguments:
    signature = (
        "cell input_keep_prob output_keep_prob state_keep_prob "
        "variational_recurrent input_size dtype seed"
    )
    return bind(site, call, signature)


def is_variational(site: Site, call: cst.Call) -> bool:
    with contextlib.suppress(Declined):
        return bind_dropout(site, call).certain("variational_recurrent") is True
    return False


@RULE.on_call(CELL + "DropoutWrapper")
def convert_dropout(site: Site, call: cst.Call) -> str:
    given = bind_dropout(site, call)
    cell, keywords = (
        inner_cell(given, "cell"),
        given.keywords("input_keep_prob", "output_keep_prob"),
    )
    helper = "DropoutRecurrence"
    if given.only("variational_recurrent", False, True):
        site.require_construction(call)
        helper = "VariationalRecurrence"
        keywords |= given.keywords("state_keep_prob", "input_size")
    elif given.literal("state_keep_prob", 1) != 1:
        cell = call_text(site.helper("StateDropoutRecurrence"), cell, given.need("state_keep_prob"))
    given.drop("state_keep_prob", "input_size", "dtype")
    given.finish()
    return call_text(site.helper(helper), cell, **keywords)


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
