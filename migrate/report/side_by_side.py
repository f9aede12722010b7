"""A class's old and new lines in rows, with the reason for each line that the rewrite added."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from rnn_migrate.proof.records.results import Excerpt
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
    before, after = _lines(old), _lines(new)
    a, b = ([line.text.strip() for line in side] for side in (before, after))
    for tag, *ends in difflib.SequenceMatcher(None, a, b, autojunk=False).get_opcodes():
        blocks = before[ends[0] : ends[1]], after[ends[2] : ends[3]]
        for left, right in itertools.zip_longest(*blocks):
            reason = reasons.get(right.line, "") if right else said
            yield CodeRow(left, right, tag == "equal", "" if reason == said else reason)
            said = reason


def _lines(excerpt: Excerpt) -> list[SourceLine]:
    # Not `splitlines`, which also splits at a form feed, where Python counts no line.
    lines = excerpt.text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return [SourceLine(excerpt.path, number, lines[number - 1]) for number in excerpt.lines]
