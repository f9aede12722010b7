"""A class's old and new lines in rows, with the reason for each line that the rewrite added."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rnn_migrate.proof.records.results import Excerpt
from rnn_migrate.report.export_reasons import export_reasons, is_exported
from rnn_migrate.rewrite.classes.reasons import reasons_for
from rnn_migrate.weights.variables import SourceLine


@dataclass(frozen=True)
class CodeRow:
    old: SourceLine | None
    new: SourceLine | None
    is_same: bool
    reason: str  # given once, on the first of the lines that it holds for


def code_rows(old: Excerpt, new: Excerpt, explain: bool) -> Iterator[CodeRow]:
    reasons, said = reasons_for(old.text, new.text) if explain else {}, ""
    if is_exported(new.text):
        reasons = export_reasons(new.text)
    before, after = _lines(old), _lines(new)
    a, b = ([_opening(line.text) for line in side] for side in (before, after))
    for _, *ends in difflib.SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        blocks = before[ends[0] : ends[1]], after[ends[2] : ends[3]]
        for left, right in itertools.zip_longest(*blocks):
            reason = reasons.get(right.line, "") if right else said
            is_same = bool(left and right and left.text.strip() == right.text.strip())
            yield CodeRow(left, right, is_same, "" if reason == said else reason)
            said = reason


def _opening(text: str) -> str:
    """A converted statement mostly still assigns to the same name, and so stands beside the old."""
    return re.split(r" = |\(", text.strip())[0].removeprefix("self.")


def _lines(excerpt: Excerpt) -> list[SourceLine]:
    # Not `splitlines`, which also splits at a form feed, where Python counts no line.
    lines = excerpt.text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return [SourceLine(excerpt.path, number, lines[number - 1]) for number in excerpt.lines]
