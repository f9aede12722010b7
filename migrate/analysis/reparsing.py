"""Parses an edited file again, but for the top-level statements that the edits left alone."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rnn_migrate.analysis.source_text import PythonFile, Range
from rnn_migrate.parsing import parse_module


def reparsed(old: PythonFile, text: str) -> PythonFile:
    """The blocks move to the new file, so `old` and its nodes must not be used again."""
    new = PythonFile(old.path, text, ast.Module([], []))
    body, done = new.tree.body, 0
    try:
        # Pieces that each parse alone parse the same way together.
        for block, first, (start, end) in _kept(old, text):
            body += [*_parsed_part(new, done, start), block] if done < start else [block]
            new.indexes[block] = old.index_of(block)
            new.indexes[block].move_down(new.line_and_column(start)[0] - first)
            done = end
        body += _parsed_part(new, done, len(text))
    except SyntaxError:
        new = PythonFile(old.path, text, parse_module(text))
    del old.text  # so that a use fails, where it would give another place's text
    return new


def _kept(old: PythonFile, text: str) -> Iterator[tuple[ast.stmt, int, Range]]:
    """Each with the line that it began on, and the place of its lines in the new text."""
    done, body = 0, old.tree.body
    shared_lines = {block.lineno for block in body if block.col_offset}
    for block in body:
        decorators, last = getattr(block, "decorator_list", ()), block.end_lineno or 0
        first = decorators[0].lineno if decorators else block.lineno
        code = old.text[old.line_start(first) : old.line_start(last + 1)]
        # A decorator in brackets may start on a later line than its `@`.
        is_whole = code.endswith("\n") and (not decorators or code.startswith("@"))
        is_whole &= not code.endswith(("\\\n", "\\\r\n"))
        if is_whole and not block.col_offset and last not in shared_lines:
            if (start := _line_with(code, text, done)) is not None:
                done = start + len(code)
                yield block, first, (start, done)


def _line_with(code: str, text: str, start: int) -> int | None:
    """Where it next begins a line, from the line that begins at `start`."""
    if text.startswith(code, start):
        return start
    newline = text.find(f"\n{code}", start)
    return None if newline < 0 else newline + 1


def _parsed_part(file: PythonFile, start: int, end: int) -> list[ast.stmt]:
    part = file.text[start:end]
    lines_above = file.line_and_column(start)[0] - 1
    return parse_module("\n" * lines_above + part).body if part.strip() else []
