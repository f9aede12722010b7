"""Wraps generated code again, for a project whose lines are laid out otherwise than ours."""

from __future__ import annotations

import io
import textwrap
import tokenize
from collections.abc import Iterator

from rnn_migrate.rewrite.text import layout

_LAYOUT = (tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


def narrowed(text: str, width: int) -> str:
    """Only statements and comments with a longer line change."""
    lines = io.StringIO(text, newline="").readlines()
    newline = "\r\n" if "\r\n" in text else "\n"
    for tokens in reversed(list(_statements(text))):
        first, last = tokens[0].start[0] - 1, tokens[-1].end[0]
        if any(_is_too_long(line, width) for line in lines[first:last]):
            indent = lines[first][: tokens[0].start[1]]
            step = "\t" if "\t" in indent else layout.INDENT
            rows = _rewrapped(tokens, "".join(lines[first:last]), width - len(indent.expandtabs(4)))
            styled = (indent + step * _depth(row) + row.lstrip() + newline for row in rows)
            lines[first:last] = list(styled) or lines[first:last]
    return "".join(lines)


def with_new_statements_from(formatted: str, text: str, old: str) -> str:
    """`text`, with the layout of `formatted` for each statement that `old` does not have."""
    known = {source for _, source in _sources(old)}
    own, others = _sources(text), _sources(formatted)
    lines = io.StringIO(text, newline="").readlines()
    for (rows, source), (_, new) in zip(own[::-1], others[::-1], strict=False):
        is_level = source[: -len(source.lstrip())] == new[: -len(new.lstrip())]
        if len(own) == len(others) and is_level and source not in known:
            lines[rows] = [new]
    return "".join(lines)


def _sources(text: str) -> list[tuple[slice, str]]:
    lines = io.StringIO(text, newline="").readlines()
    places = (slice(tokens[0].start[0] - 1, tokens[-1].end[0]) for tokens in _statements(text))
    return [(rows, "".join(lines[rows])) for rows in places]


def _statements(text: str) -> Iterator[list[tokenize.TokenInfo]]:
    """A comment on a line of its own counts as one."""
    tokens: list[tokenize.TokenInfo] = []
    for token in tokenize.generate_tokens(io.StringIO(text, newline="").readline):
        if token.type == tokenize.COMMENT and not tokens:
            yield [token]
        elif token.type == tokenize.NEWLINE and tokens:
            yield tokens
            tokens = []
        elif token.type not in (*_LAYOUT, tokenize.NEWLINE):
            tokens.append(token)


def _rewrapped(tokens: list[tokenize.TokenInfo], source: str, width: int) -> list[str]:
    """No rows for what cannot be wrapped without changing it."""
    code = [token for token in tokens if token.type != tokenize.COMMENT]
    comments = (token.string.lstrip("# ") for token in tokens if token not in code)
    rows = [f"# {row}" for comment in comments for row in _words(comment, width - 2)]
    if any("\n" in token.string for token in code) or "noqa" in source:
        return []
    if len(code) == 1 and code[0].string.startswith('"""'):
        return [*rows, *_words(code[0].string[:-3], width), '"""']
    return rows + (layout.wrap(source, 0, width).splitlines() if code else [])


def _words(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _is_too_long(line: str, width: int) -> bool:
    """As for ruff, a line that ends in an address does not count."""
    return len(line.rstrip("\r\n").expandtabs(4)) > width and "://" not in line


def _depth(row: str) -> int:
    return (len(row) - len(row.lstrip())) // len(layout.INDENT)
