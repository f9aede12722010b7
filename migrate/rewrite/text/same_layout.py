"""Gives a statement that changed only a little the line breaks that its author gave it."""

from __future__ import annotations

import difflib

from rnn_migrate.rewrite.text.layout import TOKEN

_MOST_RENAMED = 2


def as_laid_out(old: str, new: str, width: int) -> str | None:
    """`new` with the breaks of `old`, if it only adds to that, and they still suit it."""
    if "\n" not in old or "\\\n" in old or "#" in old:
        return None
    (old_gaps, before), (gaps, after) = _split(old), _split(new)
    steps = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    changed = [(b - a, d - c) for kind, a, b, c, d in steps if kind in ("replace", "delete")]
    if len(changed) > _MOST_RENAMED or any(sizes != (1, 1) for sizes in changed):
        return None
    gaps, added = [" " if "\n" in gap else gap for gap in gaps], []
    for _, start, end, new_start, _ in steps:
        for at in (at for at in range(start, end) if "\n" in old_gaps[at]):
            gaps[new_start + at - start] = old_gaps[at]
    for kind, _, _, start, end in steps:
        if kind == "insert" and after[start] == ",":
            added.append(start + 1)
        elif kind == "insert" and "\n" in "".join(gaps[end : end + 1]):
            if after[start] not in ")]" and after[end] not in ")]":  # It now opens that line.
                gaps[start], gaps[end] = gaps[end], gaps[end] * (after[end - 1] == ",")
    for place in [None, *added]:
        if place:
            gaps[place] = _next_line(gaps, after, place)
        text = "".join(gap + token for gap, token in zip(gaps, after, strict=True))
        if max(map(len, text.splitlines())) <= width:
            return text if _aligned_brackets(text) >= _aligned_brackets(old) else None
    return None


def _split(text: str) -> tuple[list[str], list[str]]:
    """The gap before each token, and the tokens."""
    gaps, tokens = [""], []
    for token in TOKEN.finditer(text):
        if token["gap"]:
            gaps[-1] = token[0]
        else:
            gaps.append("")
            tokens.append(token[0])
    return gaps[:-1], tokens


def _next_line(gaps: list[str], tokens: list[str], place: int) -> str:
    """The break that the arguments before `place` have, if any has one."""
    depth = 0
    for at in reversed(range(place)):
        depth += (tokens[at] in ")]}") - (tokens[at] in "([{")
        if depth < 0:
            break
        if not depth and "\n" in gaps[at]:
            return gaps[at]
    return gaps[place]


def _aligned_brackets(text: str) -> int:
    """How many have later lines lined up under what they hold."""
    count, opened = 0, []
    for token in TOKEN.finditer(text):
        if token["open"]:
            opened.append(token.end())
        elif token["close"]:
            start = opened.pop()
            column = start - text.rfind("\n", 0, start) - 1
            rows = text[start : token.start()].split("\n")[1:]
            count += any(len(row) - len(row.lstrip()) == column for row in rows)
    return count
