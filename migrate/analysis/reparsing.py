"""Parses an edited file again, but for the top-level blocks that the edits left as they were."""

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
        for block, (start, end) in _kept(old, text):
            body += [*_parsed_part(new, done, start), block]
            moved = new.line_and_column(start)[0] - old.line_and_column(old.lines(block)[0])[0]
            new.indexes[block] = old.index_of(block)
            new.indexes[block].move_down(moved)
            done = end
        body += _parsed_part(new, done, len(text))
    except SyntaxError:
        new = PythonFile(old.path, text, parse_module(text))
    del old.text  # so that a use fails, where it would give another place's text
    return new


def _kept(old: PythonFile, text: str) -> Iterator[tuple[ast.stmt, Range]]:
    done = 0
    for block in old.tree.body:
        # Only a statement with a body is sure to have its lines to itself.
        if hasattr(block, "body") and (code := old.code(old.lines(block))).endswith("\n"):
            if (start := text.find(f"\n{code}", max(done - 1, 0)) + 1) and _opens(block, code):
                done = start + len(code)
                yield block, (start, done)


def _opens(block: ast.stmt, code: str) -> bool:
    """A decorator in brackets may start on a later line than its `@`."""
    return not getattr(block, "decorator_list", None) or code.startswith("@")


def _parsed_part(file: PythonFile, start: int, end: int) -> list[ast.stmt]:
    part = file.text[start:end]
    lines_above = file.line_and_column(start)[0] - 1
    return parse_module("\n" * lines_above + part).body if part.strip() else []
