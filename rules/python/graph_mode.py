"""Code that ran once, on a graph's tensors, and that "tf2" runs on every batch's own."""

from __future__ import annotations

import functools
import re

import libcst as cst

from rnn_migrate.analysis.hooks.changes import changes_in
from rnn_migrate.analysis.hooks.eager import eager_hazard
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.hooks.search import Located
from rnn_migrate.analysis.hooks.shown import is_only_shown
from rnn_migrate.analysis.hooks.sizes import is_dynamic_shape
from rnn_migrate.analysis.hooks.tensors import is_live_tensor
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Reach, Unit
from rnn_migrate.analysis.syntax import assignment, elements, sole_statement, string_value, walk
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

_OVER_OBJECTS = {f"numpy.{name}" for name in ("sum", "mean", "prod", "dot", "array", "asarray")}
_STEPPING = ("append", "appendleft", "extend", "insert", "pop", "popleft", "rotate", "reverse")
_ASSIGNING = ("assign", "assign_add", "assign_sub")
_WITH_EFFECTS = re.compile(r"tf\.((debugging\.)?(assert_\w+|Assert|check_numerics)|py_func|print)")
_PASSES = ("forward", "forward_rnn", "value_function")


def left_the_graph(site: Site, node: cst.CSTNode) -> bool:
    """Whether `node` saw a graph's tensors, and may now see eager ones or Keras's."""
    if site.is_in_function_for(node, PYTHON_CALLS):
        return False
    if site.in_modelv1:  # RLlib calls a loss only under "tf".
        return any(site.unit in model.build.units for model in site.models)
    return not any(s.framework == "tf2" for model in site.models for s in model.scenarios)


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


@RULE.on_node(cst.Call)
def reject_tensors_in_numpy(site: Site, call: cst.Call) -> None:
    """NumPy took a graph's tensors for plain objects, so that `np.sum` of a list added them."""
    if not call.args or site.callee(call) not in _OVER_OBJECTS:
        return
    flow, module, given = site.flow, site.module, call.args[0].value
    held: list[Located] = [(module, item) for item in elements(given) or ()] or [
        at for at in flow.candidates(module, given) if not flow.may_be(is_dynamic_shape, *at)
    ]  # Of a list that mixes static sizes and `tf.shape`'s, only the first may be taken.
    if any(is_live_tensor(flow, *at) for at in held) and left_the_graph(site, call):
        site.decline(call, codes.PLAIN_PYTHON, "NumPy no longer computes with a list of tensors")


@RULE.on_unit
def check_each_pass(site: Site, unit: Unit) -> None:
    """A Keras layer of a ModelV1 is checked where it is made, with the other deferred code."""
    bases = site.helper_class.library_bases if site.helper_class else ()
    is_cell = any(base.endswith("RNNCell") for base in bases)
    if site.in_modelv1 and not is_cell:
        return
    in_pass = not site.in_modelv1 and any(unit in _passes(model) for model in site.models)
    for node in unit.nodes:
        if hazard := eager_hazard(site.flow, site.module, node):
            if (in_pass or not _is_set_up(site, node)) and left_the_graph(site, node):
                _decline(site, node, f'this runs on real tensors under "tf2", and {hazard}')
        elif in_pass and (effect := _effect(site, node)) and left_the_graph(site, node):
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


def _effect(site: Site, node: cst.CSTNode) -> str | None:
    flow, module, changes = site.flow, site.module, changes_in(site.flow)
    if changes.draws(module, node) and not site.callee(node).startswith(CLOCKS):
        return None if is_only_shown(flow, module, node) else "this drew in Python"
    if site.helper_class or not (moved := _moved_on(site, node)):
        return None
    code, passes = module.code(moved), [unit for m in site.models for unit in _passes(m)]
    reads = (
        (unit.module, other)
        for unit in passes
        for other in unit.references
        if unit.module.code(other) == code and not unit.module.is_target(other)
    )
    is_taken = isinstance(node, cst.Call) and not isinstance(module.parent[node], cst.Expr)
    if any(
        (is_taken or not at.contains(node, n)) and not is_only_shown(flow, at, n) for at, n in reads
    ):
        return f"`{code}` moved on"
    return None


def _moved_on(site: Site, node: cst.CSTNode) -> cst.CSTNode | None:
    """The counter, list or iterator that outlives the pass, and that `node` moves on."""
    module, changes = site.module, changes_in(site.flow)
    target: cst.CSTNode | None = None
    if isinstance(node, cst.AugAssign):
        target = node.target
    elif isinstance(node, cst.Assign):
        code = module.code(node.targets[0].target)
        read = (n for n in walk(node.value) if isinstance(n, cst.Name | cst.Attribute))
        target = next((n for n in read if module.code(n) == code), None)
    elif isinstance(node, cst.Call) and not site.flow.holds_layers(module, _first_argument(node)):
        is_stepping = site.callee(node) == "builtins.next" or _method_of(node) in _STEPPING
        target = changes.changed_by(module, node) if is_stepping else None
    while isinstance(target, cst.Subscript):
        target = target.value
    if target is None or (not isinstance(node, cst.Call) and site.flow.is_symbolic(module, target)):
        return None
    if isinstance(target, cst.Name):
        scopes = [binding.scope for binding in module.lookup(target.value, target)]
        is_global = target.value in changes.rebound_from_afar or scopes[:1] == [module.tree]
        return target if is_global else None
    name = own_attribute(module, target)
    is_reset = any(
        own_attribute(unit.module, new) == name and not unit.module.contains(node, new)
        for unit in _passes(site.models[0])
        for new, _ in filter(None, map(assignment, unit.nodes))
    )
    return target if name and not is_reset else None


def _first_argument(call: cst.Call) -> cst.CSTNode:
    return call.args[0].value if call.args else call.func


def _method_of(call: cst.Call) -> str:
    return call.func.attr.value if isinstance(call.func, cst.Attribute) else ""


@RULE.on_node(cst.SimpleStatementLine)
def drop_unfetched(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    """A graph ran only what was asked for, and eager mode runs every line."""
    statement = sole_statement(line)
    call = statement.value if isinstance(statement, cst.Expr) else None
    if site.in_modelv1 or site.helper_class or not isinstance(call, cst.Call):
        return None
    name = site.callee(call)
    if not (_WITH_EFFECTS.fullmatch(name) if name else _method_of(call) in _ASSIGNING):
        return None
    if not left_the_graph(site, call) or all(site.unit not in _passes(m) for m in site.models):
        return None
    message = f"nothing fetched `{site.module.code(call.func)}`, so it never ran, and was removed"
    site.note(call, codes.BEHAVIOUR, message)
    return []


def _decline(site: Site, node: cst.CSTNode, message: str) -> None:
    site.decline(node, codes.RUNS_AGAIN, message)
