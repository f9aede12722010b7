"""Edits a file's import lines: takes out what is dead, and puts new imports where they belong."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import libcst as cst

from rnn_migrate.analysis.module import Binding, imported_from
from rnn_migrate.analysis.syntax import is_docstring, sole_statement
from rnn_migrate.rewrite.text import editing, layout
from rnn_migrate.rewrite.text.imports import Imports, without_aliases
from rnn_migrate.rewrite.text.legacy_bindings import works_today


def import_edits(imports: Imports, used: Collection[str]) -> dict[cst.CSTNode, editing.Edit]:
    """Given the names that the file's new text reads."""
    lines = ImportLines(imports, used)
    lines.rebind_tensorflow()
    lines.remove_dead()
    lines.add_wanted()
    return lines.edits


class ImportLines:
    def __init__(self, imports: Imports, used: Collection[str]) -> None:
        self.imports, self.module, self.legacy = imports, imports.module, imports.legacy
        self.used = used
        self.wanted = {name: local for name, local in imports.wanted.items() if local in used}
        self.edits: dict[cst.CSTNode, editing.Edit] = {}
        self.header = dict(self._header())

    def rebind_tensorflow(self) -> None:
        for binding, spelled in self.legacy.broken.items():
            line = self._top_line(binding.node)
            if line and self.legacy.is_try_import(binding):
                self._replace(line, binding.node, self._triple(binding))
            elif line and self._is_plain_compat_import(binding, spelled):
                del self.wanted["tensorflow"]
                alias = binding.node.with_changes(name=cst.Name("tensorflow"))
                self._replace(line, binding.node, alias)

    def remove_dead(self) -> None:
        top = self.module.bindings[self.module.tree].values()
        unused = (
            b for found in top for b in found if b.kind == "import" and b.name not in self.used
        )
        dead = self.legacy.released | {b for b in unused if self.module.reads.get(b.name)}
        nodes = {binding.node for binding in dead}
        for line in {self._top_line(node) for node in nodes} - self.edits.keys():
            if line:
                self.edits[line] = without_aliases(line, nodes) or self._nothing(line)
        self.edits |= {line: self._nothing(line) for line in self._dead_stars()}

    def add_wanted(self) -> None:
        before: dict[cst.CSTNode, list[cst.CSTNode]] = defaultdict(list)
        after: dict[cst.CSTNode, list[cst.CSTNode]] = defaultdict(list)
        by_source = _by_source(self.wanted)
        standard = sorted(key for key in by_source if _is_standard(key[1]))
        others = sorted(by_source.keys() - standard, key=lambda key: (_is_local(key[1]), key))
        for key in (*standard, *others):
            is_plain, source, aliases = not key[0], key[1], ", ".join(by_source[key])
            if not is_plain and self._merge(source, aliases):
                continue
            text = f"import {aliases}" if is_plain else f"from {source} import {aliases}"
            if len(text) > layout.WIDTH:
                text = layout.wrap(f"from {source} import ({aliases})", 0)
            anchor, goes_before = self._place(source, is_plain)
            if [key] == standard[-1:] and not _is_standard(self.header.get(anchor, "")):
                text += "\n\n"
            (before if goes_before else after)[anchor] += editing.parse_statements(
                self.module, text
            )
        for anchor in {*before, *after}:
            self._surround(anchor, before[anchor], after[anchor])

    def _top_line(self, node: cst.CSTNode) -> cst.SimpleStatementLine | None:
        line = self.module.enclosing(node, cst.SimpleStatementLine)
        return line if line and self.module.scope_of(line) is self.module.tree else None

    def _nothing(self, line: cst.CSTNode) -> list[cst.CSTNode]:
        return editing.keep_comments(self.module, line, [])

    def _replace(self, line: cst.CSTNode, old: cst.CSTNode, new: cst.CSTNode) -> None:
        self.edits[line] = editing.replace_nodes(self.module, line, {old: new})

    def _is_plain_compat_import(self, binding: Binding, spelled: str) -> bool:
        is_plain = isinstance(self.module.parent[binding.node], cst.Import)
        keeps_name = (
            binding in self.legacy.released and self.wanted.get("tensorflow") == binding.name
        )
        return is_plain and keeps_name and spelled == "tensorflow.compat.v1"

    def _triple(self, binding: Binding) -> cst.CSTNode:
        """Today `try_import_tf()` returns the v1 module, TensorFlow itself and its version."""
        fresh, is_free = self.imports.free_name, binding in self.legacy.released
        first = fresh("tf1") if is_free else binding.name
        second = self.wanted.pop("tensorflow", binding.name if is_free else fresh("tf2"))
        return editing.parse_expression(self.module, f"{first}, {second}, {fresh('tfv')}")

    def _dead_stars(self) -> Iterator[cst.CSTNode]:
        """`from gone import *`, once the new text reads nothing that came from it."""
        module = self.module
        names = (name for name in self.used if name not in self.wanted.values())
        reads = (use for name in names for use in module.reads.get(name, ())[:1])
        unbound = (use for use in reads if not module.lookup(use.value, use))
        meanings = [self.imports.names.resolve(module, use) for use in unbound]
        for line, source in self.header.items():
            if (
                source in module.star_imports
                and "*" in module.code(line)
                and not works_today(source)
            ):
                if all(m and not getattr(m, "spelled", "").startswith(source) for m in meanings):
                    yield line

    def _header(self) -> Iterator[tuple[cst.CSTNode, str]]:
        """The import lines above the first class, each with what it imports from."""
        has_begun = False
        for line in self.module.tree.body:
            statement = sole_statement(line)
            if isinstance(statement, cst.Import):
                yield line, statement.names[0].evaluated_name
            elif isinstance(statement, cst.ImportFrom):
                yield line, imported_from(statement).removesuffix(".")
            elif has_begun and isinstance(line, cst.ClassDef):
                return
            has_begun |= isinstance(statement, (cst.Import, cst.ImportFrom))

    def _merge(self, source: str, aliases: str) -> bool:
        """Adds to a line that imports from `source` already, if there is one with room."""
        for line in (line for line, name in self.header.items() if name == source):
            current = self.edits.get(line, line)
            if isinstance(current, list):
                continue
            statement = sole_statement(current)
            if not isinstance(statement, cst.ImportFrom) or statement.lpar:
                continue
            text = f"{self.module.code(statement).rstrip('; ')}, {aliases}"
            if "*" not in text and len(text) <= layout.WIDTH:
                merged = sole_statement(editing.parse_statements(self.module, text)[0])
                self.edits[line] = current.with_changes(body=[merged])
                return True
        return False

    def _place(self, source: str, is_plain: bool) -> tuple[cst.CSTNode, bool]:
        """The line to put a new import next to, and whether it goes before that line."""

        def lines_of(*libraries: str) -> list[cst.CSTNode]:
            return [line for line, name in self.header.items() if _library(name) in libraries]

        library = _library(source)
        ordinary = [line for line, name in self.header.items() if name != "__future__"]
        if library and (kin := lines_of(library)):
            later = [line for line in kin if is_plain or self.header[line] > source]
            return (later[0], True) if later else (kin[-1], False)
        if is_plain and ordinary:
            frameworks = [] if _is_standard(source) else lines_of("tensorflow", "ray")
            return (frameworks or ordinary)[0], True
        if self.header:
            basics = lines_of("tensorflow", "numpy") if library in ("ray", "gym") else []
            return (basics or list(self.header))[-1], False
        return next(line for line in self.module.tree.body if not is_docstring(line)), True

    def _surround(
        self, line: cst.CSTNode, before: list[cst.CSTNode], after: list[cst.CSTNode]
    ) -> None:
        """Comments above the line stay above what goes before it: they may head the file."""
        edit = self.edits.get(line, line)
        if not isinstance(edit, list):
            edit = [*editing.leading_lines(edit), editing.without_leading_lines(edit)]
        above = [item for item in edit if isinstance(item, cst.EmptyLine)]
        self.edits[line] = [*above, *before, *edit[len(above) :], *after]


def _by_source(wanted: Mapping[str, str]) -> dict[tuple[bool, str], list[str]]:
    """What to import, by whether it takes a `from`, and by module."""
    found = defaultdict(list)
    for name, local in sorted(wanted.items()):
        source, _, last = name.rpartition(".")
        source = source if source.strip(".") else name.removesuffix(last)
        found[bool(source), source or name].append(last if last == local else f"{last} as {local}")
    return found


def _library(name: str) -> str:
    return name.partition(".")[0].replace("gymnasium", "gym")


def _is_standard(name: str) -> bool:
    return _library(name) in sys.stdlib_module_names


def _is_local(name: str) -> bool:
    return _library(name) not in ("gym", "numpy", "ray", "tensorflow")
