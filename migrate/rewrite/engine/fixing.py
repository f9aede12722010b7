"""Runs the fixers over the project, and adds what they do to the plan for its models."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.project_origin import project_origin
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.suppression import is_ignored
from rnn_migrate.analysis.values.data_files import DATA_SUFFIXES, DataFile
from rnn_migrate.analysis.workspace import Workspace
from rnn_migrate.diagnostics import Diagnostic
from rnn_migrate.rewrite.engine.self_check import lost_names
from rnn_migrate.rewrite.plan import Plan
from rnn_migrate.rewrite.text import style
from rnn_migrate.rules import registry
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage
from rnn_migrate.second_core import overlapped


def fix_project(
    workspace: Workspace, request: Request, plan: Plan, frozen: Collection[Path]
) -> Plan:
    changes = {path: text for group in plan.changes for path, text in group.items()}
    named = [*request.files, *request.other_files, *changes]
    if not named:
        return plan
    scope = _with_imports(workspace, named)
    origin = project_origin(workspace, request, scope, [o.model for o in plan.outcomes])
    draft = Draft(workspace, changes, request, origin, scope, frozen)
    draft.outcomes += plan.outcomes
    draft.diagnostics += plan.diagnostics
    fixers = [fixer for fixer in registry.fixers() if _applies(fixer, draft)]
    for fixer in (fixer for fixer in fixers if fixer.stage is not Stage.LEFTOVERS):
        fixer.run(draft)
        draft.commit()
    listing = (fixer.run(draft) for fixer in fixers if fixer.stage is Stage.LEFTOVERS)
    groups = overlapped(partial(_finished, draft, plan, changes), listing, len(draft.changes))
    deque(listing, maxlen=0)
    final = {path: text for group in groups for path, text in group.items()}
    remarks = style.relocated(_not_silenced(draft), draft.changes, final)
    found = [*draft.diagnostics, *remarks, *_unreadable(workspace, request)]
    return Plan(
        groups,
        draft.outcomes,
        sorted(dict.fromkeys(found), key=lambda d: (d.path, d.line, d.column, d.code.id)),
        origin.uses_rllib and not request.models_only,
    )


def _finished(draft: Draft, plan: Plan, planned: Mapping[Path, str]) -> list[dict[Path, str]]:
    """The groups of new texts, checked and in the project's style."""
    # Half a migrated project could run, and train otherwise. So the fixers' files are one group.
    batches = connected([*map(list, plan.changes), sorted(draft.edited)], lambda paths: paths)
    groups = [{p: draft.changes[p] for paths in batch for p in paths} for batch in batches]
    with ThreadPoolExecutor(1) as thread:  # It mostly waits for ruff.
        restyled = thread.submit(style.in_project_style, draft.workspace, [*filter(None, groups)])
        for path in draft.edited:
            _check(draft, path, planned.get(path))
    return restyled.result()


def _applies(fixer: registry.Fixer, draft: Draft) -> bool:
    if fixer.to_rlmodule and not draft.request.to_rlmodule:
        return False
    if fixer.runs_on == "models":
        return True
    is_concerned = draft.origin.is_old if fixer.runs_on == "old RLlib" else draft.origin.uses_rllib
    return is_concerned and not draft.request.models_only


def _with_imports(workspace: Workspace, named: Sequence[Path]) -> list[Path]:
    """The named files, and the project's files that they import, directly or not."""
    scope = list(dict.fromkeys(named))
    outside = set(workspace.sources.python_files()).difference(scope)
    for path in scope:
        if outside and path.suffix in (".py", ".ipynb") and workspace.sources.is_file(path):
            imported = outside.intersection(found for _, found in workspace.imports_of(path))
            scope += sorted(imported)
            outside -= imported
    return scope


def _check(draft: Draft, path: Path, planned: str | None) -> None:
    if path.suffix in DATA_SUFFIXES and draft.existed(path):
        old, new = (DataFile(path, view.text(path)) for view in (draft.original, draft))
        if old.root and not new.root:
            raise AssertionError(f"the new text of {path} cannot be parsed")
    if path.suffix != ".py":
        return
    with warnings.catch_warnings(action="ignore"):
        compile(draft.text(path), str(path), "exec", dont_inherit=True)
    before = planned or (draft.original.text(path) if draft.existed(path) else "")
    if lost := lost_names(before, draft.text(path)):
        raise AssertionError(f"the new text of {path} does not define `{min(lost)}`")


def _not_silenced(draft: Draft) -> Iterator[Diagnostic]:
    return (d for d in draft.reported() if not is_ignored(draft.text(d.path), d.line, d.code.id))


def _unreadable(workspace: Workspace, request: Request) -> Iterator[Diagnostic]:
    """A data file that is too large is no fault of the run, but a config that is lost would be."""
    lost = (path for path in request.other_files if path.suffix != ".json")
    return (workspace.errors[path] for path in lost if path in workspace.errors)
