"""Edits a file's import lines: takes out what is dead, and puts new imports where they belong."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import libcst as cst

from rnn_migrate.analysis.module import Binding, imported_from
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.syntax import sole_statement
from rnn_migrate.emitting.library import import_text, member_order
from rnn_migrate.parsing import parse_module
from rnn_migrate.rewrite.text import editing
from rnn_migrate.rewrite.text.imports import Imports, without_aliases
from rnn_migrate.rewrite.text.legacy_bindings import works_today
from rnn_migrate.rules.project import import_block
from rnn_migrate.rules.project.splicing import Splice, indented, spliced


def with_imports(
    path: Path, text: str, wanted: Mapping[str, str], is_local: import_block.IsLocal
) -> str:
    """`wanted` has each dotted name with its spelling."""
    if not wanted:
        return text
    # Imports go above the first definition, so a stub stands for the rest while they are added.
    whole = PythonFile(path, text, parse_module(text))
    rest = (line for line in whole.tree.body if isinstance(line, ast.ClassDef | ast.FunctionDef))
    end = next((whole.lines(line)[0] for line in rest), None)
    stub = "" if end is None else f"def _(): pass{whole.newline}"
    head = text[:end] + stub
    for name, local in sorted(wanted.items()):
        file = PythonFile(path, head, parse_module(head))
        at, new = import_block.addition(file, *_source_and_alias(name, local), is_local)
        head, _ = spliced(file, [Splice(*at, 0, new)])
    return head.removesuffix(stub) + ("" if end is None else text[end:])


def with_either_import(path: Path, text: str, modules: list[str], names: Mapping[str, str]) -> str:
    """Imports from the first module inside a package, and from the second anywhere else."""
    file = PythonFile(path, text, parse_module(text))
    aliases = [_source_and_alias(name, local)[1] for name, local in names.items()]
    aliases.sort(key=member_order)
    inside, outside = (import_text(module, aliases, "    ") for module in modules)
    code = indented(file, f"\nif __package__:\n    {inside}\nelse:\n    {outside}", "")
    headers = (import_block.header_of(file, local) for local in names.values())
    end = min(file.lines(header[-1])[1] for header in headers)
    return spliced(file, [Splice(end, end, 0, code)])[0]


def _source_and_alias(name: str, local: str) -> tuple[str, ast.alias]:
    source, _, last = name.rpartition(".")
    source = source if source.strip(".") else name.removesuffix(last)
    return source, ast.alias(last, None if last == local else local)


class ImportLines:
    """Given the names that the file's new text reads. What stays `wanted` is yet to be added."""

    def __init__(self, imports: Imports, used: Collection[str]) -> None:
        self.imports, self.module, self.legacy = imports, imports.module, imports.legacy
        self.used = used
        self.wanted = {name: local for name, local in imports.wanted.items() if local in used}
        self.edits: dict[cst.CSTNode, editing.Edit] = {}
        self.header = dict(self._header())
        self._rebind_tensorflow()
        self._remove_dead()
        self._keep_a_header()

    def _rebind_tensorflow(self) -> None:
        for binding, spelled in self.legacy.broken.items():
            line = self._top_line(binding.node)
            if line and self.legacy.is_try_import(binding):
                self._replace(line, binding.node, self._triple(binding))
            elif line and self._is_plain_compat_import(binding, spelled):
                del self.wanted["tensorflow"]
                alias = binding.node.with_changes(name=cst.Name("tensorflow"))
                self._replace(line, binding.node, alias)

    def _remove_dead(self) -> None:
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

    def _keep_a_header(self) -> None:
        """If all the imports go, a new one takes their place, for the others to gather around."""
        is_gone = (isinstance(self.edits.get(line), list) for line in self.header)
        if self.header and self.wanted and all(is_gone):
            line, name = next(iter(self.header)), max(self.wanted)
            source, alias = _source_and_alias(name, self.wanted.pop(name))
            new = editing.parse_statements(self.module, import_text(source, [alias]))
            self.edits[line] = editing.keep_comments(self.module, line, new)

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
