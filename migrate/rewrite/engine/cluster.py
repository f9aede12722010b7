"""Converts the models of related files, which change together or not at all."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import libcst as cst

from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.libraries import MODELV1_BASES, MODELV2_BASES
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.survey import Survey
from rnn_migrate.analysis.module import Module
from rnn_migrate.rewrite.classes import family
from rnn_migrate.rewrite.classes.drafts import ClassDraft
from rnn_migrate.rewrite.engine.converter import Note
from rnn_migrate.rewrite.engine.group import GroupConversion
from rnn_migrate.rewrite.text.files import FileEdit
from rnn_migrate.rewrite.text.imports import Imports
from rnn_migrate.rewrite.text.legacy_bindings import Rewritten
from rnn_migrate.rules import codes
from rnn_migrate.rules.site import Declined


@dataclass
class Cluster:
    migrated: list[Model]
    declined: dict[Model, Declined]
    failures: dict[Model, Declined] = field(default_factory=dict)  # If any, the rest is void.
    files: dict[Module, FileEdit] = field(default_factory=dict)
    classes: list[ClassDraft] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    lstm_classes: dict[Model, str] = field(default_factory=dict)
    dormant: list[tuple[Module, cst.CSTNode]] = field(default_factory=list)


def convert_cluster(
    survey: Survey, models: Sequence[Model], declined: Mapping[Model, Declined]
) -> Cluster:
    """`declined` are those that are to be left alone in any case."""
    declined = {model: declined[model] for model in models if model in declined}
    declined |= _relatives(models, declined)
    cluster = Cluster([model for model in models if model not in declined], declined)
    _convert(survey, cluster)
    return cluster


def _relatives(
    models: Sequence[Model], declined: Mapping[Model, Declined]
) -> dict[Model, Declined]:
    found: dict[Model, Declined] = {}
    for related in connected(models, lambda model: model.partners):
        if cause := next((model for model in related if model in declined), None):
            message = f"it can only change together with `{cause.cls.name}`, which was not migrated"
            others = (model for model in related if model not in declined)
            found |= {
                m: Declined(m.cls.module, m.cls.node, codes.RELATED_CLASS, message) for m in others
            }
    return found


def _convert(survey: Survey, cluster: Cluster) -> None:
    models = cluster.migrated
    cluster.dormant = list(_dormant(survey, models))
    rewritten = {unit.node for model in models for unit in model.units}
    rewritten |= {
        arg
        for model in models
        for cls in model.cls.lineage
        for arg, name in cls.external_bases
        if name in (*MODELV1_BASES, *MODELV2_BASES)
    }
    uncalled = {node for _, node in cluster.dormant}
    rewritten |= uncalled

    @functools.cache
    def imports(module: Module) -> Imports:
        return Imports(survey.names, module, Rewritten(rewritten - kept_originals, uncalled))

    kept_originals: set[cst.CSTNode] = set()
    related = connected(models, lambda model: [*model.partners, *model.units])
    groups = [GroupConversion(group, rewritten) for group in related]
    for group in groups:
        group.analyse(imports)
    # The original of a copied helper still needs the file's old imports.
    if kept_originals := {node for group in groups for node in group.copied}:
        imports.cache_clear()
    for group in groups:
        if not group.failures:
            group.convert(imports)
        cluster.failures |= group.failures
        result = group.result
        cluster.classes += result.classes
        cluster.notes += result.notes
        cluster.lstm_classes |= result.lstm_classes
        for module, edits in result.edits.items():
            cluster.files.setdefault(module, FileEdit(module, imports(module))).edits.update(edits)
    for module in {unit.module for model in models for unit in model.units} - cluster.files.keys():
        if imports(module).legacy.broken:
            cluster.files[module] = FileEdit(module, imports(module))


def _dormant(survey: Survey, models: Sequence[Model]) -> Iterator[tuple[Module, cst.CSTNode]]:
    """Code that nothing calls, which need not keep an import alive that would stop the file."""
    for cls in {
        cls: None for model in models if model.kind == "modelv1" for cls in model.cls.lineage
    }:
        yield from ((cls.module, method) for method in family.unreached_methods(cls, models))
    for module in {unit.module: None for model in models for unit in model.units}:
        for node in module.tree.body:
            if (
                isinstance(node, cst.FunctionDef)
                and not node.decorators
                and not module.reads.get(node.name.value)
            ):
                word = re.compile(rf"\b{node.name.value}\b")
                others = (
                    p for p in survey.workspace.mentioning(node.name.value) if p != module.path
                )
                if not any(word.search(survey.workspace.text(path)) for path in others):
                    yield module, node
