"""RLlib's state: placeholders become Keras inputs, and "unpack or create" becomes "create"."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.state_branches import StateBranches, lines_after
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.syntax import (
    assignment,
    block_statements,
    dotted,
    elements,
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

_DIFFERENT = "the branches on `state_in` do different work"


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


def _branches(site: Site) -> StateBranches:
    return StateBranches(site.flow, site.module)


def _when_given(site: Site, test: cst.BaseExpression, choice: cst.CSTNode) -> bool | None:
    """Another name for the state counts only where placeholders are made in its absence."""
    if not site.in_modelv1:
        return None
    branches = _branches(site)
    found = branches.when_given(test)
    if found is None and "tf.placeholder" in site.group.library_names:
        found = branches.when_given(test, by_alias=True)
        return found if found is None or branches.makes_placeholders(choice) else None
    return found


def _was_always_given(site: Site) -> bool:
    """From Ray 0.7.3 RLlib made the placeholders."""
    return all(model.origin.wraps_models and model.recurrent for model in site.models)


@RULE.on_node(cst.If)
def convert_choice(site: Site, node: cst.If) -> Replacement | None:
    given_first = _when_given(site, node.test, node)
    if given_first is None:
        _reject_other_tests(site, node.test)
        return None
    if isinstance(node.orelse, cst.If) or isinstance(site.module.parent[node], cst.If):
        site.decline(node, codes.UNSUPPORTED_STATE, "`state_in` is tested in an `elif` chain")
    blocks = (node.body, node.orelse.body if node.orelse else None)
    unpack, create = blocks if given_first else blocks[::-1]
    branches, later = _branches(site), lines_after(site.module, node)
    is_stored = bool(create and branches.stores_state(create))
    creates = is_stored or (create and branches.makes_placeholders(create))
    if not creates and not any(map(branches.stores_state, later)):
        if not _was_always_given(site):
            site.decline(node, codes.UNSUPPORTED_STATE, "no branch creates the state placeholders")
        return site.convert_block(unpack) if unpack else []
    statements = site.convert_block(create) if create else []
    given, made = (block_statements(block) if block else [] for block in (unpack, create))
    verdict = branches.compare(given, made, later)
    if verdict == "same" or (verdict == "unknown" and _only_names_the_state(site, given)):
        return statements
    if _keeps_what_created(site, node):
        return statements
    is_plain = create and is_stored and _only_makes_placeholders(site, create)
    is_direct = branches.when_given(node.test) is not None
    if not (unpack and is_plain and is_direct and _was_always_given(site)):
        site.decline(node, codes.UNSUPPORTED_STATE, _DIFFERENT)
    return [*statements, *site.convert_block(unpack)]


def _only_names_the_state(site: Site, lines: Sequence[cst.CSTNode]) -> bool:
    """For a helper whose caller stores what it returns."""
    branches, pairs = _branches(site), [assignment(line) for line in lines]
    return all(
        pair and dotted(pair[0]) and (branches.is_state(pair[1]) or branches.is_alias(pair[1]))
        for pair in pairs
    )


def _keeps_what_created(site: Site, node: cst.CSTNode) -> bool:
    """Where the branches differ: up to Ray 0.7.2, the one that made placeholders ran."""
    if any(model.origin.wraps_models for model in site.models):
        return False
    if any(model.origin.version is None for model in site.models):
        message = "the branches differ; the one that ran up to Ray 0.7.2 was kept"
        site.note(node, codes.VERSION_ASSUMED, message)
    return True


def _reject_other_tests(site: Site, test: cst.BaseExpression) -> None:
    if site.in_modelv1 and any(own_attribute(site.module, n) == "state_in" for n in walk(test)):
        site.decline(test, codes.UNSUPPORTED_STATE, "this test of `state_in` is not understood")


def _only_makes_placeholders(site: Site, block: cst.BaseSuite) -> bool:
    callees = (site.callee(node) for node in walk(block) if isinstance(node, cst.Call))
    harmless = ("tf.placeholder", "builtins.", "numpy.", "tf.nn.rnn_cell.LSTMStateTuple")
    return all(not name or name.startswith(harmless) for name in callees)


@RULE.on_node(cst.BooleanOperation)
def convert_or(site: Site, node: cst.BooleanOperation) -> Replacement | None:
    if isinstance(node.operator, cst.Or) and _when_given(site, node.left, node):
        return _chosen(site, node, node.left, node.right)
    return None


@RULE.on_node(cst.IfExp)
def convert_conditional(site: Site, node: cst.IfExp) -> Replacement | None:
    given_first = _when_given(site, node.test, node)
    if given_first is None:
        _reject_other_tests(site, node.test)
        return None
    unpack, create = (node.body, node.orelse) if given_first else (node.orelse, node.body)
    return _chosen(site, node, unpack, create)


def _chosen(site: Site, node: cst.CSTNode, unpack: cst.CSTNode, create: cst.CSTNode) -> cst.CSTNode:
    branches, line = _branches(site), site.module.enclosing(node, cst.SimpleStatementLine) or node
    made = (site.names.callee(*at) for at in site.flow.origins(site.module, create))
    if not branches.stores_state(line) and "tf.placeholder" not in made:
        if not _was_always_given(site):
            site.decline(node, codes.UNSUPPORTED_STATE, "no branch creates the state placeholders")
        return site.convert(unpack)
    verdict = branches.compare([line], [line], lines_after(site.module, line))
    is_whole = branches.is_state(unpack) or branches.is_alias(unpack)
    is_followed = isinstance(sole_statement(line), cst.Assign) and verdict != "unknown"
    if not (verdict == "same" if is_followed else is_whole) and not _keeps_what_created(site, node):
        site.decline(node, codes.UNSUPPORTED_STATE, _DIFFERENT)
    return site.convert(create)


@RULE.on_node(cst.SimpleStatementLine)
def supply_missing_inputs(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    """From Ray 0.7.3 a class could rely on RLlib's placeholders and make none."""
    target, value = assignment(line) or (None, None)
    if own_attribute(site.module, target) != "state_init" or site.flow.assigned_to(
        "state_in", site.models
    ):
        return None
    if not site.in_modelv1 or not all(model.recurrent for model in site.models):
        return None
    assert isinstance(target, cst.Attribute)
    if isinstance(value, cst.Attribute) and value.attr.value == "state_init":  # of a nested model
        taken = f"{site.member(target.value, 'state_in')} = {site.code(value.value)}.state_in"
        return [site.convert_children(line), taken]
    nodes = site.unit.nodes
    if any(own_attribute(site.module, node) == "state_in" for node in nodes[: nodes.index(line)]):
        site.decline(
            line, codes.UNSUPPORTED_STATE, "`state_in` is read before its shapes are known"
        )
    inputs = f"[{site.tf('keras.Input')}(part.shape) for part in {site.code(target)}]"
    return [site.convert_children(line), f"{site.member(target.value, 'state_in')} = {inputs}"]
