"""A report as JSON data: report.json, and `verify --format json`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rnn_migrate import __version__
from rnn_migrate.proof.records.results import Check, Proof, Report, Run
from rnn_migrate.report.findings import SCHEMA, display_path

_GRAVITY = {"passed": 0, "inconclusive": 1, "failed": 2}
_CHECK_KEYS = ("framework", "trial", "output", "status", "error", "tolerance", "detail")


def report_data(report: Report) -> dict[str, Any]:
    data = {
        "schema": SCHEMA,
        "models": [_model(proof) for proof in report.proofs],
        "diagnostics": [
            {
                "path": display_path(d.path),
                "line": d.line,
                "column": d.column,
                "code": d.code.id,
                "message": d.message,
            }
            for d in report.unreadable
        ],
        "sections": sections_data(report),
        "tool": __version__,
        "runtime": report.runtime,
        "versions": report.versions,
        "seeds": report.seeds,
        "command": report.command,
    }
    return dict(_strict(data))


def sections_data(report: Report) -> dict[str, list[dict[str, Any]]]:
    return {
        section.key: [asdict(one) | {"path": display_path(one.path)} for one in section.findings]
        for section in report.sections
    }


def worst_by_output(checks: Sequence[Check]) -> dict[str, dict[str, Check]]:
    """For each output and framework, the check that came off worst."""
    table: dict[str, dict[str, Check]] = {}
    for check in checks:
        row = table.setdefault(check.output, {})
        row[check.framework] = max(row.get(check.framework, check), check, key=gravity)
    return table


def gravity(check: Check) -> tuple[int, bool, float]:
    return _GRAVITY[check.status], not check.is_magnified, check.error or 0.0


def _model(proof: Proof) -> dict[str, Any]:
    return {
        "path": display_path(proof.path),
        "name": proof.name,
        "status": "migrated" if proof.has_port else "declined",
        "verdict": proof.verdict,
        "reason": proof.reason or None,
        "largest_error": proof.largest_error,
        "warnings": proof.warnings,
        "assumed": proof.assumed,
        "not_checked": proof.not_checked,
        "unrun_lines": [asdict(line) for line in proof.unrun_lines],
        "hashes": proof.hashes,
        "runs": [_run(run) for run in proof.runs],
    }


def _run(run: Run) -> dict[str, Any]:
    worst = [check for row in worst_by_output(run.checks).values() for check in row.values()]
    return {
        "label": run.label,
        "verdict": run.verdict,
        "reason": run.reason or None,
        "new_class": run.new_class,
        "setup": run.setup.to_json(),
        "trials": list(dict.fromkeys(check.trial for check in run.checks)),
        "outputs": [{key: getattr(check, key) for key in _CHECK_KEYS} for check in worst],
        "divergence": run.divergence and asdict(run.divergence),
        "state_order": run.state_order,
        "weights": [
            {"new": link.new, "old": link.source_names, "shape": link.shape, "how": link.how}
            for link in run.links
        ],
        "unused_variables": run.unused_variables,
    }


def _strict(value: Any) -> Any:
    """JSON has no infinity, and no dates, which a TOML scenario may hold."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, str | int) else str(value)
