"""Every golden case is rewritten to the reviewed text, and that text is left alone."""

import re

import pytest

from tests.rewrite.helpers import golden_cases, migrate_case

CASES = golden_cases()
MIGRATED = [case for case in CASES if (case / "after").exists()]
ACCEPT = "if this is intended: python -m tests.rewrite.accept"


def name(case):
    return case.name


def files_in(folder):
    paths = folder.rglob("*.py")
    return {path.relative_to(folder).as_posix(): path.read_bytes().decode() for path in paths}


@pytest.mark.parametrize("case", CASES, ids=name)
def test_output_and_diagnostics(case):
    result = migrate_case(case)
    assert result.report == (case / "diagnostics.txt").read_text(), ACCEPT
    assert result.files == files_in(case / ("after" if case in MIGRATED else "before")), ACCEPT


@pytest.mark.parametrize("case", MIGRATED, ids=name)
def test_second_run_finds_nothing(case):
    result = migrate_case(case, "after")
    assert (result.changed, result.statuses) == ({}, {})


@pytest.mark.parametrize("case", MIGRATED, ids=name)
def test_comments_survive_and_nothing_is_borrowed(case):
    after = files_in(case / "after")
    for path, text in files_in(case / "before").items():
        for comment in re.findall(r"# .*", text):
            assert comment in after[path]
    for text in after.values():
        assert "rnn_migrate" not in text
        assert not re.search(r"compat\.v1\.(layers|nn\.rnn|placeholder|variable_scope)", text)
        assert not re.search(r"[ \t]\n", text)
