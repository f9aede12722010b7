"""A Sonnet module found its variables again on each call. Most never had to."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.models.classes import ProjectClass, own_attribute
from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.syntax import assignment, sole_statement, walk
from rnn_migrate.rules.scopes.paths import LOOPS
from rnn_migrate.rules.site import Site

BASE = "snt.AbstractModule"
_HARMLESS = (
    "snt.BatchFlatten", "snt.BatchReshape", "snt.BatchApply", "snt.MergeDims", "snt.Sequential",
    "tf.layers.flatten",
)  # fmt: skip
_MAKERS = ("tf.layers.", "slim.", "snt.", "tf.get_variable", "tf.nn.rnn_cell.", "rllib.")


def need_their_base(sites: Sequence[Site]) -> bool:
    """Whether some module makes layers in each of several calls, or leans on its base."""
    classes = {s.helper_class: s for s in sites if s.helper_class}
    modules = {cls: site for cls, site in classes.items() if BASE in cls.library_bases}
    return any(
        not _stands_alone(site, cls)
        or (_makes_layers(site, cls) and not _Calls(site).is_called_once(cls))
        for cls, site in modules.items()
    )


def base_call(cls: ProjectClass) -> cst.CSTNode | None:
    """The line with which a direct subclass of the base calls its constructor."""
    constructor = cls.method("__init__") if not cls.bases and len(cls.node.bases) == 1 else None
    if not constructor or not isinstance(constructor.body, cst.IndentedBlock):
        return None
    lines = ((line, getattr(sole_statement(line), "value", None)) for line in constructor.body.body)
    calls = ((line, call) for line, call in lines if isinstance(call, cst.Call))
    found = [line for line, call in calls if cls.module.code(call.func).endswith(".__init__")]
    return found[0] if len(found) == 1 and "getter" not in cls.module.code(found[0]) else None


def enters_own_scope(module: Module, block: cst.With) -> bool:
    callee = getattr(block.items[0].item, "func", None)
    is_plain = len(block.items) == 1 and not block.items[0].asname
    return is_plain and own_attribute(module, callee) == "_enter_variable_scope"


def _stands_alone(site: Site, cls: ProjectClass) -> bool:
    """Whether it is a whole class without its base, once `_build` is called `__call__`."""
    if not base_call(cls.lineage[-1]) or cls.owner_of("__call__"):
        return False
    if any(module.attributes.get("_build") for module in site.flow.modules):
        return False
    uses = cls.module.attributes.get("_enter_variable_scope", ())
    blocks = ((use, cls.module.enclosing(use, cst.With)) for use in uses)
    return all(
        block and enters_own_scope(cls.module, block) and cls.module.contains(block.items[0], use)
        for use, block in blocks
    )


def _makes_layers(site: Site, cls: ProjectClass) -> bool:
    """In any method but the constructor. An object of the project's may make some of its own."""
    flow = site.flow
    methods = ((above.module, m) for above in cls.lineage for m in above.methods())
    reached: list[tuple[Module, cst.CSTNode]] = [
        m for m in methods if m[1].name.value != "__init__"
    ]
    for module, code in reached:
        for at, call, name in flow.callees_within(module, code):
            is_applied = flow.names.callee(at, call) != name and name.split(".")[-1][0].isupper()
            if name.startswith(_MAKERS) and name not in _HARMLESS and not is_applied:
                return True
        for call in (node for node in walk(code) if isinstance(node, cst.Call)):
            if flow.classes.named_by(module, call.func):
                return True
            reached += [
                found for found in flow.functions(module, call.func) if found not in reached
            ]
    return False


class _Calls:
    def __init__(self, site: Site) -> None:
        self.flow, self._asked = site.flow, set[ProjectClass]()

    def is_called_once(self, cls: ProjectClass) -> bool:
        """Each of its objects, at most."""
        if cls in self._asked:
            return False
        self._asked.add(cls)
        for unit in self.flow.units:
            for node in unit.references:
                named = self.flow.classes.named_by(unit.module, node)
                if not named or cls not in named.lineage or self._is_idle(unit.module, node):
                    continue
                call = unit.module.parent[node]
                if getattr(call, "func", None) is not node or not self._once(unit.module, call):
                    return False
        self._asked.remove(cls)
        return True

    def _is_idle(self, module: Module, name: cst.CSTNode) -> bool:
        """A base class, the argument of `super`, or the owner of a constructor."""
        above = module.parent[name]
        if isinstance(above, cst.Attribute):
            return above.attr.value == "__init__"
        holder = module.parent[above]
        is_super = self.flow.names.callee(module, holder) == "builtins.super"
        return isinstance(above, cst.Arg) and (is_super or isinstance(holder, cst.ClassDef))

    def _once(self, module: Module, value: cst.CSTNode) -> bool:
        above = module.parent[value]
        if isinstance(above, cst.Call):
            return above.func is value
        if isinstance(above, cst.Arg):
            return self._is_handed_to_a_module(module, above)
        target, source = assignment(module.enclosing(value, cst.SimpleStatementLine)) or (
            None,
            None,
        )
        if source is not value or not target:
            return False
        if member := own_attribute(module, target):
            return self._is_part_of_a_module(module, target, member)
        bindings = module.lookup(target.value, target) if isinstance(target, cst.Name) else []
        return len(bindings) == 1 and self._is_used_once(module, bindings[0])

    def _is_used_once(self, module: Module, binding: Binding) -> bool:
        uses = module.uses(binding)
        if len(uses) != 1 or function_of(module, uses[0]) is not binding.scope:
            return False
        is_in_step = _loops(module, uses[0]) <= _loops(module, binding.node)
        return is_in_step and self._once(module, uses[0])

    def _is_handed_to_a_module(self, module: Module, arg: cst.Arg) -> bool:
        call = module.parent[arg]
        cls = self.flow.classes.named_by(module, getattr(call, "func", call))
        owner = cls and cls.owner_of("__init__")
        constructor = owner and owner.method("__init__")
        if not owner or not constructor or not isinstance(call, cst.Call):
            return False
        if any(other.star for other in call.args):
            return False
        names = [parameter.name.value for parameter in constructor.params.params[1:]]
        given = [arg.keyword.value] if arg.keyword else names[call.args.index(arg) :][:1]
        bindings = [b for name in given for b in owner.module.bindings[constructor].get(name, ())]
        return len(bindings) == 1 and self._is_used_once(owner.module, bindings[0])

    def _is_part_of_a_module(self, module: Module, target: cst.CSTNode, member: str) -> bool:
        """Kept for one place in the `_build` of a module that is itself called once."""
        holder = self.flow.classes.holding(module, target)
        named = (use for at in self.flow.modules for use in at.attributes.get(member, ()))
        reads = [use for use in named if use is not target]
        if not holder or BASE not in holder.library_bases or len(reads) != 1:
            return False
        if reads[0] not in module.parent or _loops(module, reads[0]):
            return False
        is_in_step = function_of(module, reads[0]) is holder.method("_build")
        return is_in_step and self._once(module, reads[0]) and self.is_called_once(holder)


def _loops(module: Module, node: cst.CSTNode) -> set[cst.CSTNode]:
    return {above for above in module.ancestors(node) if isinstance(above, LOOPS)}
