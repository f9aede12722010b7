"""Code that ran once, on a graph's tensors, and that "tf2" runs on every batch's own."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.eager import eager_hazard
from rnn_migrate.analysis.hooks.flow import Flow, Located
from rnn_migrate.analysis.hooks.kinds import is_tensor
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.hooks.passes import carried_over, may_vary
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Reach, Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import assignment, is_name, sole_statement, string_value, walk
from rnn_migrate.knowledge.python_names import CLOCKS
from rnn_migrate.rules import codes
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.tf1.side_effects import PYTHON_CALLS

RULE = Rule(
    "graph-mode",
    "A test for eager mode keeps the answer that it had in a graph.",
    before='x = x * 2 if tf.executing_eagerly() or hasattr(x, "numpy") else x',
    after="x = x * 2 if False or False else x",
)

_ASSIGNING = re.compile(
    r"assign(_add|_sub)?|scatter_\w+|tf\.keras\.backend\.(moving_average_)?update\w*"
)
_LOADING = ("set_weights", "load_weights")
_WITH_EFFECTS = re.compile(
    r"tf\.((debugging\.)?(assert_\w+|Assert|check_numerics)|(num)?py_func(tion)?|[pP]rint)"
)
_PASSES = ("forward", "forward_rnn", "value_function")


def left_the_graph(site: Site, node: cst.CSTNode) -> bool:
    """Whether `node` saw a graph's tensors, and may now see eager ones or Keras's."""
    if site.is_in_function_for(node, PYTHON_CALLS):
        return False
    if site.in_modelv1:  # RLlib calls a loss only under "tf".
        return any(site.unit in model.build.units for model in site.models)
    return not any(s.framework == "tf2" for model in site.models for s in model.scenarios)


def runs_in_a_pass(site: Site, node: cst.CSTNode) -> bool:
    """Like `left_the_graph`, but false of an early ModelV2's loss too."""
    is_reached = site.in_modelv1 or any(site.unit in _passes(model) for model in site.models)
    return is_reached and left_the_graph(site, node)


@RULE.on_call("tf.executing_eagerly", "tf2.executing_eagerly")
def convert_mode_test(site: Site, call: cst.Call) -> str | None:
    if not left_the_graph(site, call):
        return None
    if not site.in_modelv1 and not all(model.scenarios for model in site.models):
        message = 'the class is taken to have run in a graph, and not with `framework = "tf2"`'
        site.note(call, codes.VERSION_ASSUMED, message)
    return "False"


@RULE.on_node(cst.Call)
def convert_eager_tensor_test(site: Site, call: cst.Call) -> str | None:
    if site.callee(call) != "builtins.hasattr" or string_value(call.args[-1].value) != "numpy":
        return None
    value = call.args[0].value
    is_ours = site.flow.is_symbolic(site.module, value) or any(site.makers(value))
    return convert_mode_test(site, call) if is_ours else None


@RULE.on_unit
def check_each_pass(site: Site, unit: Unit) -> None:
    """A Keras layer of a ModelV1 is checked where it is made, with the other deferred code."""
    bases = site.helper_class.library_bases if site.helper_class else ()
    is_cell = any(base.endswith("RNNCell") for base in bases)
    if site.in_modelv1 and not is_cell:
        return
    passes = [] if site.in_modelv1 else _run_on_each_pass(site)
    for node in unit.nodes:
        if hazard := eager_hazard(site.flow, site.module, node):
            if (passes and not site.helper_class) or not _is_set_up(site, node):
                _decline(site, node, f'this runs on real tensors under "tf2", and {hazard}')
    for node in (
        n for _, code in passes if site.module.contains(unit.node, code) for n in walk(code)
    ):
        if effect := _effect(site, node, passes):
            _decline(site, node, f"{effect} only while the graph was built, and would on each pass")


@functools.lru_cache(maxsize=8)
def _passes(model: Model) -> dict[Unit, None]:
    return Reach(model.graph, model.cls, model.inherited(*_PASSES)).units


