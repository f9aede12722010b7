"""RLlib's helpers that moved or changed their signature, and `gym.spaces`."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.hooks.flow import key_of
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import (
    block_statements,
    elements,
    is_name,
    sole_statement,
    string_value,
)
from rnn_migrate.knowledge.releases import has_todays_gaussian_entropy
from rnn_migrate.knowledge.rllib_names import KEPT, MOVED
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import bind, call_text
from rnn_migrate.rules.python.built_ins import built_in
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.rllib.late_layers import registers_kept_weights
from rnn_migrate.rules.site import Replacement, Site, as_operand

RULE = Rule(
    "rllib-helpers",
    (
        "RLlib's helpers and `gym.spaces` are called what they are called today. "
        "An observation that may now come as integers is cast to float32, as it used to come."
    ),
    before="from ray.rllib.models.lstm import add_time_dimension\nx = add_time_dimension(x, [1])",
    after="x = add_time_dimension(x, seq_lens=[1])",
)

TRAINING_FLAG = "<_is_training>"  # the generated member that `forward` reads in its place
_VARIABLES = ("variables", "weights")


def _within(names: tuple[str, ...]) -> list[str]:
    return [form for name in names for form in (name, f"{name}.*")]


@RULE.on_reference(*_within(tuple(MOVED)))
def convert_moved(site: Site, node: cst.BaseExpression) -> Replacement:
    name = site.external(node) or ""
    if name in MOVED:
        return site.respell(node, MOVED[name])
    owner, _, member = name.rpartition(".")
    return f"{site.imported(MOVED[owner])}.{member}"


@RULE.on_reference(*_within(KEPT))
def keep(site: Site, node: cst.BaseExpression) -> Replacement:
    return node


@RULE.on_reference("rllib._get_filter_config")
def convert_filter_table(site: Site, node: cst.BaseExpression) -> str:
    return site.helper("default_conv_filters")


@RULE.on_reference("gym.*")
def convert_gym(site: Site, node: cst.BaseExpression) -> Replacement:
    """Today's spaces are gymnasium's, so `isinstance` with gym's would quietly be false."""
    name = site.external(node) or ""
    if not name.startswith(("gym.spaces.", "gym.Space")):
        site.decline(node, codes.OPAQUE_CODE, f"`{site.module.code(node)}` is not a space")
    return site.respell(node, name.replace("gym", "gymnasium", 1))


@RULE.on_call("gym.spaces.Box")
def convert_box(site: Site, call: cst.Call) -> None:
    """gymnasium takes only ints as a shape, and under "tf" a tensor's holds `Dimension`s."""
    shape = bind(site, call, "low high shape dtype").node("shape")
    if shape and site.flow.is_dimension(site.module, shape):
        site.replace(
            shape, lambda: f"[{built_in(site, 'int')}(size) for size in {site.code(shape)}]"
        )


@RULE.on_call(*(n for n in MOVED if n.endswith(("FullyConnectedNetwork", "VisionNetwork"))))
def check_nested_modelv2(site: Site, call: cst.Call) -> None:
    if site.in_modelv1:
        site.decline(
            call, codes.UNSUPPORTED_CLASS, "a ModelV2 network is nested in a ModelV1 class"
        )
    if site.callee(call).endswith("VisionNetwork"):
        return
    message = "today's FullyConnectedNetwork obeys `free_log_std`, which Ray 0.7's ignored"
    if any(config.get("free_log_std") for model in site.models for config in model.configs):
        site.decline(call, codes.UNKNOWN_ARGUMENT, message)
    if not all(model.scenarios for model in site.models):
        site.note(call, codes.BEHAVIOUR, message)


@RULE.on_call("rllib.models.tf.tf_action_dist.DiagGaussian")
def check_gaussian(site: Site, call: cst.Call) -> None:
    is_mended = all(has_todays_gaussian_entropy(model.origin.version) for model in site.models)
    if not is_mended and "entropy" in site.members_read(call):
        message = "`DiagGaussian.entropy` counted half of the log-std in early Ray, and now all"
        site.decline(call, codes.UNKNOWN_API, message)


@RULE.on_call("rllib.add_time_dimension")
def convert_time_dimension(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "padded_inputs seq_lens framework")
    given.only("framework", "tf", "tfe", "tf2")
    given.only("time_major", False)
    inputs, steps = given.need("padded_inputs"), given.optional("max_seq_len")
    lengths = given.need("seq_lens") if not steps else None
    given.finish()
    if steps:  # Ray 1.0's form. Only the number of sequences is read from `seq_lens`.
        lengths = f"{site.tf('zeros')}([{site.tf('shape')}({inputs})[0] // {as_operand(steps)}])"
    return call_text(site.imported(MOVED["rllib.add_time_dimension"]), inputs, seq_lens=lengths)


