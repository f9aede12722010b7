"""Puts the classes back together from their converted methods and what they gain."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import libcst as cst

from rnn_migrate.analysis.models.classes import HOOKS, ProjectClass
from rnn_migrate.analysis.models.model import LOSS_HOOKS, Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import block_statements
from rnn_migrate.rewrite.classes import early_classes
from rnn_migrate.rewrite.classes.constructor import OwnConstructor
from rnn_migrate.rewrite.classes.drafts import ClassDraft, Generated
from rnn_migrate.rewrite.classes.family import clashing_members
from rnn_migrate.rewrite.classes.hierarchy import Hierarchy
from rnn_migrate.rewrite.classes.hook_input import given_observation
from rnn_migrate.rewrite.classes.inlining import InlinedHook, inlinable_hook
from rnn_migrate.rewrite.classes.renaming import renamed
from rnn_migrate.rewrite.engine import advice
from rnn_migrate.rewrite.engine.converter import Converter, Note, Vocabulary
from rnn_migrate.rewrite.text import editing
from rnn_migrate.rewrite.text.imports import Imports
from rnn_migrate.rules.site import Group

Edits = dict[cst.CSTNode, editing.Edit]
_TIGHT_EQUAL = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


class Assembly:
    """Made before the units are converted, so that it can plan their conversion too."""

    def __init__(
        self,
        group: Group,
        words: Vocabulary,
        imports: Callable[[Module], Imports],
        converters: Mapping[Unit, Converter],
    ) -> None:
        self.group, self.words, self.imports, self.converters = group, words, imports, converters
        self.graph = group.models[0].graph
        self.hierarchy = Hierarchy(group, words, imports)
        self.lstm_classes: dict[Model, str] = {}
        self.constructors: dict[ProjectClass, OwnConstructor] = {}
        self.inlined: dict[ProjectClass, InlinedHook] = {}
        self._clashing = {name: words.members[name] for name in clashing_members(group.models)}
        for model in self.hierarchy.models.values():
            self._plan(model)

    def finish(self, edits: dict[Module, Edits], notes: list[Note]) -> list[ClassDraft]:
        """The drafts of the ModelV1 classes, whose methods are taken out of `edits`."""
        scoping = ((unit, c.scope_name) for unit, c in self.converters.items())
        self.words.scope_parameters |= {unit.node: name for unit, name in scoping if name}
        classes = dict.fromkeys(above for own in self.hierarchy.models for above in own.lineage)
        drafts = [self._class(cls, edits.setdefault(cls.module, {})) for cls in classes]
        for model in self.group.models:
            wiring = self.hierarchy.wiring(model) if model.kind == "modelv1" else None
            if not wiring:
                early_classes.assemble(model, self.group, self.words, self.imports, edits)
            notes += advice.about(
                model, self.group, self.words, self.lstm_classes.get(model), wiring
            )
        return drafts

    def _plan(self, model: Model) -> None:
        cls, wiring = model.cls, self.hierarchy.wiring(model)
        if own := cls.method("__init__"):
            converter = self.converters[self.graph.unit(cls.module, own)]
            self.constructors[cls] = OwnConstructor(converter, cls)
        if hook := inlinable_hook(model, self.group):
            self.inlined[cls] = InlinedHook(self.converters[hook], wiring)

    def _class(self, cls: ProjectClass, edits: Edits) -> ClassDraft:
        members: list[cst.CSTNode] = []
        starts = []
        for old in block_statements(cls.node.body):
            new = editing.as_list(edits.pop(old, old))
            if not isinstance(old, cst.FunctionDef) or new == [old]:
                new = [renamed(part, self._clashing) for part in new]
            if isinstance(old, cst.FunctionDef):
                new = self._method(cls, old, cst.ensure_type(new[-1], cst.FunctionDef))
                starts += [len(members)] * (old.name.value != "__init__" and bool(new))
            members += new
        draft = ClassDraft(cls, self.hierarchy, members, min(starts, default=len(members)))
        if model := self.hierarchy.models.get(cls):
            draft.own = Generated(self.hierarchy, self.hierarchy.wiring(model))
            if model.ran_under_lstm:
                self._add_lstm(model, draft)
        return draft

    def _add_lstm(self, model: Model, draft: ClassDraft) -> None:
        own = model.cls.name
        second = editing.fresh_name(f"{own}LSTM", model.cls.module.names.__contains__)
        self.lstm_classes[model] = own if model.has_lstm_built_in else second
        if not model.has_lstm_built_in:
            draft.with_lstm = Generated(self.hierarchy, self.hierarchy.stacked(model), second)
        elif not model.registered_as:
            # Code out of our sight registers it, and may go by the name of the two-class form.
            draft.afterword = [f"{second} = {own}"]

    def _method(
        self, cls: ProjectClass, old: cst.FunctionDef, new: cst.FunctionDef
    ) -> list[cst.CSTNode]:
        name, unit = old.name.value, self.graph.unit(cls.module, old)
        is_reached = unit in self.converters
        if name in ("value_function", "loss") and not is_reached:
            return []
        if name == "__init__":
            return self.constructors[cls].finish(new)
        if cls in self.inlined and unit is self.inlined[cls].hook:
            signature = self.hierarchy.signature(self.inlined[cls].wiring)
            return [self.inlined[cls].constructor(new, signature)]
        model = self.hierarchy.models.get(cls)
        if model and model.is_given_observation and name == HOOKS[0]:
            has_inputs = self.group.facts[model].inputs
            bare = None if has_inputs else given_observation(cls.module, new)
            new, model.is_given_observation = bare or new, bool(bare)
        if scope := self.words.scope_parameters.get(old):
            extra = cst.Param(cst.Name(scope), default=cst.SimpleString('""'), equal=_TIGHT_EQUAL)
            new = new.with_changes(
                params=new.params.with_changes(params=[*new.params.params, extra])
            )
        today = self.words.members.get(name, name) if is_reached or name not in HOOKS else name
        decorators = [d for d in new.decorators if not self._overrides_library(cls, name, d)]
        return [new.with_changes(name=cst.Name(today), decorators=decorators)]

    def _overrides_library(self, cls: ProjectClass, name: str, decorator: cst.Decorator) -> bool:
        call, classes = decorator.decorator, self.graph.classes
        if not isinstance(call, cst.Call) or call not in cls.module.parent:
            return False
        if classes.names.callee(cls.module, call) != "rllib.override":
            return False
        base = classes.named_by(cls.module, call.args[0].value)
        return not (base and base.owner_of(name)) or name in ("value_function", *LOSS_HOOKS, *HOOKS)
