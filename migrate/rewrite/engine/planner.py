"""Plans a whole run: which classes change, the new text of each file, and what to tell the user."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import libcst as cst

from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.inventory import Outcome, Sources
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.survey import Survey
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.suppression import is_ignored
from rnn_migrate.analysis.syntax import walk
from rnn_migrate.collector import without_collecting
from rnn_migrate.diagnostics import OUR_FAULT, Code, Diagnostic
from rnn_migrate.errors import MigrateError
from rnn_migrate.rewrite.engine import self_check
from rnn_migrate.rewrite.engine.cluster import Cluster, convert_cluster
from rnn_migrate.rewrite.engine.fixing import fix_project
from rnn_migrate.rewrite.engine.group import fault_in
from rnn_migrate.rewrite.engine.texts import new_texts
from rnn_migrate.rewrite.plan import Plan
from rnn_migrate.rules import codes, registry
from rnn_migrate.rules.site import Declined
from rnn_migrate.second_core import overlapped

# The conversion recurses a few frames for each level of nesting in the source.
_STACK_DEPTH = 10_000


def plan_rewrite(sources: Sources, request: Request) -> Plan:
    registry.load()
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _STACK_DEPTH))
    with without_collecting():
        survey = Survey(sources, request)
        reading = survey.workspace.reading_ahead(request.files)
        plan, frozen = overlapped(partial(_plan_models, survey), reading, len(request.files))
        return _fixed(survey, request, plan, frozen)


def _plan_models(survey: Survey) -> tuple[Plan, set[Path]]:
    """With the files of the declined classes."""
    attempt = _checked_attempt(survey)
    declined = (model for cluster in attempt.clusters for model in cluster.declined)
    return attempt.plan(), {path for model in declined for path in survey.files_of(model)}


def _fixed(survey: Survey, request: Request, plan: Plan, frozen: set[Path]) -> Plan:
    """If a fixer fails, only the models change. If one of theirs does, nothing changes."""
    try:
        return fix_project(survey.workspace, request, plan, frozen)
    except MigrateError:
        raise
    except Exception as error:
        left = "the project" if request.models_only else "the code around the models"
        message = f"this is a fault in rnn-migrate, and {left} was left as it was: {error!r}"
        fault = Diagnostic([*request.files, *request.other_files][0], 1, 1, OUR_FAULT, message)
    if request.models_only:
        outcomes = [Outcome(outcome.model, "declined") for outcome in plan.outcomes]
        return Plan([], outcomes, [fault])
    plan = _fixed(survey, replace(request, models_only=True), plan, frozen)
    is_told = any(found.code is OUR_FAULT and not found.model for found in plan.diagnostics)
    return plan if is_told else replace(plan, diagnostics=[*plan.diagnostics, fault])


def _checked_attempt(survey: Survey) -> Attempt:
    """A class that is left as it was keeps its helpers and imports, so its files are done again."""
    declined = dict(_left_alone(survey))
    related = connected(survey.models, survey.files_of)
    clusters = [convert_cluster(survey, models, declined) for models in related]
    while True:
        failed = {model: why for cluster in clusters for model, why in cluster.failures.items()}
        if not failed and not (failed := (attempt := Attempt(survey, clusters)).failed_check()):
            return attempt
        declined |= failed
        clusters = [
            cluster
            if failed.keys().isdisjoint(models)
            else convert_cluster(survey, models, declined)
            for models, cluster in zip(related, clusters, strict=True)
        ]


def _left_alone(survey: Survey) -> Iterator[tuple[Model, Declined]]:
    for model in survey.models:
        module, node = model.cls.module, model.cls.node
        if reason := (survey.request.withheld or {}).get((module.path, model.cls.name)):
            yield model, Declined(module, node, codes.NOT_PROVEN, reason)
        elif "rnn-migrate" in module.text and is_ignored(
            module.text, survey.workspace.position(module, node).line
        ):
            message = "it is marked to be ignored"
            yield model, Declined(module, node, codes.UNSUPPORTED_CLASS, message)
        elif not all(part.is_reproduced for part in model.modules):
            message = "LibCST does not reproduce this file byte for byte"
            yield model, Declined(module, node, codes.FAILED_CHECK, message)


class Attempt:
    def __init__(self, survey: Survey, clusters: Sequence[Cluster]) -> None:
        self.survey, self.workspace, self.clusters = survey, survey.workspace, clusters
        self.migrated = [model for cluster in self.clusters for model in cluster.migrated]
        self.files = {
            m.path: edit for cluster in self.clusters for m, edit in cluster.files.items()
        }
        self.notes = [
            self._located(u.module, n, c, text) for k in self.clusters for u, n, c, text in k.notes
        ]
        self.together = [[module.path for module in cluster.files] for cluster in self.clusters]
        self.changes = self._texts()

    def _texts(self) -> dict[Path, str]:
        classes = (draft for cluster in self.clusters for draft in cluster.classes)
        reached = (path for model in self.migrated for path in self.survey.files_of(model))
        texts: dict[Path, str] = {}
        for batch in new_texts(self.workspace, self.files, classes, reached):
            self.together.append([*batch])
            texts |= batch
        is_file = self.workspace.sources.is_file
        return {
            p: text for p, text in texts.items() if not is_file(p) or text != self.workspace.text(p)
        }

    def failed_check(self) -> dict[Model, Declined]:
        dormant = {
            name.value
            for cluster in self.clusters
            for _, node in cluster.dormant
            for name in walk(node)
            if isinstance(name, cst.Name)
        }
        failed: dict[Model, Declined] = {}
        for path, fault in self_check.faults(self.survey, self.changes, self.migrated, dormant):
            concerned = [model for model in self.migrated if path in self.survey.files_of(model)]
            failed |= {model: fault_in(model, fault) for model in concerned}
            if not concerned:
                self.changes = {p: text for p, text in self.changes.items() if p != path}
                self.notes.append(Diagnostic(path, 1, 1, OUR_FAULT, fault))
        return failed

    def plan(self) -> Plan:
        outcomes, diagnostics = [], [*self.survey.errors(), *self.notes]
        for cluster in self.clusters:
            outcomes += [
                Outcome(self.survey.describe(m), "migrated", cluster.lstm_classes.get(m))
                for m in cluster.migrated
            ]
            for model, diagnostic in self._reported(cluster):
                outcomes.append(Outcome(self.survey.describe(model), "declined"))
                diagnostics.append(diagnostic)
        shown = (
            d
            for d in dict.fromkeys(diagnostics)
            if d.code.severity != "note" or not self._is_silenced(d)
        )
        batches = connected(self.together, lambda paths: paths)
        changes = [
            {p: self.changes[p] for paths in batch for p in paths if p in self.changes}
            for batch in batches
        ]
        return Plan(
            [batch for batch in changes if batch],
            sorted(outcomes, key=lambda outcome: (outcome.model.path, outcome.model.line)),
            sorted(shown, key=lambda d: (d.path, d.line, d.column, d.code.id)),
        )

    def _reported(self, cluster: Cluster) -> Iterator[tuple[Model, Diagnostic]]:
        for model, reason in cluster.declined.items():
            message = f"{model.cls.name}: {reason.message}"
            diagnostic = self._located(
                reason.module, reason.node, reason.code, message, model.cls.name
            )
            module = model.cls.module
            on_class = is_ignored(
                module.text, self.workspace.position(module, model.cls.node).line, reason.code.id
            )
            if not on_class and not self._is_silenced(diagnostic):
                yield model, diagnostic

    def _located(
        self, module: Module, node: cst.CSTNode, code: Code, message: str, model: str | None = None
    ) -> Diagnostic:
        at = self.workspace.position(module, node)
        return Diagnostic(module.path, at.line, at.column, code, message, model)

    def _is_silenced(self, diagnostic: Diagnostic) -> bool:
        text = self.workspace.text(diagnostic.path)
        return is_ignored(text, diagnostic.line, diagnostic.code.id)
