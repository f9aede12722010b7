"""Verdicts for the terminal, and the sentences that the report files share with it."""

from __future__ import annotations

import re
from collections.abc import Iterator

import click

from rnn_migrate.proof.records.results import Divergence, Finding, Proof, Report
from rnn_migrate.report.findings import display_path

COLOURS = {"equivalent": "green", "different": "red", "unproven": "yellow"}
KERAS_ADVICE = "Run the migrated models with TF_USE_LEGACY_KERAS=1: RLlib needs Keras 2 (tf-keras)."
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def format_verdicts(report: Report) -> str:
    lines = list(map(printable, skipped_files(report)))
    for found in all_findings(report):
        verdict = click.style(f"{found.verdict:<11}", fg=COLOURS[found.verdict], bold=True)
        lines.append(verdict + printable(f"{display_path(found.path)}: {found.name}"))
        lines += [f"    {printable(line)}" for line in [found.summary, *found.details]]
    if report.verdicts:
        runtime = f" (legacy runtime: {printable(report.runtime)})" if report.runtime else ""
        lines.append(f"{tally(report)}{runtime}.")
    if needs_keras(report):
        lines.append(KERAS_ADVICE)
    return "\n".join(lines)


def needs_keras(report: Report) -> bool:
    return any(proof.is_keras and proof.verdict == "equivalent" for proof in report.proofs)


def all_findings(report: Report) -> list[Finding]:
    models = [Finding(p.name, p.path, p.verdict, summary(p), [*details(p)]) for p in report.proofs]
    return models + [found for section in report.sections for found in section.findings]


def skipped_files(report: Report) -> list[str]:
    return [f"{display_path(d.path)}:{d.line}: {d.code.id} {d.message}" for d in report.unreadable]


def tally(report: Report) -> str:
    verdicts = report.verdicts
    counts = [f"{verdicts.count(verdict)} {verdict}" for verdict in COLOURS if verdict in verdicts]
    return ", ".join(counts) or "Nothing was compared"


def summary(proof: Proof) -> str:
    if proof.verdict != "equivalent":
        return proof.reason
    passed = sum(check.status == "passed" for run in proof.runs for check in run.checks)
    setups = f"{len(proof.runs)} setup{'s' * (len(proof.runs) != 1)}"
    return f"{passed:,} checks passed in {setups}; largest error {proof.largest_error or 0:.1e}"


def details(proof: Proof) -> Iterator[str]:
    for run in proof.runs:
        if run.divergence:
            yield from (f"{label}: {text}" for label, text in clues(run.divergence))
    yield from (f"Warning: {text}" for text in proof.warnings)
    yield from (f"Assumed: {text}" for text in proof.assumed)
    yield from (f"Not checked: {text}" for text in proof.not_checked)
    if proof.unrun_lines:
        yield f"Never ran: {', '.join(map(str, proof.unrun_lines))}"


def clues(found: Divergence) -> Iterator[tuple[str, str]]:
    if found.sequence is not None:
        step = "" if found.step is None else f"step {found.step} of "
        yield "First difference", f"{found.output}, {step}sequence {found.sequence}"
    if found.layer:
        yield "Layer", found.layer
    for label, line in (("Original", found.old_line), ("Port", found.new_line)):
        if line:
            yield label, f"{line}  {line.text}".strip()
    if found.cause:
        yield "Likely cause", found.cause


def printable(text: str) -> str:
    """Users' text must not drive a terminal, nor break an XML file."""
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)