@RULE.on_node(cst.Subscript, cst.Call)
def convert_training_flag(site: Site, node: cst.Subscript | cst.Call) -> Replacement | None:
    mapping, key = key_of(node) or (None, None)
    if mapping and string_value(key) == "is_training" and not site.in_modelv1:
        method = site.module.enclosing(node, cst.FunctionDef)
        if not method or method.name.value != "forward":
            site.decline(node, codes.UNSUPPORTED_CLASS, "`is_training` is read outside `forward`")
        return site.member(method.params.params[0].name, TRAINING_FLAG)
    return None


@RULE.on_node(cst.SimpleStatementLine)
def drop_obsolete_call(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    statement = sole_statement(line)
    call = statement.value if isinstance(statement, cst.Expr) else None
    if site.callee(call) == "rllib.utils.deprecation.deprecation_warning":
        return []  # RLlib's own warning that the class is a ModelV1.
    if (
        not isinstance(call, cst.Call)
        or own_attribute(site.module, call.func) != "register_variables"
    ):
        return None
    listed = call.args[0].value
    if not _are_found_today(site, listed) and not registers_kept_weights(site, listed):
        message = "`register_variables` is given something that is not a Keras model on `self`"
        site.decline(call, codes.UNKNOWN_ARGUMENT, message)
    return []


def _are_found_today(site: Site, listed: cst.BaseExpression) -> bool:
    if isinstance(listed, cst.BinaryOperation):
        return _are_found_today(site, listed.left) and _are_found_today(site, listed.right)
    if isinstance(listed, cst.ListComp) and (inner := listed.for_in.inner_for_in):
        # `[v for net in self.nets for v in net.variables]`
        source = listed.for_in.iter
        source = source.func if isinstance(source, cst.Call) else source
        is_whole = not (listed.for_in.ifs or inner.ifs or inner.inner_for_in)
        names_variables = site.module.code(inner.iter).rstrip("()").endswith(_VARIABLES)
        return is_whole and names_variables and _is_held(site, source)
    if items := elements(listed):
        return all(own_attribute(site.module, item) for item in items)
    listed = listed.func if isinstance(listed, cst.Call) else listed
    if not isinstance(listed, cst.Attribute):
        return False
    return listed.attr.value.endswith(_VARIABLES) and _is_held(site, listed.value)


def _is_held(site: Site, owner: cst.BaseExpression) -> bool:
    """Today RLlib finds the variables of whatever the model holds as an attribute."""
    while isinstance(owner, cst.Attribute) and not own_attribute(site.module, owner):
        owner = owner.value
    bindings = site.module.lookup(owner.value, owner) if isinstance(owner, cst.Name) else []
    if bindings and all(b.kind == "part" and _lists_members(site, b.value) for b in bindings):
        return True
    attributes = (item for model in site.models for item in model.attributes(model.build))
    held = {at for unit, node, _ in attributes for at in site.flow.candidates(unit.module, node)}
    made = {at for at in site.flow.candidates(site.module, owner) if isinstance(at[1], cst.Call)}
    return bool(own_attribute(site.module, owner)) or (bool(made) and made <= held)


def _lists_members(site: Site, listed: cst.CSTNode | None) -> bool:
    """As `self.layers + list(self.heads.values())` does."""
    if isinstance(listed, cst.BinaryOperation):
        return _lists_members(site, listed.left) and _lists_members(site, listed.right)
    if items := elements(listed):
        return all(_lists_members(site, item) for item in items)
    if not isinstance(listed, cst.Call):
        return bool(listed and own_attribute(site.module, listed))
    if isinstance(listed.func, cst.Attribute) and listed.func.attr.value == "values":
        return _lists_members(site, listed.func.value)
    is_whole = site.callee(listed) == "builtins.list" or (
        site.callee(listed) == "builtins.filter" and is_name(listed.args[0].value, "None")
    )
    return is_whole and _lists_members(site, listed.args[-1].value)


@RULE.on_node(cst.For)
def drop_emptied_loop(site: Site, loop: cst.For) -> Replacement | None:
    lines = block_statements(loop.body)
    is_emptied = (
        len(lines) == 1
        and not loop.orelse
        and "register_variables" in Unit(site.module, lines[0]).words
    )
    return (
        []
        if is_emptied
        and not any(isinstance(n, cst.BaseStatement) for n in site.convert_block(loop.body))
        else None
    )
