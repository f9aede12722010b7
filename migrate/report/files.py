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
    lines += ["| Compared | File | Verdict | Evidence |", "|---|---|---|---|"]
    findings = verdicts.all_findings(report)
    for found in findings:
        name, path, summary = map(_literal, (found.name, display_path(found.path), found.summary))
        lines.append(f"| {name} | {path} | **{found.verdict}** | {summary} |")
    for found in (found for found in findings if found.details):
        details = [f"- {_literal(line)}" for line in found.details]
        lines += ["", f"**{_literal(found.name)}**", "", *details]
    lines += [f"\nNot read: {_literal(line)}" for line in verdicts.skipped_files(report)]
    runtime = f"Legacy runtime: {_literal(report.runtime)}. " if report.runtime else ""
    lines += ["", f"{runtime}To repeat:", ""]
    return "\n".join([*lines, f"    {' '.join(report.command.splitlines())}", ""])


def report_junit(report: Report) -> str:
    """A test for each finding: `different` is a failure, and `unproven` an error."""
    counts = {
        "tests": len(report.verdicts) + len(report.unreadable),
        "failures": report.verdicts.count("different"),
        "errors": report.verdicts.count("unproven") + len(report.unreadable),
    }
    totals = {key: str(count) for key, count in counts.items()}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="rnn-migrate")
    for found in verdicts.all_findings(report):
        path = verdicts.printable(display_path(found.path))
        case = ElementTree.SubElement(
            suite, "testcase", classname=path, name=verdicts.printable(found.name), file=path
        )
        summary = verdicts.printable(found.summary)
        if found.verdict == "equivalent":
            element = ElementTree.SubElement(case, "system-out")
        else:
            tag = "failure" if found.verdict == "different" else "error"
            element = ElementTree.SubElement(case, tag, type=found.verdict, message=summary)
        element.text = verdicts.printable("\n".join([summary, *found.details]))
    for line in map(verdicts.printable, verdicts.skipped_files(report)):
        case = ElementTree.SubElement(suite, "testcase", classname="unreadable", name=line)
        ElementTree.SubElement(case, "error", type="unreadable", message=line)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&#@~$])", r"\\\1", " ".join(verdicts.printable(text).split()))
