"""Variable scopes, templates and reuse."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.models.classes import receiver
from rnn_migrate.analysis.syntax import is_name, sole_statement, walk
from rnn_migrate.knowledge.tensorflow_names import TODAY
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import (
    VARIABLE_SCOPE,
    Arguments,
    bind,
    call_text,
    is_stable,
    scope_initializer,
)
from rnn_migrate.rules.naming import opens_policies_scope
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Declined, Replacement, Site, as_operand
from rnn_migrate.rules.tf1.untrained_weights import freezes_shared_layers, note_shared_layers

RULE = Rule(
    "variable-scopes",
    "A scope's name goes into the names of its layers, where they need it to be unique.",
    before="""\
for part in ("left", "right"):
    with tf.variable_scope(part):
        x = tf.layers.dense(x, 6, name="fc")""",
    after="""\
for part in ("left", "right"):
    with tf.name_scope(part):
        x = tf.keras.layers.Dense(6, name=scope + part + "/fc")(x)""",
)


_INHERITING = ("tf.layers.", "tf.get_variable", "rllib.linear", "slim.embed_sequence")
_TAKES_IT_UNSEEN = re.compile(r"[sS]eparable|rllib\.(VisionNetwork|LSTM)")
_OWN_INITIALIZERS = ("initializer", "kernel_initializer")
_SCOPE_MAKERS = {"tf.variable_scope", "tf.get_variable_scope"}
_SCOPE_MEMBERS = (
    "name", "original_name_scope", "reuse", "initializer", "regularizer", "set_", "get_",
    "global_variables", "trainable_variables",
)  # fmt: skip
_LOGGING = ("print", "debug", "info", "warning")


@dataclass(frozen=True)
class VariableScope:
    given: Arguments
    item: cst.CSTNode  # the `with` item, unless the scope is kept for later

    @property
    def block(self) -> cst.CSTNode:
        return self.given.site.module.parent[self.item]

    @property
    def _calls(self) -> list[cst.Call]:
        return [node for node in walk(self.block) if isinstance(node, cst.Call)]

    @property
    def of_policies(self) -> cst.Call | None:
        """`tf.VariableScope(...)` left the policy's own scope, so all policies met in it."""
        scope = self.given.node("name_or_scope")
        is_own = isinstance(scope, cst.Call) and self.given.site.callee(scope) == "tf.VariableScope"
        return scope if is_own and isinstance(scope, cst.Call) else None

    @property
    def reuses(self) -> bool:
        site, block = self.given.site, self.block
        if not self.of_policies:
            return self.given.certain("reuse") not in (None, False)
        is_direct = isinstance(block, cst.With) and opens_policies_scope(site, block)
        return not is_direct or any(
            site.flow.functions(site.module, call.func) or "rnn" in site.callee(call)
            for call in self._calls
        )

    @property
    def hands_on_initializer(self) -> bool:
        """Whether its initializer is for layers into whose calls it cannot be written."""
        site, initializer = self.given.site, self.given.node("initializer")
        if initializer is None or self.given.literal("initializer") is None:
            return False
        for module, call, name in site.flow.callees_within(site.module, self.block):
            is_made = site.names.callee(module, call) == name
            is_in_place = (is_made and module is site.module) and (
                module.contains(self.block, call) or scope_initializer(site, call) is initializer
            )
            own = (arg.value for arg in call.args if is_name(arg.keyword, *_OWN_INITIALIZERS))
            if name.startswith(_INHERITING):
                is_settled = is_made and any(isinstance(value, cst.Call) for value in own)
                if not is_settled and not (is_in_place and self._holds_at(call)):
                    return True
            elif is_made and name.endswith("Cell"):
                return True
        return False

    def _holds_at(self, call: cst.Call) -> bool:
        """Whether its initializer can be written into the call."""
        site, initializer = self.given.site, self.given.node("initializer") or call
        is_near = site.module.contains(self.block, call)
        is_closed = not any(receiver(site.module, node) for node in walk(initializer))
        return (is_near or is_closed) and is_stable(site, initializer, call)


