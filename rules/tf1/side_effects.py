"""`py_func` and `control_dependencies`, which Keras would silently leave out of its graph."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.hooks.deferred import kept_by_lambdas
from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic
from rnn_migrate.analysis.syntax import assignment, elements, walk
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import arguments_of, bind, call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site

RULE = Rule(
    "side-effects",
    "`py_func` becomes a layer, and what depended on it still waits for it.",
    before="""\
seen = tf.py_func(print, [x], [])
with tf.control_dependencies([seen]):
    x = x * 2""",
    after="""\
seen = PyFunc(print, [])([x])
x = after([seen], x * 2)""",
)

PYTHON_CALLS = ("tf.py_func", "tf.py_function", "tf.numpy_function")


@RULE.on_call(*PYTHON_CALLS)
def convert_python_call(site: Site, call: cst.Call) -> str:
    kind = site.callee(call)
    given = bind(
        site, call, "func inp Tout stateful name" if kind == "tf.py_func" else "func inp Tout name"
    )
    given.drop("stateful", "name")
    source, results = given.node("inp"), given.node("Tout") or call
    function, inputs, dtype = given.need("func"), given.need("inp"), given.need("Tout")
    given.finish()
    is_eager = kind == "tf.py_function"
    if not site.runs_at_construction:
        runner = site.tf("py_function" if is_eager else "numpy_function")
        code = call_text(runner, function, inputs, dtype)
        # Eager mode unwraps a list of one result.
        is_one = len(elements(site.module.only_value(results) or results) or ()) == 1
        return call_text(site.tf("nest.flatten"), code) if is_one else code
    if source and not site.flow.is_symbolic(site.module, source):
        site.decline(call, codes.UNTRACKED, "this Python call does not depend on any input")
    layer = call_text(site.helper("PyFunc"), function, dtype, eager="True" if is_eager else None)
    return f"{layer}({inputs})"


_ASSERTED = """equal greater greater_equal less less_equal near negative non_negative non_positive
    none_equal positive rank"""


@RULE.on_call(
    "tf.Assert",
    "tf.print",
    *(f"tf.{space}assert_{what}" for space in ("", "debugging.") for what in _ASSERTED.split()),
)
def convert_assertion(site: Site, call: cst.Call) -> str:
    """Today's assertions take their options in another order."""
    function = site.tf(site.callee(call).replace("tf", "compat.v1", 1))
    arguments = arguments_of(site, call)
    if not site.runs_at_construction:
        return call_text(function, *arguments)
    if not is_always_symbolic(site.flow, site.module, call):
        site.decline(call, codes.UNTRACKED, "this operation may not depend on any input")
    return call_text(site.helper("check"), function, *arguments)


@RULE.on_reference("tf.control_dependencies")
def keep_on_real_tensors(site: Site, node: cst.BaseExpression) -> Replacement:
    if site.runs_at_construction:
        site.decline(node, codes.UNKNOWN_API, "`control_dependencies` shares its `with` statement")
    return site.respell(node, "tensorflow.control_dependencies")


@RULE.on_node(cst.With)
def convert_dependencies(site: Site, block: cst.With) -> Replacement | None:
    call = block.items[0].item
    if len(block.items) > 1 or site.callee(call) != "tf.control_dependencies":
        return None
    if not site.runs_at_construction:
        return None
    assert isinstance(call, cst.Call)
    listed = call.args[0].value
    if _is_update_ops(site, site.module.only_value(listed) or listed):
        return site.convert_block(block.body)  # The batch norms now run their own updates.
    effects, before = site.code(listed), []
    items = elements(listed) or [listed]
    targets = {
        n.value for n in walk(block.body) if isinstance(n, cst.Name) and site.module.is_target(n)
    }
    if not all(isinstance(item, cst.Name) and item.value not in targets for item in items):
        name = site.fresh("effects")
        effects, before = name, [f"{name} = {effects}"]
    scope = site.module.scope_of(block)
    for node in walk(block.body):
        if (
            isinstance(node, (cst.Assign, cst.AugAssign, cst.Return))
            and site.module.scope_of(node) is scope
        ):
            for value in _computed_tensors(site, node.value):
                site.replace(value, functools.partial(_waiting, site, effects, value))
    return [*before, *site.convert_block(block.body)]


@RULE.on_node(cst.SimpleStatementLine)
def drop_update_ops(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    target, value = assignment(line) or (None, None)
    if not isinstance(target, cst.Name) or not _is_update_ops(site, value):
        return None
    uses = site.module.uses(site.module.lookup(target.value, target)[0])
    return [] if all(site.given_to(use) == "tf.control_dependencies" for use in uses) else None


def _is_update_ops(site: Site, node: cst.CSTNode | None) -> bool:
    if not isinstance(node, cst.Call) or site.callee(node) != "tf.get_collection":
        return False
    return [site.external(arg.value) for arg in node.args] == ["tf.GraphKeys.UPDATE_OPS"]


def _computed_tensors(site: Site, value: cst.BaseExpression | None) -> list[cst.BaseExpression]:
    """Only operations made inside the block waited; a name that is passed on did not."""
    if listed := elements(value):
        return [tensor for item in listed for tensor in _computed_tensors(site, item)]
    is_computed = isinstance(
        value, (cst.Call, cst.BinaryOperation, cst.UnaryOperation, cst.ListComp)
    )
    if not value or not is_computed or site.callee(value) == "tf.placeholder":
        return []
    if site.callee(value).endswith("_rnn"):
        site.decline(value, codes.UNKNOWN_API, "an RNN runs under `control_dependencies`")
    return [value] if site.flow.is_symbolic(site.module, value) else []


def _waiting(site: Site, effects: str, value: cst.BaseExpression) -> str:
    return f"{site.helper('after')}({effects}, {site.code(value)})"


def runs_once(site: Site, node: cst.CSTNode) -> bool:
    """Whether `node` runs at construction only, and not again within a layer."""
    if not site.runs_at_construction or site.is_in_function_for(node, PYTHON_CALLS):
        return False
    return kept_by_lambdas(site.flow).isdisjoint(site.module.ancestors(node))
