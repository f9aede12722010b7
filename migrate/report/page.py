"""report.html: one file that needs no network and runs no script."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from pathlib import Path

import jinja2

from rnn_migrate import __version__
from rnn_migrate.knowledge.releases import format_version
from rnn_migrate.proof.records.results import Check, ErrorMap, Report, Run
from rnn_migrate.proof.worker.measure import TOLERANCE
from rnn_migrate.report import verdicts
from rnn_migrate.report.findings import display_path
from rnn_migrate.report.proof_data import gravity
from rnn_migrate.report.side_by_side import code_rows

SMALLEST_DECADE, LARGEST_DECADE = -9, 1  # the range of every error scale


@dataclass(frozen=True)
class Row:
    label: str
    checks: dict[str, Check]  # the worst under each framework


def report_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        path=display_path,
        version=format_version,
        scale=scale,
        config=lambda config: json.dumps(config, ensure_ascii=False, default=str),
    )
    return environment.get_template("report.html").render(
        report=report,
        tool=__version__,
        verdicts=verdicts,
        tolerance=TOLERANCE,
        code_rows=code_rows,
        output_rows=output_rows,
        timeline_points=timeline_points,
    )


def scale(error: float) -> float:
    """Where an error lies on the logarithmic scale, from 0 to 100."""
    decade = min(math.log10(max(error, 10.0**SMALLEST_DECADE)), LARGEST_DECADE)
    return round(100 * (decade - SMALLEST_DECADE) / (LARGEST_DECADE - SMALLEST_DECADE), 1)


def output_rows(run: Run) -> list[Row]:
    """Checks that exist once for each variable share a row."""
    groups: dict[str, list[Check]] = {}
    for check in run.checks:
        groups.setdefault(check.quantity.family or check.output, []).append(check)
    rows = []
    for label, checks in groups.items():
        count = f" ({len({c.output for c in checks})})" if checks[0].quantity.family else ""
        rows.append(Row(label + count, {c.framework: c for c in sorted(checks, key=gravity)}))
    return rows


def timeline_points(errors: ErrorMap) -> str:
    """For an SVG polyline in a square of side 100."""
    by_step = [max(column) for column in zip(*errors.errors, strict=True)]
    last = max(len(by_step) - 1, 1)
    return " ".join(f"{100 * n / last:.1f},{100 - scale(e):.1f}" for n, e in enumerate(by_step))
