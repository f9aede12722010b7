"""One run of the rewrite: screen the files, plan, prove if asked, and write."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from rnn_migrate.analysis.request import Request
from rnn_migrate.collector import without_collecting
from rnn_migrate.diagnostics import CODES, Diagnostic, SourceError
from rnn_migrate.errors import MigrateError
from rnn_migrate.project.screening import needs_rewrite, unreadable
from rnn_migrate.project.tree import Tree
from rnn_migrate.second_core import overlapped

if TYPE_CHECKING:
    from rnn_migrate.analysis.inventory import Outcome
    from rnn_migrate.project.writing import Edit
    from rnn_migrate.proof.records.results import Proof, Report, Section
    from rnn_migrate.rewrite.plan import Plan

    Prove = Callable[[Tree, Request, Plan], Report]


@dataclass
class Migration:
    """What a run found, and the changes that it stands ready to make."""

    tree: Tree
    diagnostics: list[Diagnostic]
    outcomes: list[Outcome] = field(default_factory=list)
    groups: list[Mapping[Path, Edit]] = field(default_factory=list)  # each changes as a whole
    report: Report | None = None  # of the proofs, where there was something to prove
    covers_project: bool = False

    @property
    def edits(self) -> dict[Path, Edit]:
        return {path: edit for group in self.groups for path, edit in group.items()}

    def write(self) -> None:
        """Change the files in place. A group that fails is reported, and the others go on."""
        for group in list(self.groups):
            from rnn_migrate.project.writing import write_together

            try:
                write_together(group)
            except SourceError as error:
                self.groups.remove(group)
                self._give_up(group, error)

    def _add_group(self, texts: Mapping[Path, str]) -> None:
        from rnn_migrate.project.writing import Edit

        edits = {}
        try:
            for path, text in texts.items():
                if not self.tree.is_file(path):
                    edits[path] = Edit(None, text.encode())
                elif text != (document := self.tree.document(path)).text:
                    edits[path] = Edit(document.data, document.encode(text))
        except SourceError as error:
            self._give_up(texts, error)
            return
        if edits:
            self.groups.append(edits)

    def _give_up(self, paths: Iterable[Path], error: SourceError) -> None:
        self.diagnostics.append(error.diagnostic)
        self.outcomes = [
            replace(outcome, status="declined", lstm_class=None)
            if outcome.model.path in paths
            else outcome
            for outcome in self.outcomes
        ]


def plan_migration(tree: Tree, request: Request, prove: Prove | None = None) -> Migration:
    """Writes nothing. With `prove`, only what was proven equivalent is planned."""
    with without_collecting():  # Importing LibCST makes as many objects as a large file does.
        check, is_needed = partial(unreadable, tree, request.files), needs_rewrite(tree, request)
        imports = map(import_module, ["rnn_migrate.rewrite.engine.planner"])
        faults = overlapped(check, imports, len(request.files)) if is_needed else check()
        migration, faulty = Migration(tree, faults), {fault.path for fault in faults}
        request = replace(request, files=[path for path in request.files if path not in faulty])
        if not is_needed or (faults and not needs_rewrite(tree, request)):
            return migration
        from rnn_migrate.project.model_names import check_model_names
        from rnn_migrate.rewrite.engine.planner import plan_rewrite

        plan = plan_rewrite(tree, request)
    check_model_names(tree, request.scenarios, [outcome.model for outcome in plan.outcomes])
    if request.to_rlmodule and any(o.model.kind != "torch_modelv2" for o in _migrated(plan)):
        from rnn_migrate.last_hop import with_exports

        request = with_exports(tree, request, plan)
        plan = plan_rewrite(tree, request)
    if prove:
        plan, migration.report = _proven(tree, request, plan, prove)
    hidden = _hidden_notes(tree)
    reported = {(found.path, found.code) for found in migration.diagnostics}
    migration.diagnostics += [
        found
        for found in plan.diagnostics
        if found.code.id not in hidden and (found.path, found.code) not in reported
    ]
    migration.outcomes, migration.covers_project = list(plan.outcomes), plan.covers_project
    for texts in plan.changes:
        migration._add_group(texts)
    return migration


def _proven(tree: Tree, request: Request, plan: Plan, prove: Prove) -> tuple[Plan, Report | None]:
    """Withholding a class can change its neighbours' text, which is then proven again."""
    from rnn_migrate.rewrite.engine.planner import plan_rewrite

    report = None
    proofs: dict[tuple[Path, str], Proof] = {}
    withheld = dict(request.withheld or {})
    proven_groups: Sequence[Mapping[Path, str]] = []
    differing: list[Section] = []
    while _has_subjects(plan) and any(group not in proven_groups for group in plan.changes):
        report = prove(tree, request, plan)
        sections = report.sections or differing
        proofs |= {(proof.path, proof.name): proof for proof in report.proofs}
        report = replace(report, proofs=tuple(proofs.values()), sections=sections)
        failed = _not_proven(plan, report)
        if failed.keys() & withheld.keys():
            raise AssertionError("the rewrite migrated a class that was withheld")
        proven_groups = [group for group in plan.changes if not any(p in group for p, _ in failed)]
        if failed:
            withheld |= failed
            request = replace(request, withheld=dict(withheld))
            plan = plan_rewrite(tree, request)
        elif not differing and any(_differences(sections)):
            differing, request = list(sections), replace(request, models_only=True)
            plan = plan_rewrite(tree, request)
    plan = replace(plan, diagnostics=[*plan.diagnostics, *_differences(differing)])
    return plan, report if report and report.verdicts else None


def _has_subjects(plan: Plan) -> bool:
    return plan.covers_project or bool(_migrated(plan))


def _differences(sections: Iterable[Section]) -> Iterator[Diagnostic]:
    from rnn_migrate.rules.codes import NOT_PROVEN

    for found in (found for section in sections for found in section.findings):
        if found.verdict == "different":
            message = f"{found.name} would differ, so only models are migrated: {found.summary}"
            yield Diagnostic(found.path, 1, 1, NOT_PROVEN, message)


def _migrated(plan: Plan) -> list[Outcome]:
    return [outcome for outcome in plan.outcomes if outcome.status == "migrated"]


def _not_proven(plan: Plan, report: Report) -> dict[tuple[Path, str], str]:
    """Why each class is to be left alone. A base class stands or falls with its subclasses."""
    proofs = {(proof.path, proof.name): proof for proof in report.proofs}
    failed = {}
    for model in (outcome.model for outcome in _migrated(plan)):
        if proof := proofs.get((model.path, model.name)):
            if proof.verdict != "equivalent":
                failed[model.path, model.name] = f"{proof.verdict}: {proof.reason}"
            continue
        together = [path for group in plan.changes if model.path in group for path in group]
        if not model.abstract or not any(
            proof.path in together and proof.verdict == "equivalent" for proof in report.proofs
        ):
            failed[model.path, model.name] = "unproven: no class that was proven builds on it"
    return failed


def _hidden_notes(tree: Tree) -> Sequence[str]:
    if tree.settings.ignore:
        from rnn_migrate.rules.registry import load

        load()
    notes = [code.id for code in CODES.values() if code.severity == "note"]
    for code in tree.settings.ignore:
        if code not in notes:
            raise MigrateError(
                f"[tool.rnn-migrate] ignore: {code!r} is not the code of a note. "
                "`rnn-migrate explain` lists them."
            )
    return tree.settings.ignore
