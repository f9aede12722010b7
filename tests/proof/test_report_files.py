"""The report's formats, from results that are given here."""

import json
from pathlib import Path
from xml.etree import ElementTree

import click

from rnn_migrate.proof.records.results import Excerpt, Finding, Proof, Report, Section
from rnn_migrate.report.files import write_reports
from rnn_migrate.report.side_by_side import code_rows
from rnn_migrate.report.verdicts import format_verdicts


def test_a_section_counts_and_shows_in_every_format(tmp_path):
    table = [("Step", "Reward"), ("3", "<b>1</b>")]
    found = Finding("Maze", Path("env.py"), "different", "the reward differs", ["at step 3"], table)
    model = Proof(Path("model.py"), "Net", "equivalent")
    report = Report(
        [model], "embedded", sections=[Section("environments", "Environments", [found])]
    )
    assert not report.equivalent
    assert "different  env.py: Maze\n    the reward differs\n    at step 3" in click.unstyle(
        format_verdicts(report)
    )
    page = write_reports(report, tmp_path).read_text()
    assert "1 equivalent, 1 different" in page
    assert "<td>&lt;b&gt;1&lt;/b&gt;</td>" in page
    assert "| Maze | env.py | **different** |" in (tmp_path / "report.md").read_text()
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == "1"
    (entry,) = json.loads((tmp_path / "report.json").read_text())["sections"]["environments"]
    assert (entry["path"], entry["verdict"], entry["table"][0]) == (
        "env.py",
        "different",
        [*table[0]],
    )


def test_the_users_lines_stand_side_by_side_however_they_are_indented():
    old = Excerpt("a.py", "import x\r\nclass A:\r\n  # mine\r\n  kept = 1\r\n", range(2, 5))
    new = Excerpt(
        "a.py", "class A:\n    added = 2\n    # mine\n    n = 0\n    kept = 3\n", range(1, 6)
    )
    rows = [
        (r.old and r.old.line, r.new and r.new.line, r.is_same) for r in code_rows(old, new, False)
    ]
    assert rows == [(2, 1, True), (None, 2, False), (3, 3, True), (None, 4, False), (4, 5, False)]


def test_each_run_of_added_lines_has_its_reason_once():
    old = Excerpt("a.py", "class A(B):\n    size = 1\n", range(1, 3))
    added = "    def get_initial_state(self):\n        return []\n"
    new = Excerpt("a.py", old.text + added, range(1, 5))
    reasons = [row.reason for row in code_rows(old, new, True)]
    assert [bool(reason) for reason in reasons] == [False, False, True, False]
    assert "start of an episode" in reasons[2]