def scopes_of(site: Site) -> Iterator[VariableScope]:
    for call in site.unit.calls if site.in_modelv1 else ():
        if site.callee(call) == "tf.variable_scope":
            with contextlib.suppress(Declined):  # The conversion gives the reason.
                yield VariableScope(bind(site, call, VARIABLE_SCOPE), site.module.parent[call])


def reusing_blocks(site: Site) -> Iterator[cst.CSTNode]:
    """The code that may have run with `reuse` on."""
    yield from (scope.block for scope in scopes_of(site) if scope.reuses)
    for node in site.unit.nodes:
        if type(node) in (cst.Expr, cst.Assert) and is_reuse_switch(site, node):
            yield site.module.enclosing(node, cst.With) or site.unit.node


@RULE.on_unit
def reject_reused_layer_objects(site: Site, unit: object) -> None:
    for block in reusing_blocks(site) if site.needs.reuses else ():
        for module, call, name in site.flow.callees_within(site.module, block):
            if _is_layer_object(name):
                message = (
                    "a layer object took its variables from the scope of its first call, "
                    "which reuses"
                )
                raise Declined(module, call, codes.UNSUPPORTED_SHARING, message)


def _is_layer_object(name: str) -> bool:
    return name.startswith("tf.layers.") and name.rpartition(".")[2][0].isupper()


@RULE.on_call("tf.variable_scope")
def convert_scope(site: Site, call: cst.Call) -> str:
    is_kept = call in site.group.late.kept
    if not site.in_modelv1 and not is_kept and (name := _name_around_keras(site, call)):
        return f"{site.tf('name_scope')}({name})"
    site.require_construction(call)
    given = bind(site, call, VARIABLE_SCOPE)
    scope = VariableScope(given, site.module.parent[call])
    initializer = _initializer(given, scope.item)
    if not _collects_penalties(site):
        given.drop("regularizer")
    given.drop("values", "auxiliary_name_scope", "use_resource", "caching_device", "reuse")
    given.only_float32()
    if scope.of_policies:
        given.values["name_or_scope"] = _policies_scope(site, scope.of_policies)
    name, default = given.need("name_or_scope"), given.optional("default_name")
    given.finish()
    if not site.needs.scoped:
        names = [text for text in (name, default) if text and text != "None"]
        either = " or ".join(map(as_operand, names)) if len(names) > 1 else names[0]
        return f"{site.tf('name_scope')}({either})"
    if initializer:
        return call_text(site.helper("initializing_scope"), name, initializer, default=default)
    return call_text(site.helper("layer_scope"), name, default=default)


@RULE.on_node(cst.WithItem)
def drop_unused_scope_variable(site: Site, item: cst.WithItem) -> Replacement | None:
    """Once the statements that switched `reuse` on are gone."""
    module, name = site.module, item.asname and item.asname.name
    if site.callee(item.item) != "tf.variable_scope" or not isinstance(name, cst.Name):
        return None
    uses = module.uses(module.lookup(name.value, name)[0])
    if not uses or not all(is_reuse_switch(site, module.enclosing(u, cst.Expr)) for u in uses):
        return None
    return site.convert_children(item).with_changes(asname=None)


def _name_around_keras(site: Site, call: cst.Call) -> str | None:
    """Keras layers took nothing from a variable scope but its name."""
    item, given = site.module.parent[call], bind(site, call, VARIABLE_SCOPE)
    if not isinstance(item, cst.WithItem) or item.asname:
        return None
    inside = site.flow.callees_within(site.module, site.module.parent[item])
    if any(name == "tf.get_variable" for _, _, name in inside):
        return None
    if shared := VariableScope(given, item).of_policies:
        name = next((arg.value for arg in shared.args[1:2] if not arg.keyword), None)
        if isinstance(name, cst.SimpleString):
            site.note(call, codes.BEHAVIOUR, "Keras layers were never shared through this scope")
            return site.code(name)
    is_named = isinstance(given.literal("name_or_scope"), str)
    return given.take("name_or_scope") if is_named else None


