"""Edits as pieces of text, which leave every other byte of a file as it is."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rnn_migrate.analysis.source_text import PythonFile, Range, SourceText

_CLOSING = re.compile(r"(?:\s|#[^\n]*\n)*\)")
_OPENING = re.compile(r"(?m)^[^#\n]*(\()(?:\s|#[^\n]*\n)*\Z")


@dataclass(frozen=True, order=True)
class Splice:
    start: int
    end: int
    rank: int  # among insertions at one place
    text: str


def spliced(file: SourceText, splices: Iterable[Splice]) -> tuple[str, list[Splice]]:
    """The new text, and the splices as they were made."""
    pieces, made, done = [], [], 0
    for splice in sorted(splices):
        if splice.start < done:
            raise AssertionError(f"edits overlap at {file.path}:{file.line_and_column(done)[0]}")
        text = re.sub(r"\r?\n", file.newline, splice.text)
        pieces += [file.text[done : splice.start], text]
        made.append(Splice(splice.start, splice.end, splice.rank, text))
        done = splice.end
    return "".join(pieces) + file.text[done:], made


def shifted(offset: int, made: Sequence[Splice]) -> int:
    """Where a place in the old text is in the new."""
    inside = (s.start for s in made if s.start < offset < s.end)
    offset = next(inside, offset)
    return offset + sum(len(s.text) - (s.end - s.start) for s in made if s.end <= offset)


def indented(file: PythonFile, code: str, indent: str) -> str:
    """Whole lines, from code that is indented by fours, in the file's own indentation."""
    nested = (node.body[0] for node in file.tree.body if hasattr(node, "body"))
    step = next(filter(None, map(file.indent, nested)), "    ")
    lines = (
        re.sub(r"^(    )*", lambda m: indent + step * (len(m[0]) // 4), line) if line else ""
        for line in code.removesuffix("\n").split("\n")
    )
    return "\n".join(lines) + "\n"


def stands_alone(file: PythonFile, statement: ast.stmt) -> bool:
    """Whether no other statement, nor the head of its block, shares its lines."""
    (first, last), (start, end) = file.lines(statement), file.range(statement)
    before, after = file.text[first:start], file.text[end:last].strip("; \t\r\n")
    is_decorated = bool(getattr(statement, "decorator_list", None))
    return (is_decorated or not before.strip()) and (not after or after.startswith("#"))


def spread_out(file: PythonFile, statement: ast.stmt) -> tuple[str, list[tuple[Range, str]]]:
    """The indent of its block, and the edits that give each statement there a line of its own."""
    block, head = file.block(statement), file.parent[statement]
    indent, start, edits = file.indent(block[0]), file.range(block[0])[0], []
    before = file.text[file.lines(block[0])[0] : start]
    if before.rstrip().endswith(":"):
        indent = indented(file, "    x", file.indent(getattr(head, "pattern", head)))[:-2]
        edits.append(((start - len(before) + before.rindex(":"), start), f":\n{indent}"))
    for first, second in pairwise(block):
        gap = file.range(first)[1], file.range(second)[0]
        if file.code(gap).strip(" \t\\\r\n") == ";":
            edits.append((gap, f"\n{indent}"))
    return indent, edits


def with_parentheses(file: PythonFile, node: ast.AST) -> Range:
    """With those that only group it, which `ast` leaves out. A call's own are not among them."""
    above, (start, end) = file.parent.get(node), file.range(node)
    floor, limit = file.lines(file.statement(node))[0], -1
    if isinstance(above, ast.Call) and node is not above.func:
        limit = file.text.index("(", file.range(above.func)[1])
    elif isinstance(above, ast.ClassDef):
        limit = file.text.find("(", file.range(above)[0])
    while closing := _CLOSING.match(file.text, end):
        opening = _OPENING.search(file.text, floor, start)
        if not opening or opening.start(1) <= limit:
            break
        start, end = opening.start(1), closing.end()
    return start, end


def with_comments_above(file: PythonFile, statement: ast.stmt) -> int:
    """Where its lines start. Comments that head the file are not its own."""
    first = line = file.line_and_column(file.lines(statement)[0])[0]
    while line > 1 and re.match(r"[ \t]*#", file.text[file.line_start(line - 1) :]):
        line -= 1
    return file.line_start(line if line > 1 else first)


def removal(file: PythonFile, statement: ast.stmt, leaves_block_empty: bool) -> tuple[Range, str]:
    if leaves_block_empty or not stands_alone(file, statement):
        return file.range(statement), "pass"
    return file.lines(statement), ""
