"""Puts the classes back together from their converted methods and what they gain."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import libcst as cst

from rnn_migrate.analysis.classes import HOOKS, ProjectClass
from rnn_migrate.analysis.model import LOSS_HOOKS, Model
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.reach import Unit
from rnn_migrate.analysis.syntax import block_statements, sole_statement
from rnn_migrate.rewrite.classes import early_classes
from rnn_migrate.rewrite.classes.constructor import OwnConstructor
from rnn_migrate.rewrite.classes.family import clashing_members
from rnn_migrate.rewrite.classes.hierarchy import Hierarchy
from rnn_migrate.rewrite.classes.inlining import InlinedHook, inlinable_hook
from rnn_migrate.rewrite.classes.recurrent import Recurrent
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
        use_lstm: bool,
    ) -> None:
        self.group, self.words, self.imports, self.converters = group, words, imports, converters
        self.use_lstm, self.graph = use_lstm, group.models[0].graph
        self.hierarchy = Hierarchy(group, words, imports)
        self.lstm_classes: dict[Model, str] = {}
        self.constructors: dict[ProjectClass, OwnConstructor] = {}
        self.inlined: dict[ProjectClass, InlinedHook] = {}
        for model in self.hierarchy.models.values():
            self._plan(model)

    def finish(self, edits: dict[Module, Edits], notes: list[Note]) -> None:
        scoping = ((unit, c.scope_name) for unit, c in self.converters.items())
        self.words.scope_parameters |= {unit.node: name for unit, name in scoping if name}
        for cls in dict.fromkeys(above for own in self.hierarchy.models for above in own.lineage):
            own = edits.setdefault(cls.module, {})
            own[cls.node] = self._class(cls, own)
        for model in self.group.models:
            wiring = self.hierarchy.wiring(model) if model.kind == "modelv1" else None
            if not wiring:
                early_classes.assemble(model, self.group, self.words, self.imports, edits)
            notes += advice.about(
                model, self.group, self.words, self.lstm_classes.get(model), wiring
            )

    def _plan(self, model: Model) -> None:
        cls, wiring = model.cls, self.hierarchy.wiring(model)
        if own := cls.method("__init__"):
            converter = self.converters[self.graph.unit(cls.module, own)]
            self.constructors[cls] = OwnConstructor(converter, cls)
        if (hook := inlinable_hook(model, self.group)) and isinstance(wiring, Recurrent):
            self.inlined[cls] = InlinedHook(self.converters[hook], wiring)

    def _class(self, cls: ProjectClass, edits: Edits) -> editing.Edit:
        """`cls` may also be a mixin, which gains nothing."""
        model = self.hierarchy.models.get(cls)
        opening = self.hierarchy.opening(model) if model and cls not in self.inlined else []
        clashing = {name: self.words.members[name] for name in clashing_members(self.group.models)}
        members: list[cst.CSTNode] = []
        for old in block_statements(cls.node.body):
            new = editing.as_list(edits.pop(old, old))
            if not isinstance(old, cst.FunctionDef) or new == [old]:
                new = [renamed(part, clashing) for part in new]
            if isinstance(old, cst.FunctionDef):
                new = self._method(cls, old, cst.ensure_type(new[-1], cst.FunctionDef))
                if opening and old.name.value != "__init__":
                    members += [*self._parse(cls, opening, members), *editing.blank_lines(1)]
                    opening = []
            members += new
        if model:
            members += self._parse(cls, opening + self.hierarchy.closing(model), members)
        if len(members) > 1:
            members = [member for member in members if not _is_pass(member)]
        statements, _ = editing.attach_comments(members)
        block = (
            cls.node.body if isinstance(cls.node.body, cst.IndentedBlock) else cst.IndentedBlock([])
        )
        node = cls.node.with_changes(
            body=block.with_changes(body=statements), bases=self.hierarchy.bases(cls)
        )
        return [node, *self._lstm_class(model)] if model else node

    def _parse(
        self, cls: ProjectClass, lines: list[str], earlier: list[cst.CSTNode]
    ) -> list[cst.CSTNode]:
        """Each method starts with a blank line, which a class's first one does not need."""
        is_first = all(map(_is_pass, earlier))
        return editing.parse_lines(
            cls.module, lines[is_first:], editing.depth_of(cls.module, cls.node) + 1
        )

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
            signature = self.hierarchy.signature(self.hierarchy.models[cls])
            return [self.inlined[cls].constructor(new, signature)]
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

    def _lstm_class(self, model: Model) -> list[cst.CSTNode]:
        ran_under_it = self.use_lstm or any(config.get("use_lstm") for config in model.configs)
        if model.recurrent or model.abstract or not ran_under_it:
            return []
        cls, module = model.cls, model.cls.module
        self.lstm_classes[model] = editing.fresh_name(f"{cls.name}LSTM", module.names.__contains__)
        lines = self.hierarchy.lstm_class(model, self.lstm_classes[model])
        return editing.parse_lines(module, lines, editing.depth_of(module, cls.node))


def _is_pass(member: cst.CSTNode) -> bool:
    return isinstance(sole_statement(member), cst.Pass) and not editing.leading_lines(member)