def _is_set_up(site: Site, node: cst.CSTNode) -> bool:
    """Keras's inputs have no batch size either."""
    function = function_of(site.module, node)
    if isinstance(function, cst.FunctionDef) and site.helper_class:
        return function.name.value in ("__init__", "build")
    return function is site.unit.node


def _effect(site: Site, node: cst.CSTNode, passes: Sequence[Located]) -> str | None:
    flow, module = site.flow, site.module
    if may_vary(flow, module, node):
        is_clock = site.callee(node).startswith(CLOCKS)
        return None if is_clock and not _meets_tensors(site) else "this ran"
    state = carried_over(flow, module, node, passes)
    return f"`{module.code(state)}` changed" if state else None


def _meets_tensors(site: Site) -> bool:
    """Whether a time is used for more than measuring."""
    flow, module = site.flow, site.module
    for node in site.unit.nodes:
        is_operation = isinstance(node, cst.BinaryOperation) or site.callee(node).startswith("tf.")
        if is_operation and is_tensor(flow, module, node):
            if flow.may_come_from(_reads_a_clock, module, node):
                return True
    return False


def _reads_a_clock(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return (flow.names.callee(module, node) or "").startswith(CLOCKS)


def _run_on_each_pass(site: Site) -> list[Located]:
    """The code of the passes, or of a helper class the methods that they may call."""
    units = list({unit: None for model in site.models for unit in _passes(model)})
    if not (cls := site.helper_class):
        return [(unit.module, unit.node) for unit in units] if site.unit in units else []
    words = {"call"}.union(*(u.words for u in units if u is not site.unit)) - {"__init__", "build"}
    return [(cls.module, method) for method in cls.methods() if method.name.value in words]


def _method_of(call: cst.Call) -> str:
    return call.func.attr.value if isinstance(call.func, cst.Attribute) else ""


def _assigns(site: Site, call: cst.Call) -> bool:
    return bool(_ASSIGNING.fullmatch(site.callee(call) or _method_of(call)))


def _is_unfetched(site: Site, call: cst.Call) -> bool:
    """Whether it has an effect, stands alone on its line, and gives what nothing reads."""
    if site.in_modelv1 or site.helper_class:
        return False
    if not _assigns(site, call) and not _WITH_EFFECTS.fullmatch(site.callee(call)):
        return False
    statement = site.module.parent[call]
    target, _ = assignment(statement) or (None, None)
    is_unread = isinstance(target, cst.Name) and not site.module.reads.get(target.value)
    is_alone = sole_statement(site.module.parent[statement]) is statement
    return (is_unread or type(statement) is cst.Expr) and is_alone and runs_in_a_pass(site, call)


@RULE.on_node(cst.SimpleStatementLine)
def drop_unfetched(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    """A graph ran only what was asked for, and eager mode runs every line."""
    call = getattr(sole_statement(line), "value", None)
    if not isinstance(call, cst.Call) or not _is_unfetched(site, call):
        return None
    message = f"nothing fetched `{site.module.code(call.func)}`, so it never ran, and was removed"
    site.note(call, codes.BEHAVIOUR, message)
    return []


@RULE.on_unit
def check_assignments(site: Site, unit: Unit) -> None:
    """A graph changed a variable only if an output waited for that, and eager mode always does."""
    in_constructor = is_name(getattr(unit.node, "name", None), "__init__")
    for call in unit.calls:
        if _method_of(call) in _LOADING and in_constructor and site.ran_on_tensorflow_1:
            _decline(site, call, "old RLlib initialised these weights anew afterwards")
        runs_eagerly = site.helper_class or in_constructor
        if _assigns(site, call) and (runs_eagerly or runs_in_a_pass(site, call)):
            if not _is_unfetched(site, call):
                _decline(site, call, "a graph ran this assignment only when it was asked for")


def _decline(site: Site, node: cst.CSTNode, message: str) -> None:
    if left_the_graph(site, node):
        site.decline(node, codes.RUNS_AGAIN, message)
