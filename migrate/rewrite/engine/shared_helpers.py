"""A helper that other code also uses stays as it is, and the model gets a converted copy."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.names import Defined, Names
from rnn_migrate.analysis.syntax import assignment, walk
from rnn_migrate.rewrite.engine.converter import Note
from rnn_migrate.rewrite.text import editing
from rnn_migrate.rules import codes
from rnn_migrate.rules.site import Declined


class SharedHelpers:
    def __init__(self, models: Sequence[Model], rewritten: Collection[cst.CSTNode]) -> None:
        self.graph, self._rewritten = models[0].graph, rewritten
        self.names: dict[cst.CSTNode, str] = {}  # by the node that binds the original
        self._copied: dict[Unit, Binding] = {}
        self._lineages = {cls for model in models for cls in model.cls.lineage}
        self._callers: dict[Unit, set[Unit]] = {}
        for model in models:
            for reach in (model.build, model.loss):
                for unit in reach.units:
                    for callee in (
                        u for node in unit.references for u in reach.targets.get(node, ())
                    ):
                        self._callers.setdefault(callee, set()).add(unit)
        self._is_used_outside = functools.cache(self._used_outside)
        self.is_needed_outside = functools.cache(self._needed_outside)

    def plan_copies(self, changed: Iterable[Unit]) -> list[cst.CSTNode]:
        """Names a copy for each helper, and for those of their callers that others need too."""
        pending = list(changed)
        while pending:
            unit = pending.pop()
            if unit not in self._copied and self.is_needed_outside(unit):
                self._copy(unit)
                pending += self._callers.get(unit, ())
        return [unit.node for unit in self._copied]

    def beside_original(self, unit: Unit, edit: editing.Edit, notes: list[Note]) -> editing.Edit:
        binding = self._copied.get(unit)
        if not binding:
            return edit
        name = cst.Name(self.names[binding.node])
        converted = edit[-1] if isinstance(edit, list) else edit
        if isinstance(converted, (cst.FunctionDef, cst.ClassDef)):
            copy = converted.with_changes(name=name, leading_lines=editing.blank_lines(2))
            inner = [
                n for n in walk(copy.body) if isinstance(n, cst.Name) and n.value == binding.name
            ]
            if inner:
                raise Declined(
                    unit.module, unit.node, codes.OPAQUE_CODE, f"`{binding.name}` refers to itself"
                )
        else:
            copy = converted.deep_replace(binding.node, name).with_changes(leading_lines=())  # type: ignore[assignment]
        notes.append((unit, unit.node, codes.HELPER_COPIED, f"the model now uses `{name.value}`"))
        return [unit.node, copy]

    def _copy(self, unit: Unit) -> None:
        binding = self._binding(unit)
        if (
            not binding
            or binding.scope is not unit.module.tree
            or not (binding.kind == "def" or assignment(unit.node))
        ):
            message = "other code uses this too, and it cannot be given a converted copy"
            raise Declined(unit.module, unit.node, codes.OPAQUE_CODE, message)
        suffix = (
            "_KERAS"
            if binding.name.isupper()
            else "Keras"
            if binding.name[0].isupper()
            else "_keras"
        )
        self.names[binding.node] = editing.fresh_name(
            binding.name + suffix, unit.module.names.__contains__
        )
        self._copied[unit] = binding

    def _binding(self, unit: Unit) -> Binding | None:
        scope = unit.module.bindings[unit.module.scope_of(unit.node)]
        names = [getattr(unit.node, "name", None), *filter(unit.module.is_target, unit.nodes)]
        found = (
            b for name in names if isinstance(name, cst.Name) for b in scope.get(name.value, ())
        )
        return next((b for b in found if unit.module.contains(unit.node, b.node)), None)

    def _needed_outside(self, unit: Unit) -> bool:
        pending, seen = [unit], {unit}
        while pending:
            helper = pending.pop()
            if self.graph.classes.holding(helper.module, helper.node) not in self._lineages:
                if self._is_used_outside(helper):
                    return True
                pending += self._callers.get(helper, set()) - seen
                seen.update(pending)
        return False

    def _used_outside(self, unit: Unit) -> bool:
        binding = self._binding(unit)
        return bool(binding and any(self._outside_uses(unit.module, binding)))

    def _outside_uses(self, home: Module, binding: Binding) -> Iterator[cst.CSTNode]:
        names = self.graph.classes.names
        is_member = isinstance(binding.scope, cst.ClassDef)
        for path in names.workspace.able_to_use(home.path, binding.name):
            module = names.workspace.module(path)
            for node in module.mentions(binding.name) if module else ():
                assert module
                if is_member:
                    holder = isinstance(node, cst.Attribute) and self.graph.classes.named_by(
                        module, node.value
                    )
                    is_use = bool(holder) and holder.node is binding.scope  # type: ignore[union-attr]
                else:
                    meaning = names.resolve(module, node)
                    is_use = isinstance(meaning, Defined) and binding in meaning.bindings
                if is_use and not any(above in self._rewritten for above in module.ancestors(node)):
                    if not (module is home and _is_in_a_dead_demo(names, module, node)):
                        yield node


def _is_in_a_dead_demo(names: Names, module: Module, node: cst.CSTNode) -> bool:
    """Under `if __name__ == "__main__"`, in code that opens a session and so cannot run today."""
    block = [node, *module.ancestors(node)][-2]
    if not isinstance(block, cst.If) or "__main__" not in module.code(block.test):
        return False
    sessions = ("tf.Session", "tf.InteractiveSession")
    calls = (call for call in walk(block) if names.callee(module, call) in sessions)
    return "compat" not in module.text and any(calls)
