"""The user's own subclasses of `RNNCell`."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.models.classes import ProjectClass, own_attribute
from rnn_migrate.analysis.syntax import is_name, walk
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import bind
from rnn_migrate.rules.recurrent.cells import CELL
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.variable_scopes import reject_layer_objects

RULE = Rule(
    "own-cells",
    "A subclass of `RNNCell` keeps its step, which is scanned over time.",
    before="is_cell = isinstance(x, tf.nn.rnn_cell.RNNCell)",
    after="is_cell = isinstance(x, Recurrence)",
)

BASES = (CELL + "RNNCell", CELL + "LayerRNNCell")
_INHERITED = {
    "add_variable", "add_weight", "build", "built", "dtype", "get_initial_state", "zero_state",
    "__class__",
}  # fmt: skip


def is_own_cell(cls: ProjectClass | None) -> bool:
    return bool(cls and set(BASES) & set(cls.library_bases))


@RULE.on_reference(*BASES, *(f"{base}.__init__" for base in BASES))
def convert_base(site: Site, node: cst.BaseExpression) -> str:
    if site.given_to(node) == "builtins.isinstance":
        return site.helper("Recurrence")
    site.require_construction(node)
    is_constructor = (site.external(node) or "").endswith("__init__")
    cls = site.flow.classes.holding(site.module, node)
    base = "OwnCell" if cls and cls.owner_of("__call__") else "LayerCell"
    return site.helper("CustomCell" if site.needs.scoped else base) + (
        ".__init__" if is_constructor else ""
    )


@RULE.on_node(cst.ClassDef)
def check_class(site: Site, node: cst.ClassDef) -> None:
    module, cls = site.module, site.models[0].graph.classes.get(site.module, node)
    if not is_own_cell(cls):
        return
    if module.enclosing(node, cst.FunctionDef):
        site.decline(node, codes.UNSUPPORTED_CLASS, "a cell class is defined inside a function")
    if step := cls.method("call"):
        reject_layer_objects(site, step)
    known = _INHERITED | {name for above in cls.lineage for name in above.own_names}
    for inner in walk(node):
        if (name := own_attribute(module, inner)) and name not in known:
            site.decline(inner, codes.UNKNOWN_API, f"a Keras recurrence has no `{name}`")
        if isinstance(inner, cst.Call) and isinstance(inner.func, cst.Attribute):
            _check_inherited_call(site, inner, inner.func.attr.value)
    for name in {"run", "_enter"} & known:
        site.decline(node, codes.UNSUPPORTED_CLASS, f"the cell's `{name}` would be overridden")


def _check_inherited_call(site: Site, call: cst.Call, method: str) -> None:
    if method in ("add_variable", "add_weight"):
        given = bind(site, call, "name shape dtype initializer")
        given.drop("name", "shape", "dtype", "initializer")
        for name in given.values:
            given.reject(name)
    for arg in call.args if method == "__init__" else ():
        if is_name(arg.keyword, "_reuse", "trainable") and not _is_unset(site, arg.value):
            site.decline(arg, codes.UNSUPPORTED_SHARING, "this cell may be reused or frozen")


def _is_unset(site: Site, value: cst.BaseExpression) -> bool:
    """Whether `value` is a parameter that nothing is given for."""
    found = [node for _, node in site.flow.candidates(site.module, value)]
    names = {node.name.value for node in found if isinstance(node, cst.Param)}
    calls = ((unit.module, call) for unit in site.reached for call in unit.calls)
    to_classes = (
        call
        for module, call in calls
        if not site.names.callee(module, call) and not site.flow.functions(module, call.func)
    )
    arguments = (arg for call in to_classes for arg in call.args)
    is_given = any(is_name(arg.keyword, *names) for arg in arguments)
    return not is_given and is_name(found[-1], "None", "False")
