"""Writes a report's four files."""

from __future__ import annotations

import json
import re
from pathlib import Path
from xml.etree import ElementTree

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.records.results import Report
from rnn_migrate.report import verdicts
from rnn_migrate.report.findings import display_path
from rnn_migrate.report.proof_data import report_data


def write_reports(report: Report, folder: Path) -> Path:
    """Returns the path of the page."""
    from rnn_migrate.report.page import report_html

    files = {
        "report.html": report_html(report),
        "report.json": json.dumps(report_data(report), indent=2) + "\n",
        "report.md": report_markdown(report),
        "junit.xml": report_junit(report),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, "utf-8", "backslashreplace")
    except OSError as error:
        raise MigrateError(f"cannot write the report to {folder}: {error.strerror}.") from None
    return folder / "report.html"


def report_markdown(report: Report) -> str:
    lines = [f"### rnn-migrate: {verdicts.tally(report)}", ""]
    lines += ["| Model | File | Verdict | Evidence |", "|---|---|---|---|"]
    for proof in report.proofs:
        name, path, summary = map(
            _literal, (proof.name, display_path(proof.path), verdicts.summary(proof))
        )
        lines.append(f"| {name} | {path} | **{proof.verdict}** | {summary} |")
    for proof in report.proofs:
        if details := [f"- {_literal(line)}" for line in verdicts.details(proof)]:
            lines += ["", f"**{_literal(proof.name)}**", "", *details]
    lines += [f"\nNot read: {_literal(line)}" for line in verdicts.skipped_files(report)]
    lines += ["", f"Legacy runtime: {_literal(report.runtime)}. To repeat:", ""]
    return "\n".join([*lines, f"    {' '.join(report.command.splitlines())}", ""])


def report_junit(report: Report) -> str:
    """A test for each model: `different` is a failure, and `unproven` an error."""
    found = [proof.verdict for proof in report.proofs]
    counts = {
        "tests": len(found) + len(report.unreadable),
        "failures": found.count("different"),
        "errors": found.count("unproven") + len(report.unreadable),
    }
    totals = {key: str(count) for key, count in counts.items()}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="rnn-migrate")
    for proof in report.proofs:
        path = verdicts.printable(display_path(proof.path))
        case = ElementTree.SubElement(suite, "testcase", classname=path, name=proof.name, file=path)
        summary = verdicts.printable(verdicts.summary(proof))
        if proof.verdict == "equivalent":
            element = ElementTree.SubElement(case, "system-out")
        else:
            tag = "failure" if proof.verdict == "different" else "error"
            element = ElementTree.SubElement(case, tag, type=proof.verdict, message=summary)
        element.text = verdicts.printable("\n".join([summary, *verdicts.details(proof)]))
    for line in map(verdicts.printable, verdicts.skipped_files(report)):
        case = ElementTree.SubElement(suite, "testcase", classname="unreadable", name=line)
        ElementTree.SubElement(case, "error", type="unreadable", message=line)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#@~$])", r"\\\1", " ".join(verdicts.printable(text).split()))
