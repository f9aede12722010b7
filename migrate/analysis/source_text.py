"""A file without LibCST: text with positions, and for Python its `ast` and its names."""

from __future__ import annotations

import ast
import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, TypeVar

from rnn_migrate.analysis.node_index import NameBinding, NodeIndex, imported_by

N = TypeVar("N", bound=ast.AST)
Range = tuple[int, int]  # of characters in the text
Place = ast.AST | Range

_IMPORTED_NAME = "imported_name"  # on the `g` of `g()`, after `from m import f as g`


class SourceText:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text
        self.newline = "\r\n" if "\r\n" in text else "\n"

    @cached_property
    def _line_starts(self) -> list[int]:
        lines = io.StringIO(f"{self.text}.", newline="").readlines()
        return [0, *accumulate(map(len, lines[:-1]))]

    def line_start(self, line: int) -> int:
        return self._line_starts[line - 1] if line <= len(self._line_starts) else len(self.text)

    def line_and_column(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def range(self, place: Any) -> Range:
        if isinstance(place, tuple):
            return place
        start = self._offset(place.lineno, place.col_offset)
        return start, self._offset(place.end_lineno, place.end_col_offset)

    def lines(self, place: Any) -> Range:
        """The whole lines that it stands on, decorators and the last line ending included."""
        start, end = self.range(place)
        decorated = [decorator.lineno for decorator in getattr(place, "decorator_list", ())]
        first = min([self.line_and_column(start)[0], *decorated])
        return self.line_start(first), self.line_start(self.line_and_column(end)[0] + 1)

    def code(self, place: Place) -> str:
        return self.text[slice(*self.range(place))]

    def indent(self, place: Place) -> str:
        line = self.text[self.lines(place)[0] : self.range(place)[0]]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _offset(self, line: int, byte: int) -> int:
        start = self.line_start(line)
        head = self.text[start : start + byte]
        return start + (byte if head.isascii() else len(head.encode()[:byte].decode()))


class PythonFile(SourceText):
    def __init__(self, path: Path, text: str, tree: ast.Module) -> None:
        super().__init__(path, text)
        self.tree = tree
        self.indexes: dict[ast.stmt, NodeIndex] = {}
        self._by_type: dict[type, list[Any]] = {ast.Module: [tree]}

    def index_of(self, statement: ast.stmt) -> NodeIndex:
        if statement not in self.indexes:
            self.indexes[statement] = NodeIndex(statement)
        return self.indexes[statement]

    @cached_property
    def _indexes(self) -> list[NodeIndex]:
        indexes = [self.index_of(statement) for statement in self.tree.body]
        aliases = (alias for index in indexes for alias in index.by_type.get(ast.alias, ()))
        if renamed := {alias.asname: alias.name for alias in aliases if alias.asname}:
            for call in (call for index in indexes for call in index.by_type.get(ast.Call, ())):
                if type(call.func) is ast.Name and call.func.id in renamed:
                    setattr(call.func, _IMPORTED_NAME, renamed[call.func.id])
        return indexes

    @cached_property
    def parent(self) -> dict[ast.AST, ast.AST]:
        parents: dict[ast.AST, ast.AST] = dict.fromkeys(self.tree.body, self.tree)
        for index in self._indexes:
            parents.update(index.parents)
        return parents

    def nodes(self, kind: type[N]) -> list[N]:
        """Every node of exactly this type, outer ones first."""
        if kind not in self._by_type:
            found = (index.by_type.get(kind, ()) for index in self._indexes)
            self._by_type[kind] = list(chain.from_iterable(found))
        return self._by_type[kind]

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        parents = self.parent
        while node in parents:
            yield (node := parents[node])

    def enclosing(self, node: ast.AST, kind: type[N]) -> N | None:
        return next((above for above in self.ancestors(node) if isinstance(above, kind)), None)

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(n for n in (node, *self.ancestors(node)) if isinstance(n, ast.stmt))

    def block(self, statement: ast.AST) -> list[ast.stmt]:
        """The statement and those beside it."""
        blocks = (getattr(self.parent[statement], f, []) for f in ("body", "orelse", "finalbody"))
        return next(block for block in blocks if statement in block)

    def scope(self, node: ast.AST) -> ast.AST:
        """The function, class, comprehension or module in which the node is evaluated."""
        return self._scopes.get(node) or self.tree

    @cached_property
    def _scopes(self) -> dict[ast.AST, ast.AST | None]:
        scopes: dict[ast.AST, ast.AST | None] = {}
        for index in self._indexes:
            scopes.update(index.scopes)
        return scopes

    def calls(self, name: str) -> list[ast.Call]:
        """Of anything whose own name this is, as `c` is in `a.b.c()`."""
        return self._calls.get(name, []) if name in self.text else []

    @cached_property
    def _calls(self) -> dict[str, list[ast.Call]]:
        found = defaultdict(list)
        for call in self.nodes(ast.Call):
            found[last_name(call)].append(call)
        return found

    def lookup(self, name: str, at: ast.AST) -> list[NameBinding]:
        """Every binding, in source order, that `name` can mean where the node `at` stands."""
        scopes, bindings = self._scopes, self.bindings
        scope = own = scopes.get(at)
        while scope:
            if (scope, name) in bindings and (scope is own or type(scope) is not ast.ClassDef):
                return bindings[scope, name]
            scope = scopes[scope]
        return bindings.get((self.tree, name), [])

    def uses(self, name: str, at: ast.AST) -> list[ast.Name]:
        """The reads of the variable that `name` means at `at`."""
        meant = self.lookup(name, at)
        return [read for read in self.reads.get(name, ()) if self.lookup(name, read) == meant]

    @cached_property
    def read_names(self) -> set[str]:
        return set().union(*(index.reads for index in self._indexes))

    @cached_property
    def reads(self) -> dict[str, list[ast.Name]]:
        found: dict[str, list[ast.Name]] = {}
        for index in self._indexes:
            for name, nodes in index.reads.items():
                found.setdefault(name, []).extend(nodes)
        return found

    @cached_property
    def bindings(self) -> dict[tuple[ast.AST, str], list[NameBinding]]:
        """By scope and name. A `*` import binds the name "*" to its module."""
        found: dict[tuple[ast.AST, str], list[NameBinding]] = {}
        for of_module, inner in (index.bindings for index in self._indexes):
            for name, binding in of_module:
                found.setdefault((self.tree, name), []).append(binding)
            found.update(inner)
        return found

    def imported_by(self, alias: ast.alias) -> str:
        return imported_by(self.parent[alias], alias)

    def fresh_name(self, name: str) -> str:
        """One that nothing in the file has."""
        while name in self.reads or any(name == bound for _, bound in self.bindings):
            name += "_"
        return name


def last_name(node: ast.AST | None) -> str:
    """The `c` of `a.b.c`, and of a call of it, even one under an import's alias."""
    if type(node) is ast.Call:
        node = node.func
    if type(node) is ast.Attribute:
        return node.attr
    return node.__dict__.get(_IMPORTED_NAME, node.id) if type(node) is ast.Name else ""
