"""Wraps a generated statement at its brackets, as a person would."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, field

WIDTH = 100
INDENT = "    "

TOKEN = re.compile(
    r"""(?P<string>'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
    r"|(?P<gap>(?:\s|\\\r?\n|\#[^\r\n]*)+)|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<comma>,)|\w+|.",
    re.S,
)
# Commas in `lambda a, b:` and `for a, b in` separate nothing.
_UNFINISHED = re.compile(r"\blambda\b[^:]*$|\bfor\b(?!.*\bin\b).*$", re.S)
_BLOCK = re.compile(r"\s*(def|class|if|elif|while|for|with)\b")
_WITH_VALUE = re.compile(r"(?P<head>[\w., *]+ = |(return|if|elif) )(?P<value>[^;]*?)(?P<end>:?)")
_OPERATORS = (("for",), ("if", "else"), ("or",), ("and",), ("+", "-"), ("*", "/"))  # loosest first


@dataclass
class Brackets:
    opening: str
    items: list[Line] = field(default_factory=lambda: [[]])
    closing: str = ""
    one_per_line: bool = False  # The author ended the last item with a comma and a line break.

    @property
    def can_break(self) -> bool:
        """Not when empty, nor around a lone key."""
        return not re.fullmatch(r"""..|\[(["']?)[-\w]{1,24}\1\]""", str(self))

    def __str__(self) -> str:
        return self.opening + ", ".join(map(_flat, self.items)).rstrip() + self.closing


Line = list[str | Brackets]


def wrap(statement: str, column: int, width: int = WIDTH) -> str:
    """`statement` without its comments and line breaks, wrapped to fit from `column` on."""
    return "\n".join(_statement(statement, "", width - column))


def wrap_block(text: str, column: int) -> str:
    """Wraps each overlong line of generated code, which has one statement to a line."""
    lines = []
    for line in text.splitlines():
        indent = line[: len(line) - len(line.lstrip())]
        fits = column + len(line) <= WIDTH or "#" in line or '"""' in line
        lines += [line] if fits else _statement(line, indent, WIDTH - column)
    return "\n".join(lines) + "\n"


def _statement(text: str, indent: str, width: int) -> list[str]:
    line = _parse(text)
    if _BLOCK.match(text) and _flat(line).endswith(":"):
        width -= len(INDENT)  # The head of a block goes on deeper than its body.
        if len(indent + _flat(line)) <= width + len(INDENT):
            return [indent + _flat(line)]
        first, *rest = _bracketed(line, indent, width)
        return [first, *(INDENT + row for row in rest)]
    return _bracketed(line, indent, width)


def _bracketed(line: Line, indent: str, width: int) -> list[str]:
    """With parentheses around the value, where its own brackets are not enough to break at."""
    rows = _render(line, indent, width)
    parts = _WITH_VALUE.fullmatch(_flat(line))
    if _widest(rows) <= width or not parts or " = " in parts["value"]:
        return rows
    enclosed = _render(_parse(parts.expand(r"\g<head>(\g<value>)\g<end>")), indent, width)
    return enclosed if _widest(enclosed) <= width else rows


def _item(item: Line, indent: str, width: int) -> list[str]:
    """Inside brackets, a line can also break before an operator."""
    rows = _render(item, indent, width)
    closed = next((at for at, part in enumerate(item) if part in (")", "]", "}")), len(item))
    for operators in _OPERATORS if _widest(rows) > width else ():
        spaced = (at for at in range(2, closed - 1) if item[at - 1] == item[at + 1] == " ")
        if cuts := [at for at in spaced if item[at] in operators]:
            parts = (item[start:end] for start, end in itertools.pairwise([0, *cuts, None]))
            return [row for part in parts for row in _item(part, indent, width)]
    return rows


def _widest(rows: list[str]) -> int:
    return max(map(len, rows))


def _parse(text: str) -> Line:
    stack, previous = [Brackets("")], ""
    for token in TOKEN.finditer(text):
        current = stack[-1].items[-1]
        if token["open"]:
            stack.append(Brackets(token[0]))
            current.append(stack[-1])
        elif token["close"]:
            group = stack.pop()
            group.closing = token[0]
            if current[-1:] == [" "]:
                current.pop()
            is_single = len(group.items) == 2 and group.opening != "{"
            if len(group.items) > 1 and not _flat(group.items[-1]) and not is_single:
                group.items.pop()
                group.one_per_line = "\n" in previous
        elif token["comma"] and len(stack) > 1 and not _UNFINISHED.search(_words(current)):
            stack[-1].items.append([])
        else:
            current.append(" " if token["gap"] else token[0])
        previous = token[0]
    return stack[0].items[0]


def _words(line: Line) -> str:
    return "".join(part for part in line if isinstance(part, str) and part[0] not in "'\"")


def _flat(line: Line) -> str:
    return "".join(map(str, line)).strip()


def _render(line: Line, indent: str, width: int) -> list[str]:
    flat = indent + _flat(line)
    groups = [i for i, part in enumerate(line) if isinstance(part, Brackets) and part.can_break]
    spread = [i for i in groups if getattr(line[i], "one_per_line", False)]
    if (len(flat) <= width and not spread) or not groups:
        return [flat]
    fitting = spread or [i for i in groups if len(indent + _flat(line[:i])) < width] or groups[:1]
    at = max(fitting, key=lambda i: len(str(line[i])))
    head, group, tail = line[:at], line[at], line[at + 1 :]
    assert isinstance(group, Brackets)
    opening = "".join(map(str, head)).lstrip() + group.opening
    items, end = [item for item in group.items if _flat(item)], [group.closing, *tail]
    inner = indent + INDENT
    if group.one_per_line:
        body = (text for item in items for text in _item([*item, ","], inner, width))
        return [indent + opening, *body, *_render(end, indent, width)]
    if len(items) < len(group.items):
        end.insert(0, ",")
    together = inner + ", ".join(map(_flat, items)) + _flat(end)
    if len(together) <= width:
        return [indent + opening, together]
    if len(items) == 1 and _hugs(items[0]) and len(indent + opening + _flat(end)) < width * 0.6:
        return _render([opening, *items[0], _flat(end)], indent, width)
    rows: list[Line] = [[*item, ","] for item in items[:-1]] + [[*items[-1], *end]]
    if 2 * len(packed := _packed(rows, width - len(inner))) <= len(rows) + 1:
        rows = packed
    if len(items) == 1 and "for" in items[0]:
        loop = items[0].index("for")
        rows = [rows[0][:loop], rows[0][loop:]]
    return [indent + opening, *(text for row in rows for text in _item(row, inner, width))]


def _packed(rows: list[Line], width: int) -> list[Line]:
    """Short arguments side by side."""
    packed = rows[:1]
    for row in rows[1:]:
        joined = [*packed[-1], " ", _flat(row)]
        packed[-1:] = [joined] if len(_flat(joined)) <= width else [packed[-1], row]
    return packed


def _hugs(item: Line) -> bool:
    """A lone argument that is itself a call opens on the same line."""
    return isinstance(item[-1], Brackets) and " " not in item