@RULE.on_node(cst.Attribute)
def convert_scope_member(site: Site, node: cst.Attribute) -> str | None:
    """A scope is now its name, as a string."""
    member = node.attr.value
    if not member.startswith(_SCOPE_MEMBERS) or _SCOPE_MAKERS.isdisjoint(site.makers(node.value)):
        return None
    if member != "name" or not _is_only_a_label(site, node):
        site.decline(node, codes.UNKNOWN_API, f"a scope's `.{member}` is used")
    return f'{site.operand(node.value)}.strip("/")'


def _is_only_a_label(site: Site, name: cst.Attribute) -> bool:
    """A scope's name began with the policy's, so it may name an operation but decide nothing."""
    module = site.module
    calls = [node for node in module.ancestors(name) if isinstance(node, cst.Call)]
    if any(module.code(call.func).rpartition(".")[2] in _LOGGING for call in calls):
        return True
    arg = module.enclosing(name, cst.Arg)
    is_name_argument = bool(arg and is_name(arg.keyword, "name"))
    return is_name_argument and site.callee(calls[0]).removeprefix("tf.") in TODAY


def _collects_penalties(site: Site) -> bool:
    """A regularizer counted only where the model's own loss asked for it."""
    used = (name for model in site.group.models for _, _, name in model.loss.externals())
    return any("regularization" in name.lower() for name in used)


def _initializer(given: Arguments, item: cst.CSTNode) -> str | None:
    """The scope's initializer, unless it is written into each layer that took it."""
    site, block = given.site, given.site.module.parent[item]
    if given.literal("initializer") is None:
        return None
    reached = list(site.flow.callees_within(site.module, block))
    made = [name for module, call, name in reached if site.names.callee(module, call) == name]
    has_cells = any(name.endswith("Cell") for name in made)
    # A cell took the initializer of the scope that it first ran in, and now takes it when made.
    are_apart = has_cells != any(name.endswith("_rnn") for name in made)
    # So did a layer object.
    objects = [name for _, _, name in reached if _is_layer_object(name)]
    are_apart |= len(objects) != 2 * sum(map(_is_layer_object, made))
    is_kept = not isinstance(item, cst.WithItem) or _is_entered_again(site, item)
    bases = (model.built_in_base or "" for model in site.models)
    sources = (unit.module.code(unit.node) for unit in site.reached)
    if site.needs.slim_functions and any("weights_initializer" in code for code in sources):
        given.reject("initializer")  # It may be given as None.
    if are_apart or is_kept or any(map(_TAKES_IT_UNSEEN.search, (*made, *bases))):
        given.reject("initializer")
    if site.needs.scope_initializers:
        return given.take("initializer")
    given.drop("initializer")
    return None


def _is_entered_again(site: Site, item: cst.WithItem) -> bool:
    name = item.asname.name if item.asname else None
    bindings = site.module.lookup(name.value, name) if isinstance(name, cst.Name) else []
    uses = (use for binding in bindings for use in site.module.uses(binding))
    return any(not site.module.contains(site.module.parent[item], use) for use in uses)


def reject_layer_objects(site: Site, function: cst.CSTNode) -> None:
    """For a function that reused its variables on each call, which a new object would not."""
    for module, call, name in site.flow.callees_within(site.module, function):
        is_cell = name.startswith("tf.nn.rnn_cell.") and name.endswith("Cell")
        if (_is_layer_object(name) or is_cell) and site.names.callee(module, call) == name:
            message = f"each call makes a new `{module.code(call.func)}` on the same variables"
            raise Declined(module, call, codes.UNSUPPORTED_SHARING, message)


