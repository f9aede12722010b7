"""Puts a new import where isort would, and takes out those that edits left unused."""

from __future__ import annotations

import ast
import contextlib
import re
import sys
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from rnn_migrate.analysis.source_text import PythonFile, Range
from rnn_migrate.emitting.library import import_text, member_order
from rnn_migrate.parsing import parse_module
from rnn_migrate.rules.project.splicing import removal, stands_alone, with_comments_above

_DEFINITION = re.compile(r"(?<![^\n])(?:class |def |@)")
ImportLine = ast.Import | ast.ImportFrom
IsLocal = Callable[[str], bool]


def head_of(path: Path, text: str) -> PythonFile:
    """The file up to its first definition: all that `addition` needs, and far quicker to parse."""
    for found in _DEFINITION.finditer(text):
        head = text[: found.start()] + "def _(): pass\n"
        with contextlib.suppress(SyntaxError):  # That line was inside a string.
            return PythonFile(path, head, parse_module(head))
    return PythonFile(path, text, parse_module(text))


def addition(
    file: PythonFile, source: str, alias: ast.alias, is_local: IsLocal
) -> tuple[Range, str]:
    """`from source import alias`, or with no source `import alias`, above the name's first use."""
    header = header_of(file, alias.asname or alias.name)
    for line in header:
        if source and _source(line) == source and "#" not in file.code(line):
            if line.names[0].name != "*":
                names = sorted([*line.names, alias], key=member_order)
                return file.range(line), import_text(source, names)
    text = import_text(source, [alias]) + "\n"
    key = _order(source, alias.name, is_local)
    keyed = [(_order(_source(line), line.names[0].name, is_local), line) for line in header]
    section = [item for item in keyed if item[0][0] == key[0]]
    # Where the lines are in no order, a library's own still belong together.
    section = [item for item in section if _library(item[0]) == _library(key)] or section
    if later := [line for other, line in section if other > key]:
        return _at(file.lines(later[0])[0]), text
    if earlier := section or [item for item in keyed if item[0] < key]:
        end = file.lines(earlier[-1][1])[1]
        return _at(end), "\n" * (file.text[end - 1] != "\n") + "\n" * (not section) + text
    body = file.tree.body[ast.get_docstring(file.tree) is not None :]
    if not body:
        return _at(len(file.text)), text
    first = header[0] if header else body[0]
    blank_lines = 2 if isinstance(first, (ast.ClassDef, ast.FunctionDef)) else 1
    end = with_comments_above(file, first)
    above = file.text[:end].rstrip("\r\n")
    # An import that was taken out may have left a wider gap.
    start = min(end, len(above) + 2 * len(file.newline)) if above else 0
    return (start, end), text + "\n" * blank_lines


def removals(file: PythonFile, dead: Collection[ast.alias]) -> Iterator[tuple[Range, str]]:
    lines = dict.fromkeys(file.statement(alias) for alias in dead)
    kept = {line: [a for a in getattr(line, "names", ()) if a not in dead] for line in lines}
    for line, names in kept.items():
        if names:
            yield file.range(line), import_text(_source(line), names, file.indent(line))
            continue
        block = file.block(line)
        is_emptied = line is block[0] and all(kept.get(other) == [] for other in block)
        (start, end), text = removal(file, line, is_emptied and block is not file.tree.body)
        opens_section = not start or file.text.endswith(file.newline * 2, 0, start)
        if not text and opens_section and file.text.startswith(file.newline, end):
            end += len(file.newline)
        yield (start, end), text


def header_of(file: PythonFile, name: str) -> list[ImportLine]:
    first_use = min((use.lineno for use in file.reads.get(name, ())), default=sys.maxsize)
    found = []
    for line in file.tree.body:
        if line.lineno >= first_use or isinstance(line, (ast.ClassDef, ast.FunctionDef)):
            break
        if isinstance(line, (ast.Import, ast.ImportFrom)) and stands_alone(file, line):
            found.append(line)
    return found


def _source(line: ast.stmt) -> str:
    return "." * line.level + (line.module or "") if isinstance(line, ast.ImportFrom) else ""


def _order(source: str, name: str, is_local: IsLocal) -> tuple[int, bool, str]:
    module = source or name
    library = module.partition(".")[0]
    sections = [library == "__future__", library in sys.stdlib_module_names]
    sections += [bool(library) and not is_local(module), bool(library), True]
    return sections.index(True), bool(source), module.lower()


def _library(order: tuple[int, bool, str]) -> tuple[bool, str]:
    return order[1], order[2].partition(".")[0]


def _at(offset: int) -> Range:
    return offset, offset
