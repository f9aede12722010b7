"""Converts a group of models that share code: all their units, and then their classes."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import libcst as cst

from rnn_migrate.analysis.flow import Flow
from rnn_migrate.analysis.model import Model
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.reach import Unit
from rnn_migrate.rewrite.classes import family
from rnn_migrate.rewrite.classes.assembly import Assembly
from rnn_migrate.rewrite.engine.converter import Converter, Note, Vocabulary
from rnn_migrate.rewrite.engine.shared_helpers import SharedHelpers
from rnn_migrate.rewrite.text.editing import Edit
from rnn_migrate.rewrite.text.imports import Imports
from rnn_migrate.rules import needs
from rnn_migrate.rules.site import Declined, Group


class ModelsDeclined(Exception):
    def __init__(self, models: Sequence[Model], reason: Declined) -> None:
        self.models, self.reason = models, reason


@dataclass
class ConvertedGroup:
    edits: dict[Module, dict[cst.CSTNode, Edit]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    lstm_classes: dict[Model, str] = field(default_factory=dict)


def convert_group(
    models: Sequence[Model],
    imports: Callable[[Module], Imports],
    rewritten: Collection[cst.CSTNode],
    use_lstm: bool,
) -> ConvertedGroup:
    """Raises ModelsDeclined for the first thing that stops some of the models."""
    flow = Flow(models)
    for model in models:
        try:
            family.check(model, flow, models)
        except Declined as reason:
            raise ModelsDeclined([model], reason) from None
    group, helpers = Group(models, flow), SharedHelpers(models, rewritten)
    try:
        needs.survey(group, list(_converters(group, Vocabulary(), imports).values()))
        result = None
        while not result:
            words = Vocabulary(family.member_names(models), helpers.names)
            result = _attempt(
                dataclasses.replace(group, layer_names=[*group.layer_names]),
                words,
                imports,
                helpers,
                use_lstm,
            )
    except Declined as reason:
        raise ModelsDeclined(_concerned(models, reason), reason) from None
    return result


def _converters(
    group: Group, words: Vocabulary, imports: Callable[[Module], Imports]
) -> dict[Unit, Converter]:
    converters = {}
    for unit in _outermost(group.models):
        reaching = [model for model in group.models if unit in model.units]
        converters[unit] = Converter(unit, group, reaching, imports(unit.module), words)
    return converters


def _attempt(
    group: Group,
    words: Vocabulary,
    imports: Callable[[Module], Imports],
    helpers: SharedHelpers,
    use_lstm: bool,
) -> ConvertedGroup | None:
    """None if helpers turned out to need copies, whose names the next attempt will know."""
    converters = _converters(group, words, imports)
    assembly = Assembly(group, words, imports, converters, use_lstm)
    edits = {unit: converter.run() for unit, converter in converters.items()}
    if helpers.plan_copies(
        [unit for unit, converter in converters.items() if not converter.is_portable]
    ):
        return None
    result = ConvertedGroup(
        notes=[note for converter in converters.values() for note in converter.notes]
    )
    for unit, edit in edits.items():
        if edit is not unit.node:
            result.edits.setdefault(unit.module, {})[unit.node] = helpers.beside_original(
                unit, edit, result.notes
            )
    assembly.finish(result.edits, result.notes)
    result.lstm_classes = assembly.lstm_classes
    return result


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
