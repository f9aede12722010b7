"""RLlib's state: placeholders become Keras inputs, and "unpack or create" becomes "create"."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from rnn_migrate.analysis.classes import own_attribute
from rnn_migrate.analysis.syntax import (
    assignment,
    block_statements,
    elements,
    index_of,
    is_name,
    sole_statement,
    walk,
)
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import bind, call_text
from rnn_migrate.rules.naming import label
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site

RULE = Rule(
    "state",
    "State placeholders become Keras inputs, made once instead of unpacked or created.",
    before="""\
self.state_init = [np.zeros(4, np.float32)]
if not self.state_in:
    self.state_in = [tf.placeholder(tf.float32, [None, 4])]
self.state_out = [self.state_in[0] + x]""",
    after="""\
self.state_init = [np.zeros(4, np.float32)]
state_in = [tf.keras.Input((4,))]
state_out = [state_in[0] + x]""",
)


@RULE.on_call("tf.placeholder")
def convert_placeholder(site: Site, call: cst.Call) -> str:
    site.require_construction(call)
    states = site.flow.assigned_to("state_in", site.models)
    if not any((site.module, call) in site.flow.origins(*state) for state in states):
        site.decline(call, codes.UNSUPPORTED_STATE, "this placeholder is not part of `state_in`")
    target, _ = assignment(site.module.parent[call]) or (None, None)
    if own_attribute(site.module, target) == "state_in":
        site.decline(call, codes.NEVER_BUILT, "`state_in` is a tensor, and RLlib needed a list")
    given = bind(site, call, "dtype shape name")
    is_float32 = given.certain("dtype") == "float32"
    dtype = given.need("dtype")
    dims = elements(given.node("shape"))
    if dims and is_name(dims[0], "None"):
        given.drop("shape")
        sizes = [site.code(dim) for dim in dims[1:]]
        shape = f"({', '.join(sizes)}{',' if len(sizes) == 1 else ''})"
    else:
        shape = f"batch_shape={given.need('shape')}"
    name = label(site, call, given.optional("name"))
    given.finish()
    return call_text(site.tf("keras.Input"), shape, dtype=None if is_float32 else dtype, name=name)


@RULE.on_call("tf.placeholder_with_default")
def convert_default(site: Site, call: cst.Call) -> str:
    states = site.flow.assigned_to("state_in", site.models)
    if any((site.module, call) in site.flow.origins(*state) for state in states):
        site.decline(call, codes.UNSUPPORTED_STATE, "a state placeholder has a default")
    given = bind(site, call, "input shape name")
    given.drop("shape", "name")
    is_scalar = isinstance(given.literal("input"), (bool, int, float))
    value = given.need("input")
    given.finish()
    site.note(call, codes.BEHAVIOUR, "RLlib never fed this placeholder, so it is now its default")
    return value if is_scalar else call_text(site.tf("identity"), value)


def _when_given(site: Site, test: cst.BaseExpression) -> bool | None:
    """What the test gives when RLlib has handed state in; None if it tests something else."""
    if isinstance(test, cst.UnaryOperation) and isinstance(test.operator, cst.Not):
        inner = _when_given(site, test.expression)
        return None if inner is None else not inner
    if isinstance(test, cst.BooleanOperation):
        left, right = _when_given(site, test.left), _when_given(site, test.right)
        return left if left == right else None
    if isinstance(test, cst.Comparison) and len(test.comparisons) == 1:
        operator, other = test.comparisons[0].operator, test.comparisons[0].comparator
        if _when_given(site, test.left) and site.module.code(other) in ("0", "[]", "None"):
            if isinstance(operator, (cst.Equal, cst.Is)):
                return False
            return isinstance(operator, (cst.NotEqual, cst.IsNot, cst.GreaterThan)) or None
        return None
    if isinstance(test, cst.Call) and site.callee(test) == "builtins.len":
        test = test.args[0].value
    return (site.in_modelv1 and own_attribute(site.module, test) == "state_in") or None


@RULE.on_node(cst.If)
def convert_choice(site: Site, node: cst.If) -> Replacement | None:
    given_first = _when_given(site, node.test)
    if given_first is None:
        _reject_other_tests(site, node.test)
        return None
    if isinstance(node.orelse, cst.If) or isinstance(site.module.parent[node], cst.If):
        site.decline(node, codes.UNSUPPORTED_STATE, "`state_in` is tested in an `elif` chain")
    branches = (node.body, node.orelse.body if node.orelse else None)
    unpack, create = branches if given_first else branches[::-1]
    if create is None:
        site.decline(node, codes.UNSUPPORTED_STATE, "no branch creates the state placeholders")
    statements = site.convert_block(create)
    if unpack is None:
        return statements
    # The list of placeholders is made in the branch, or else right after it.
    siblings = block_statements(cst.ensure_type(site.module.parent[node], cst.IndentedBlock))
    made_inside = _state_order(site, block_statements(create))
    later = _state_order(site, siblings[siblings.index(node) + 1 :])
    order = later if made_inside is None else made_inside
    if _only_repeats(site, block_statements(unpack), block_statements(create), order or []):
        return statements
    # The branches differ. From Ray 0.7.3 RLlib made the placeholders, so only `unpack` ran.
    origins = {model.origin.wraps_models for model in site.models}
    if origins == {False}:
        if any(model.origin.version is None for model in site.models):
            message = "the branches differ; the one that ran up to Ray 0.7.2 was kept"
            site.note(node, codes.VERSION_ASSUMED, message)
        return statements
    if len(origins) > 1 or made_inside is None or not _only_makes_placeholders(site, create):
        site.decline(node, codes.UNSUPPORTED_STATE, "the branches on `state_in` do different work")
    return [*statements, *site.convert_block(unpack)]


def _reject_other_tests(site: Site, test: cst.BaseExpression) -> None:
    if site.in_modelv1 and any(own_attribute(site.module, n) == "state_in" for n in walk(test)):
        site.decline(test, codes.UNSUPPORTED_STATE, "this test of `state_in` is not understood")


def _only_makes_placeholders(site: Site, block: cst.BaseSuite) -> bool:
    callees = (site.callee(node) for node in walk(block) if isinstance(node, cst.Call))
    harmless = ("tf.placeholder", "builtins.", "numpy.", "tf.nn.rnn_cell.LSTMStateTuple")
    return all(not name or name.startswith(harmless) for name in callees)


def _state_order(site: Site, lines: Sequence[cst.BaseStatement]) -> list[str] | None:
    """The items of the first `self.state_in = [...]`; None if nothing is assigned to it."""
    for target, value in filter(None, map(assignment, lines)):
        if own_attribute(site.module, target) == "state_in":
            return [site.module.code(item) for item in elements(value) or ()]
    return None


def _only_repeats(
    site: Site,
    unpack: Sequence[cst.BaseStatement],
    create: Sequence[cst.BaseStatement],
    order: list[str],
) -> bool:
    """Whether `unpack` gives each name the entry of `state_in` that it has after `create`."""
    module = site.module
    made = {module.code(line).strip() for line in create}
    for line in unpack:
        statement = sole_statement(line)
        if isinstance(statement, cst.Pass) or module.code(line).strip() in made:
            continue
        if isinstance(statement, cst.Expr) and site.callee(statement.value) == "builtins.print":
            continue
        target, value = assignment(line) or (None, None)
        if target and own_attribute(module, value) == "state_in":
            if order and [module.code(item) for item in elements(target) or ()] == order:
                continue
        index = index_of(value)
        if target and isinstance(value, cst.Subscript) and isinstance(index, cst.Integer):
            entry = order[index.evaluated_value : index.evaluated_value + 1]
            if own_attribute(module, value.value) == "state_in" and entry == [module.code(target)]:
                continue
        return False
    return True


@RULE.on_node(cst.BooleanOperation)
def convert_or(site: Site, node: cst.BooleanOperation) -> Replacement | None:
    if isinstance(node.operator, cst.Or) and _when_given(site, node.left):
        return site.convert(node.right)
    return None


@RULE.on_node(cst.IfExp)
def convert_conditional(site: Site, node: cst.IfExp) -> Replacement | None:
    given_first = _when_given(site, node.test)
    if given_first is None:
        _reject_other_tests(site, node.test)
        return None
    unpack, create = (node.body, node.orelse) if given_first else (node.orelse, node.body)
    if own_attribute(site.module, unpack) != "state_in":
        site.decline(node, codes.UNSUPPORTED_STATE, "the branches on `state_in` do different work")
    return site.convert(create)


@RULE.on_node(cst.SimpleStatementLine)
def supply_missing_inputs(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    """From Ray 0.7.3 a class could rely on RLlib's placeholders and make none."""
    target, _ = assignment(line) or (None, None)
    if own_attribute(site.module, target) != "state_init" or site.flow.assigned_to(
        "state_in", site.models
    ):
        return None
    if not site.in_modelv1 or not all(model.recurrent for model in site.models):
        return None
    assert isinstance(target, cst.Attribute)
    nodes = site.unit.nodes
    if any(own_attribute(site.module, node) == "state_in" for node in nodes[: nodes.index(line)]):
        site.decline(
            line, codes.UNSUPPORTED_STATE, "`state_in` is read before its shapes are known"
        )
    inputs = f"[{site.tf('keras.Input')}(part.shape) for part in {site.code(target)}]"
    return [site.convert_children(line), f"{site.member(target.value, 'state_in')} = {inputs}"]
