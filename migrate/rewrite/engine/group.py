"""Converts a group of models that share code: all their units, and then their classes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.diagnostics import OUR_FAULT
from rnn_migrate.rewrite.classes import family
from rnn_migrate.rewrite.classes.assembly import Assembly
from rnn_migrate.rewrite.classes.drafts import ClassDraft
from rnn_migrate.rewrite.engine.converter import Converter, Note, Vocabulary
from rnn_migrate.rewrite.engine.shared_helpers import SharedHelpers
from rnn_migrate.rewrite.text.editing import Edit, as_list
from rnn_migrate.rewrite.text.imports import Imports
from rnn_migrate.rules import needs
from rnn_migrate.rules.site import Declined, Group


@dataclass
class ConvertedGroup:
    edits: dict[Module, dict[cst.CSTNode, Edit]] = field(default_factory=dict)
    classes: list[ClassDraft] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    lstm_classes: dict[Model, str] = field(default_factory=dict)


class GroupConversion:
    """`analyse`, then `convert`. What stops some of the models is collected in `failures`."""

    def __init__(self, models: Sequence[Model], rewritten: Collection[cst.CSTNode]) -> None:
        self.models, self.rewritten = models, rewritten
        self.failures: dict[Model, Declined] = {}
        self.copied: Collection[cst.CSTNode] = ()  # the helpers whose originals stay
        self.result = ConvertedGroup()

    def analyse(self, imports: Callable[[Module], Imports]) -> None:
        with self._collecting():
            self.group = Group(self.models, Flow(self.models))
            self.failures |= family.check(self.models, self.group.flow)
            if self.failures:
                return
            self.helpers = SharedHelpers(self.models, self.rewritten)
            sites = self._converters(Vocabulary(), imports)
            needs.survey(self.group, list(sites.values()))
            names = set(self.group.layer_names)
            self.copied = self.helpers.plan_copies(
                unit for unit, site in sites.items() if self._needs_a_copy(site)
            )
            self.group.layer_names = names

    def convert(self, imports: Callable[[Module], Imports]) -> None:
        result, edits = self.result, {}
        with self._collecting():
            words = Vocabulary(family.member_names(self.models), self.helpers.names)
            converters = self._converters(words, imports)
            assembly = Assembly(self.group, words, imports, converters)
            for unit, converter in converters.items():
                with self._collecting():
                    edits[unit] = converter.run()
                result.notes += converter.notes
            if self.failures:
                return
            for unit, edit in edits.items():
                if edit is not unit.node:
                    whole = self.helpers.beside_original(unit, edit, result.notes)
                    result.edits.setdefault(unit.module, {})[unit.node] = whole
            result.classes = assembly.finish(result.edits, result.notes)
            result.lstm_classes = assembly.lstm_classes

    def _needs_a_copy(self, helper: Converter) -> bool:
        """Whether other code calls it too, and could not use what the rules make of it."""
        if not self.helpers.is_needed_outside(helper.unit):
            return False
        code, edit = helper.module.code, as_list(helper.run())
        return not helper.is_portable and [*map(code, edit)] != [code(helper.unit.node)]

    def _converters(
        self, words: Vocabulary, imports: Callable[[Module], Imports]
    ) -> dict[Unit, Converter]:
        reaching = self.group.flow.reaching
        return {
            unit: Converter(unit, self.group, reaching[unit], imports(unit.module), words)
            for unit in _outermost(self.models)
        }

    @contextlib.contextmanager
    def _collecting(self) -> Iterator[None]:
        try:
            yield
        except Declined as reason:
            for model in _concerned(self.models, reason):
                self.failures.setdefault(model, reason)
        except Exception as error:  # One class's surprise must not end the run.
            for model in self.models:
                self.failures.setdefault(model, fault_in(model, f"it ran into {error!r:.200}"))


def fault_in(model: Model, what: str) -> Declined:
    message = f"this is a fault in rnn-migrate, not in the class: {what}"
    return Declined(model.cls.module, model.cls.node, OUR_FAULT, message)


def _outermost(models: Sequence[Model]) -> list[Unit]:
    units = {unit.node: unit for model in models for unit in model.units}
    return [
        u for u in units.values() if not any(above in units for above in u.module.ancestors(u.node))
    ]


def _concerned(models: Sequence[Model], reason: Declined) -> list[Model]:
    around = {reason.node, *reason.module.ancestors(reason.node)}
    reaching = [model for model in models if any(unit.node in around for unit in model.units)]
    holding = [model for model in models if any(cls.node in around for cls in model.cls.lineage)]
    return reaching or holding or list(models)
