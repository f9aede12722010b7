"""Completes generated code with the helpers and imports that it uses, and with no others."""

from __future__ import annotations

import ast
import functools
import itertools
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from importlib import resources

from rnn_migrate.parsing import parse_module

LINE_LENGTH = 88  # ruff's default, so that the result passes under any usual setting
Import = tuple[str, str]  # the module, which is empty for a plain `import`, and the name


class Library:
    """Top-level functions and classes, from files whose text is copied and never imported."""

    def __init__(self, files: Iterable[str], imports: str = "") -> None:
        """`files` are paths in this package, and `imports` what else the generated code needs."""
        self.definitions: dict[str, str] = {}
        self.imports: dict[str, Import] = {}
        folder = resources.files("rnn_migrate")
        for text in (imports, *(folder.joinpath(name).read_text("utf-8") for name in files)):
            self._read(text)

    def _read(self, text: str) -> None:
        lines = text.splitlines()
        for node in parse_module(text).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                first = min(part.lineno for part in (node, *node.decorator_list))
                self.definitions[node.name] = "\n".join(lines[first - 1 : node.end_lineno])
            elif isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
                for alias in node.names:
                    module = getattr(node, "module", "")
                    self.imports[alias.asname or alias.name] = module, ast.unparse(alias)

    def names(self) -> list[str]:
        return [*self.definitions, *self.imports]

    def complete(self, header: str, code: str) -> str:
        used: set[str] = set()
        pending = [code]
        while pending:
            names = _names_in(pending.pop()) - used
            pending += [self.definitions[name] for name in names if name in self.definitions]
            used |= names
        helpers = [source for name, source in self.definitions.items() if name in used]
        imports = _import_block({self.imports[name] for name in used if name in self.imports})
        return "\n\n\n".join([f"{header}\n\n{imports}", *helpers, wrapped(code)]) + "\n"


@functools.lru_cache(maxsize=512)
def _names_in(code: str) -> frozenset[str]:
    return frozenset(node.id for node in ast.walk(parse_module(code)) if isinstance(node, ast.Name))


def _import_block(imports: Iterable[Import]) -> str:
    """In the order of isort, which puts constants before classes and those before the rest."""

    def order(item: Import) -> tuple[str, int, str]:
        module, name = item
        kind = 0 if len(name) > 1 and name.isupper() else 1 if name[0].isupper() else 2
        return module.lower(), kind, name.lower()

    standard: list[str] = []
    others: list[str] = []
    for module, group in itertools.groupby(sorted(imports, key=order), key=lambda item: item[0]):
        names = [name for _, name in group]
        for line in [_from_import(module, names)] if module else [f"import {n}" for n in names]:
            is_standard = line.split()[1].partition(".")[0] in sys.stdlib_module_names
            (standard if is_standard else others).append(line)
    return "\n\n".join("\n".join(block) for block in (standard, others) if block)


def _from_import(module: str, names: list[str]) -> str:
    line = f"from {module} import {', '.join(names)}"
    if len(line) <= LINE_LENGTH:
        return line
    return "\n".join([f"from {module} import (", *(f"    {name}," for name in names), ")"])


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
