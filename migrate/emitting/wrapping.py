"""Breaks the long lines of generated modules."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections.abc import Iterator

LINE_LENGTH = 88  # ruff's default, so that the result passes under any usual setting


def wrapped(code: str) -> str:
    return "\n".join(part for line in code.splitlines() for part in _fitted(line))


def _fitted(line: str) -> list[str]:
    """Where brackets alone do not make a line fit, it is broken between words."""
    lines, text = _wrap(line), line.lstrip()
    indent = line[: len(line) - len(text)]
    if max(map(len, lines)) <= LINE_LENGTH:
        return lines
    if text.startswith("#"):
        return _filled(text.lstrip("# "), f"{indent}# ")
    start = re.match(r"return |[\w., ]+ = ", text)
    if not start or any(" " in quoted for quoted in text.split('"')[1::2]):
        return lines
    return [f"{indent}{start[0]}(", *_filled(text[start.end() :], f"{indent}    "), f"{indent})"]


def _filled(text: str, indent: str) -> list[str]:
    width = LINE_LENGTH - len(indent)
    rows = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return [indent + row for row in rows]


def _wrap(line: str) -> list[str]:
    """Break a long line within brackets, as a formatter would."""
    indent = line[: len(line) - len(line.lstrip())]
    if len(line) <= LINE_LENGTH or line.lstrip().startswith(("#", '"""')):
        return [line]
    groups = [group for group in _bracketed(line) if len(group) > 2 or group[1] > group[0] + 1]
    if not groups:
        return [line]
    # The widest brackets of those that open in time.
    fitting = [group for group in groups if group[0] < LINE_LENGTH]
    cuts = max(fitting or groups[:1], key=lambda group: group[-1] - group[0])
    start, end = cuts[0], cuts[-1]
    inside = [f"{indent}    {line[start + 1 : end]}"]
    if len(inside[0]) > LINE_LENGTH and len(cuts) > 2:
        items = (line[a + 1 : b].strip() for a, b in itertools.pairwise(cuts))
        inside = [f"{indent}    {item}," for item in items if item]
    lines = [*inside, indent + line[end:]]
    return [line[: start + 1], *(part for rest in lines for part in _wrap(rest))]


def _bracketed(line: str) -> Iterator[list[int]]:
    """For each outermost pair of brackets, where it opens, has its commas, and closes."""
    depth, in_text, cuts = 0, False, []
    for place, character in enumerate(line):
        in_text ^= character == '"'
        if in_text or (depth == 0 and character in ")]}"):
            continue
        depth += character in "([{"
        if depth == 1 and character in "([{,)]}":
            cuts.append(place)
        depth -= character in ")]}"
        if depth == 0 and cuts:
            yield cuts
            cuts = []
