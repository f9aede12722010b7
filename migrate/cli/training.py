"""What `checkpoint` says about further training."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from rnn_migrate.proof.records.results import Finding, Section
    from rnn_migrate.training.settings import Training

check_training_option = click.option(
    "--check-training",
    is_flag=True,
    help="Also compare the loss and its update with real old Ray's. Needs --legacy-python.",
)


def training_sections(findings: Sequence[Finding]) -> list[Section]:
    from rnn_migrate.proof.records.results import Section

    return [Section("training", "Training", findings)] if findings else []


def training_json(training: Training, findings: Sequence[Finding]) -> dict[str, Any]:
    return {
        "algorithm": training.algorithm,
        "settings": {key: _finite(value) for key, value in training.settings.items()},
        "notes": training.notes,
        "checks": [asdict(finding) | {"path": str(finding.path)} for finding in findings],
    }


def _finite(value: Any) -> Any:
    return str(value) if value == float("inf") else value  # JSON has no infinity


def training_lines(training: Training, findings: Sequence[Finding]) -> Iterator[str]:
    from rnn_migrate.report.verdicts import COLOURS

    own = training.recipe and training.recipe.class_name
    loss = f"the old loss and optimizer ({own})" if own else "today's loss and optimizer"
    yield f"Training goes on as {training.algorithm}, with {loss}"
    yield from (f"  note: {note}" for note in training.notes)
    for finding in findings:
        verdict = click.style(finding.verdict, fg=COLOURS[finding.verdict], bold=True)
        yield f"  {finding.name}: {verdict}, {finding.summary}"
        yield from (f"    {line}" for line in finding.details)
