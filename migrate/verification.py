"""One run of the proof: for `verify`, for `verify --record`, or for a rewrite with `--verify`."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rnn_migrate.analysis.inventory import Sources
from rnn_migrate.analysis.project_view import ProjectView
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.workspace import Workspace
from rnn_migrate.diagnostics import Diagnostic
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.project.tree import open_tree
from rnn_migrate.proof.environments import compare_environments
from rnn_migrate.proof.history import export_revision
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.recording import Recording, save_recordings
from rnn_migrate.proof.records.results import Report
from rnn_migrate.proof.records.settings import DEFAULT_SEEDS, DEFAULT_TIMEOUT, Thoroughness
from rnn_migrate.proof.records.subjects import Subject, find_subjects, subject_for
from rnn_migrate.proof.records.versions import ProjectVersion, as_it_stands
from rnn_migrate.proof.trainer_settings import compare_settings
from rnn_migrate.proof.verify import verify_recording, verify_subjects
from rnn_migrate.rewrite.plan import Plan
from rnn_migrate.scenario.load import load_scenarios
from rnn_migrate.scenario.record import Scenario

Progress = Callable[[str], None] | None
PROJECT_CHECKS = (compare_environments, compare_settings)


@dataclass(frozen=True)
class Job:
    """What `verify` was asked to do."""

    old: Path  # source, or a recording
    new: Path | None
    against: str | None = None  # the git revision at which to read `old`
    scenario_file: Path | None = None
    from_ray: RayVersion | None = None
    port_value_function: bool = False
    use_lstm: bool = False
    legacy_python: str | None = None
    rollouts: Sequence[Path] = ()
    checkpoint: Path | None = None
    seeds: int = DEFAULT_SEEDS
    timeout: float = DEFAULT_TIMEOUT


def compare(job: Job, progress: Progress = None) -> Report:
    assert job.new
    settings = _settings(job.seeds)
    with Prover(job.legacy_python, job.timeout, progress, torch=False) as prover:
        if not _is_recording(job.old):
            unreadable: list[Diagnostic] = []
            old = _old_path(job, prover)
            request = _request(job, old)
            report = verify_subjects(prover, _subjects(job, old, request, unreadable), settings)
            versions = (as_it_stands(path, _stated_release(request)) for path in (old, job.new))
            report = _with_sections(replace(report, unreadable=unreadable), prover, *versions)
            if not report.verdicts and not unreadable:
                raise _nothing_to_compare(job)
            return report
        if job != Job(job.old, job.new, timeout=job.timeout):
            raise MigrateError(f"{job.old} is a recording: its options were set when it was made.")
        return verify_recording(prover, job.old, job.new)


def record(job: Job, file: Path, progress: Progress = None) -> list[Recording]:
    """With a real old environment, this needs nothing of the `verify` extra."""
    with Prover(job.legacy_python, job.timeout, progress) as prover:
        settings, old = _settings(job.seeds), _old_path(job, prover)
        if not (subjects := _subjects(job, old, _request(job, old))):
            raise _nothing_to_compare(job)
        recordings = [prover.record(subject, settings) for subject in subjects]
        save_recordings(recordings, file)
    return recordings


def verify_plan(
    sources: Sources,
    request: Request,
    plan: Plan,
    *,
    legacy_python: str | None = None,
    progress: Progress = None,
) -> Report:
    """Prove the plan's migrated classes against its text, which is not written anywhere."""
    with Prover(legacy_python, progress=progress, torch=False) as prover:
        report = verify_subjects(prover, subjects_of_plan(sources, request, plan), _settings())
        changes = {path: text for group in plan.changes for path, text in group.items()}
        files = list(dict.fromkeys([*request.files, *request.other_files, *changes]))
        ray = _stated_release(request)
        old, new = (
            ProjectVersion(ProjectView(Workspace(sources), texts), sources.root, files, ray)
            for texts in ({}, changes)
        )
        return _with_sections(report, prover, old, new) if plan.covers_project else report


def _stated_release(request: Request) -> RayVersion | None:
    stated = (request.from_ray, *(scenario.ray for scenario in request.scenarios))
    return next(filter(None, stated), None)


def _with_sections(
    report: Report, prover: Prover, old: ProjectVersion, new: ProjectVersion
) -> Report:
    sections = [check(prover, old, new) for check in PROJECT_CHECKS]
    return replace(report, sections=[*report.sections, *(s for s in sections if s.findings)])


def subjects_of_plan(sources: Sources, request: Request, plan: Plan) -> list[Subject]:
    overlay = {str(path): text for group in plan.changes for path, text in group.items()}
    subjects = []
    for outcome in plan.outcomes:
        if outcome.status == "migrated" and not outcome.model.abstract:
            subject = subject_for(outcome.model, sources, request)
            port = replace(subject.old, overlay={**subject.old.overlay, **overlay})
            subjects.append(replace(subject, new=port))
    return subjects


def _settings(seeds: int = DEFAULT_SEEDS) -> Thoroughness:
    return Thoroughness(seeds=range(seeds), load_checkpoint=_load_checkpoint)


def _load_checkpoint(*arguments: Any) -> None:
    from rnn_migrate.checkpoint.assign import write_legacy_weights  # It needs NumPy.

    write_legacy_weights(*arguments)


def _is_recording(path: Path) -> bool:
    return path.is_file() and (path.suffix == ".zip" or zipfile.is_zipfile(path))


def _old_path(job: Job, prover: Prover) -> Path:
    if job.against:
        return export_revision(job.against, job.old, prover.pool.new_path(""))
    return job.old


def _nothing_to_compare(job: Job) -> MigrateError:
    where = f"{job.old} at {job.against}" if job.against else job.old
    return MigrateError(f"there is no legacy model in {where}, so nothing was compared.")


def _request(job: Job, old: Path) -> Request:
    """What the flags say, or else the project's settings."""
    # Settings are likelier to have been written for the migration than to predate it.
    both = [open_tree([path]).settings for path in (job.new, job.old) if path]
    settings = next((one for one in both if one.folder), both[0])
    return Request(
        (),
        load_scenarios(job.scenario_file) if job.scenario_file else settings.scenarios,
        job.from_ray or settings.from_ray,
        job.port_value_function or settings.port_value_function,
        job.use_lstm or settings.use_lstm,
    )


def _subjects(
    job: Job, old: Path, asked: Request, unreadable: list[Diagnostic] | None = None
) -> list[Subject]:
    flags = asked.from_ray, asked.port_value_function, asked.use_lstm
    subjects = find_subjects(old, job.new, asked.scenarios, *flags, unreadable)
    if job.against:  # The copy is gone by the time that anyone reads the report.
        shown = [job.old.resolve() / s.model.path.relative_to(old) for s in subjects]
        subjects = [replace(s, shown_as=path) for s, path in zip(subjects, shown, strict=True)]
    if not subjects or not (job.rollouts or job.checkpoint):
        return subjects
    if len(subjects) > 1:
        raise MigrateError("with several models, name rollouts and checkpoints in their scenarios.")
    first, *others = subjects[0].scenarios or [Scenario(subjects[0].model.name)]
    rollouts, checkpoint = (*first.rollouts, *job.rollouts), job.checkpoint or first.checkpoint
    first = replace(first, rollouts=rollouts, checkpoint=checkpoint)
    return [replace(subjects[0], scenarios=[first, *others])]
