"""A migration's models and diagnostics as plain data, which every output format starts from."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rnn_migrate.diagnostics import Diagnostic, SourceError
from rnn_migrate.migration import Migration
from rnn_migrate.project.tree import Tree

SCHEMA = 1


def display_path(path: Path) -> str:
    """Relative to the working directory, where the path lies in it."""
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()


def findings(migration: Migration, verified: bool) -> dict[str, Any]:
    tree = migration.tree
    ordered = sorted(migration.diagnostics, key=lambda d: (d.path, d.line, d.column, d.code.id))
    found: dict[str, Any] = {
        "schema": SCHEMA,
        "files_checked": len(tree.requested),
        "other_files_checked": len(tree.requested_others),
        "files_changed": sorted(map(display_path, migration.edits)),
        "models": _models(migration, verified),
        "diagnostics": [_diagnostic(tree, diagnostic) for diagnostic in ordered],
    }
    if migration.covers_project:
        left = sum(d.code.by_hand or d.code.severity != "note" for d in ordered)
        found["project"] = {"expected_to_run": not left, "left_by_hand": left}
    return found


def _models(migration: Migration, verified: bool) -> list[dict[str, Any]]:
    proofs = {(p.path, p.name): p for p in migration.report.proofs} if migration.report else {}
    entries = []
    for outcome in sorted(migration.outcomes, key=lambda o: (o.model.path, o.model.line)):
        model = outcome.model
        entry = _place(migration.tree, model.path, model.line)
        entry |= {"name": model.name, "status": outcome.status}
        if outcome.lstm_class:
            entry["lstm_class"] = outcome.lstm_class
        if proof := proofs.get((model.path, model.name)):
            entry["verdict"] = proof.verdict
            if proof.reason:
                entry["reason"] = proof.reason
        elif verified and outcome.status == "declined":
            entry |= {"verdict": "unproven", "reason": "the class was declined"}
        entries.append(entry)
    return entries


def _diagnostic(tree: Tree, diagnostic: Diagnostic) -> dict[str, Any]:
    code = diagnostic.code
    return {
        **_place(tree, diagnostic.path, diagnostic.line),
        "column": diagnostic.column,
        "code": code.id,
        "name": code.name,
        "severity": code.severity,
        "by_hand": code.by_hand,
        "message": diagnostic.message,
        "advice": code.advice,
        "model": diagnostic.model,
    }


def _place(tree: Tree, path: Path, line: int) -> dict[str, Any]:
    """In a notebook, lines count from the start of their cell."""
    place = {"path": display_path(path), "line": line}
    if path.suffix == ".ipynb":
        from rnn_migrate.project.notebook import Notebook

        try:
            if isinstance(notebook := tree.document(path), Notebook):
                place["cell"], place["line"] = notebook.locate(line)
        except SourceError:
            pass
    return place
