"""Declines what the model reaches that no rule understands and that could change its numbers."""

from __future__ import annotations

import re
import sys

import libcst as cst

from rnn_migrate.analysis.hooks.flow import key_of
from rnn_migrate.analysis.hooks.order import can_follow, function_of
from rnn_migrate.analysis.hooks.shown import is_only_shown
from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.models.classes import HOOKS, own_attribute, receiver
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import FUNCTIONS, Binding
from rnn_migrate.analysis.names import Defined, External, Package
from rnn_migrate.analysis.syntax import assignment, string_value
from rnn_migrate.knowledge.allowed_python import is_allowed
from rnn_migrate.knowledge.rllib_names import PASSED_ON
from rnn_migrate.knowledge.tensorflow_names import ADDED_SINCE
from rnn_migrate.rules import codes
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.tf1.side_effects import PYTHON_CALLS

RULE = Rule(
    "foreign-code",
    "A call that no rule knows, and that could make variables, declines the class.",
    before="x = tf.contrib.layers.maxout(x, 2)",
    after="",
    portable=True,
)

_EMPTY = re.compile(r"None|\{\}|\[\]|[\w.]*[dD]ict\(\)")
_SUPPLIED_INPUTS = {"obs", "prev_actions", "prev_rewards", "is_training"}
_LEGACY_MEMBERS = {
    "state_in",
    "state_out",
    "state_init",
    "seq_lens",
    "options",
    "last_layer",
    "outputs",
}


@RULE.on_reference(".*")
def check_library_name(site: Site, node: cst.BaseExpression) -> Replacement:
    name, code = site.external(node) or "", site.module.code(node)
    library = library_of(name)
    if library in (*TENSOR_LIBRARIES, "rllib"):
        site.decline(node, codes.UNKNOWN_API, f"`{code}` has no rule")
    if library != "ray" and _came_through_rllib(site, node):
        return site.respell(node, name)
    if not site.in_modelv1 or is_allowed(name):
        return node
    if site.is_in_function_for(node, PYTHON_CALLS):
        return node  # Such code sees arrays at run time, and builds nothing.
    above = site.module.parent[node]
    is_unused = _is_unused(site, above) and library != "builtins"
    if not _builds_on_tensorflow(name) and (
        is_unused or is_only_shown(site.flow, site.module, node)
    ):
        return node
    if library in sys.stdlib_module_names:
        site.decline(node, codes.OPAQUE_CODE, f"`{code}` hides what the model does")
    if isinstance(above, cst.Call) and above.func is node:
        takes_tensor = any(site.flow.is_symbolic(site.module, arg.value) for arg in above.args)
        if takes_tensor or _is_called(site, above) or _builds_on_tensorflow(name):
            site.decline(
                node, codes.OPAQUE_CODE, f"`{code}` comes from `{library}`, outside the project"
            )
    elif _is_called(site, node) or isinstance(site.module.parent[above], cst.ClassDef):
        site.decline(
            node, codes.OPAQUE_CODE, f"`{code}` comes from `{library}`, outside the project"
        )
    return node


def _came_through_rllib(site: Site, node: cst.CSTNode) -> bool:
    """As `np` did with `from ray.rllib.models.lstm import *`, or as `lstm.np`."""
    while isinstance(node, cst.Attribute):
        node = node.value
    if isinstance(node, cst.Name) and not site.module.lookup(node.value, node):
        return node.value in PASSED_ON and any(s[:4] == "ray." for s in site.module.star_imports)
    return library_of(site.external(node) or "") in ("ray", "rllib")


def _is_called(site: Site, value: cst.CSTNode) -> bool:
    """Whether the value, or a method of it, is later called with a tensor."""
    for unit in site.reached:
        for call in unit.calls:
            callee = call.func.value if isinstance(call.func, cst.Attribute) else call.func
            found = (
                *site.flow.candidates(unit.module, call.func),
                *site.flow.candidates(unit.module, callee),
            )
            if (site.module, value) in found and not isinstance(unit.module.parent[call], cst.Expr):
                if any(site.flow.is_symbolic(unit.module, arg.value) for arg in call.args):
                    return True
    return False


def _builds_on_tensorflow(name: str) -> bool:
    """A foreign cell, initializer or tensor, as opposed to a size or a setting."""
    return "tensorflow" in name or name.startswith(("tf", "keras"))