@RULE.on_call("tf.make_template")
def convert_template(site: Site, call: cst.Call) -> str:
    site.require_construction(call)
    given = bind(site, call, "name_ func_ create_scope_now_")
    given.drop("create_scope_now_")
    function = given.node("func_") or call
    bodies = site.flow.functions(site.module, function)
    if not bodies or any(module is not site.module for module, _ in bodies):
        given.reject("func_")
    for _, body in bodies:
        reject_layer_objects(site, body)
    name, step = given.need("name_"), given.need("func_")
    given.finish()
    return call_text(site.helper("template"), name, step) if site.needs.scoped else step


def _policies_scope(site: Site, scope: cst.Call) -> str:
    given = bind(site, scope, "reuse name")
    given.drop("reuse")
    name = given.need("name")
    given.finish()
    if site.group.resolution.has_one_policy:
        message = "one policy has this model, so it keeps these layers; --all-options shares them"
        site.note(scope, codes.BEHAVIOUR, message)
    else:
        message = 'policies share the layers in this scope; several need framework="tf2" for that'
        site.note(scope, codes.POLICY_SHARING, message)
    note_shared_layers(site, scope)
    if not site.needs.scoped:
        return '"shared"'
    trainable = "False" if freezes_shared_layers(site) else None
    return call_text(site.helper("policies_scope"), name, trainable=trainable)


@RULE.on_node(cst.With)
def unwrap_policies_scope(site: Site, block: cst.With) -> Replacement | None:
    """Once its layers say for themselves that they are shared."""
    if site.needs.scoped or len(block.items) > 1 or not opens_policies_scope(site, block):
        return None
    site.convert(block.items[0])  # for its checks and its note
    return site.convert_block(block.body)


@RULE.on_call("tf.get_variable_scope")
def convert_current_scope(site: Site, call: cst.Call) -> str:
    site.require_construction(call)
    above = site.module.parent[call]
    if isinstance(above, cst.Attribute) and above.attr.value != "name":
        site.decline(call, codes.UNKNOWN_API, "the current variable scope is inspected")
    return f'{site.helper("current")}("names").scope'


@RULE.on_node(cst.SimpleStatementLine)
def drop_reuse_switch(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    """In code that built, a name met twice was a reuse, so the switch itself says nothing more."""
    return [] if is_reuse_switch(site, sole_statement(line)) else None


@RULE.on_node(cst.If)
def drop_guarded_reuse_switch(site: Site, node: cst.If) -> Replacement | None:
    if isinstance(node.orelse, cst.If) or isinstance(site.module.parent[node], cst.If):
        return None
    blocks = [node.body, *([node.orelse.body] if node.orelse else [])]
    lines = (line for block in blocks for line in block.body)
    is_all = all(is_reuse_switch(site, sole_statement(line) or line) for line in lines)
    return [] if is_all else None


def is_reuse_switch(site: Site, statement: cst.CSTNode | None) -> bool:
    """Or an assertion on the switch."""
    if isinstance(statement, cst.Assert):
        read = (node for node in walk(statement.test) if isinstance(node, cst.Attribute))
        owners = (node.value for node in read if node.attr.value == "reuse")
        return any(set(site.makers(owner)) & _SCOPE_MAKERS for owner in owners)
    call = statement.value if isinstance(statement, cst.Expr) else None
    func = call.func if isinstance(call, cst.Call) else None
    return isinstance(func, cst.Attribute) and func.attr.value == "reuse_variables"


@RULE.on_reference("tf.AUTO_REUSE")
def convert_auto_reuse(site: Site, node: cst.BaseExpression) -> str:
    return "True"


@RULE.on_call("tf.name_scope")
def convert_name_scope(site: Site, call: cst.Call) -> Replacement:
    given = bind(site, call, "name default_name values")
    given.drop("values")
    names = [site.operand(node) for key in list(given.values) if (node := given.node(key))]
    if len(call.args) == 1 and given.literal("name") is not None:
        return site.convert_children(call)
    return f"{site.tf('name_scope')}({' or '.join(name for name in names if name != 'None')})"