def _is_unused(site: Site, call: cst.CSTNode) -> bool:
    return isinstance(call, cst.Call) and isinstance(site.module.parent[call], cst.Expr)


@RULE.on_unit
def check_imports(site: Site, unit: Unit) -> None:
    """An imported name is taken at its word, which a fallback under `except` or `if` allows."""
    module = site.module
    for name in (node for node in unit.references if isinstance(node, cst.Name)):
        bindings, meant = module.lookup(name.value, name), site.external(name) or ""
        if len(bindings) < 2 or "." not in meant or (last := bindings[-1]).kind == "import":
            continue
        is_fallback = any(isinstance(n, cst.Try | cst.If) for n in module.ancestors(last.node))
        if meant in ADDED_SINCE and site.ran_on_tensorflow_1:
            message = f"TensorFlow 1 had no `{meant}`, so the other `{name.value}` was used"
            site.decline(last.node, codes.PLAIN_PYTHON, message)
        if getattr(site.names.of_binding(module, last), "name", None) != meant and not is_fallback:
            site.decline(last.node, codes.PLAIN_PYTHON, f"the imported `{name.value}` is rebound")


@RULE.on_node(cst.ImportAlias)
def check_late_import(site: Site, alias: cst.ImportAlias) -> None:
    """Converted code above it would read the function's own `tf` before that is bound."""
    module = site.module
    if alias.evaluated_name != "tensorflow" or not function_of(module, alias):
        return
    for node, name in site.models[0].graph.externals(site.unit):
        if _is_for_tensors(name) and not can_follow(module, alias, node):
            site.decline(alias, codes.PLAIN_PYTHON, "import TensorFlow at the top of the function")


@RULE.on_node(cst.Name)
def check_name(site: Site, node: cst.Name) -> None:
    module = site.module
    if not module.is_read(node):
        return
    if site.names.resolve(module, node) is None and site.in_modelv1:
        holder = site.flow.classes.holding(module, node)
        if holder and node.value in holder.members and module.enclosing(node, cst.Param):
            site.decline(node, codes.UNSUPPORTED_CLASS, "a default is read from the class's body")
        known = "it may come from a `*` import" if module.star_imports else "it is not defined"
        code = codes.OPAQUE_CODE if module.star_imports else codes.NEVER_BUILT
        site.decline(node, code, f"`{node.value}` cannot be resolved: {known}")
    above = module.parent[node]
    if site.in_modelv1 and receiver(module, node) and not isinstance(site.unit.node, cst.ClassDef):
        call = module.parent[above] if isinstance(above, cst.Arg) else None
        is_followed = isinstance(call, cst.Call) and (
            site.flow.functions(module, call.func)
            or site.callee(call).startswith(("builtins.", "rllib."))
        )
        if isinstance(call, cst.Call) and site.callee(call) in (
            "builtins.getattr",
            "builtins.hasattr",
        ):
            is_followed = string_value(call.args[1].value) not in (None, *_LEGACY_MEMBERS)
        is_followed = is_followed or isinstance(above, cst.Attribute)
        if not is_followed and not is_only_shown(site.flow, site.module, node):
            site.decline(
                node, codes.OPAQUE_CODE, f"`{node.value}` is handed to code that is not followed"
            )


@RULE.on_node(cst.Name, cst.Attribute)
def check_module(site: Site, node: cst.Name | cst.Attribute) -> None:
    """Only what is named in full is followed into one of the project's modules."""
    module, above = site.module, site.module.parent[node]
    if isinstance(above, cst.Attribute) or (type(node) is cst.Name and not module.is_read(node)):
        return
    package = site.names.resolve(module, node)
    if not isinstance(package, Package) or module.enclosing(node, cst.ImportAlias):
        return
    target, _ = assignment(above) or (None, None)
    is_alias = target and site.names.resolve(module, target) == package
    if not is_alias and _may_build(site, package):
        message = f"what is taken from the module `{module.code(node)}` cannot be told"
        site.decline(node, codes.OPAQUE_CODE, message)


def _may_build(site: Site, package: Package) -> bool:
    """As opposed to a module of settings."""
    if not (module := site.names.load(package)) or module.star_imports:
        return True
    bindings = (b for found in module.bindings.values() for each in found.values() for b in each)
    meanings = (site.names.of_binding(module, b) for b in bindings if b.kind == "import")
    return any(not isinstance(it, External) or _is_for_tensors(it.name) for it in meanings)


def _is_for_tensors(name: str) -> bool:
    return library_of(name) in (*TENSOR_LIBRARIES, "rllib") or _builds_on_tensorflow(name)


@RULE.on_node(cst.Call)
def check_call(site: Site, call: cst.Call) -> None:
    module = site.module
    is_named = site.callee(call) not in ("", "builtins.None")
    if not site.in_modelv1 or is_named or site.flow.functions(module, call.func):
        return
    if not any(site.flow.is_symbolic(module, arg.value) for arg in call.args):
        return
    member = own_attribute(module, call.func)
    if (
        member
        and not site.flow.assigned_to(member, site.models)
        and not isinstance(site.unit.node, cst.ClassDef)
    ):
        if not any(model.cls.owner_of(member) for model in site.models) and member not in HOOKS:
            site.decline(
                call, codes.OPAQUE_CODE, f"`{module.code(call.func)}` is not defined in the project"
            )
    if _is_never_filled(site, call.func):
        message = f"the code that fills `{module.code(call.func)}` in is not followed"
        site.decline(call, codes.OPAQUE_CODE, message)
    if not _is_unused(site, call) and site.flow.comes_from_outside(module, call.func, site.models):
        site.decline(call, codes.OPAQUE_CODE, f"`{module.code(call.func)}` is supplied at run time")


def _is_never_filled(site: Site, callee: cst.CSTNode) -> bool:
    table, _ = key_of(site.module.only_value(callee) or callee) or (callee, None)
    if not isinstance(site.names.resolve(site.module, table), Defined):
        return site.external(table) == "builtins.None"
    held = [at.code(node) for at, node in site.flow.sources(site.module, table)]
    return bool(held) and all(_EMPTY.fullmatch(code) for code in held)


@RULE.on_node(cst.Subscript)
def check_input_key(site: Site, node: cst.Subscript) -> None:
    mapping, key = key_of(node) or (None, None)
    name = string_value(key)
    if name is None or name in _SUPPLIED_INPUTS or not isinstance(mapping, cst.Name):
        return
    hook = site.unit.node
    if (
        isinstance(hook, cst.FunctionDef)
        and hook.name.value == "_build_layers_v2"
        and site.in_modelv1
    ):
        bindings = site.module.lookup(mapping.value, mapping)
        is_input_dict = [binding.node for binding in bindings] == list(hook.params.params[1:2])
        if is_input_dict and not _may_hold_more(site, bindings[0], node):
            site.decline(node, codes.NEVER_BUILT, f"RLlib never put {name!r} in the input dict")


def _may_hold_more(site: Site, inputs: Binding, lookup: cst.CSTNode) -> bool:
    """Whether the input dict may have been added to, or the lookup may fail or be skipped."""
    module = site.module
    guards = (cst.Try, cst.If, cst.IfExp, cst.BooleanOperation)
    if any(isinstance(above, guards) for above in module.ancestors(lookup)):
        return True
    holders = (module.parent[use] for use in module.uses(inputs))
    return not all(isinstance(h, cst.Subscript) and not module.is_target(h) for h in holders)


@RULE.on_call("copy.copy", "copy.deepcopy")
def check_copy(site: Site, call: cst.Call) -> None:
    makers = (name for arg in call.args for name in site.makers(arg.value))
    if any(name.startswith(("tf.layers.", "tf.nn.rnn_cell.", "snt.")) for name in makers):
        if site.flow.holds_layers(site.module, call.args[0].value):
            site.decline(call, codes.UNSUPPORTED_SHARING, "a copy of a layer would keep its name")


@RULE.on_node(cst.Global, cst.Nonlocal)
def check_global(site: Site, node: cst.Global | cst.Nonlocal) -> None:
    function = site.module.scope_of(node)
    if isinstance(node, cst.Global) and isinstance(function, FUNCTIONS) and site.in_modelv1:
        for item in node.names:
            for binding in site.module.bindings[function].get(item.name.value, ()):
                value = binding.value
                if value and (
                    site.flow.is_symbolic(site.module, value)
                    or site.flow.holds_layers(site.module, value)
                ):
                    site.decline(
                        node, codes.UNSUPPORTED_SHARING, f"`{item.name.value}` outlives the model"
                    )
