"""Reads a file of helpers, and finds those that some code needs."""

from __future__ import annotations

import ast
import functools
import io
import itertools
import symtable
import tokenize
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib import resources
from typing import NamedTuple

from rnn_migrate.parsing import parse_module


class Import(NamedTuple):
    source: str  # empty for a plain `import`
    name: str

    @property
    def dotted(self) -> str:
        return ".".join(filter(None, self))

    def alias(self, local: str) -> ast.alias:
        return ast.alias(self.name, None if local == self.name else local)


@dataclass(frozen=True)
class Helper:
    source: str
    meanings: Mapping[str, Import]  # of the library names that it may use

    @functools.cached_property
    def node(self) -> ast.stmt:
        return parse_module(self.source).body[0]

    @property
    def names(self) -> frozenset[str]:
        return global_names(self.source)

    @property
    def imports(self) -> dict[str, Import]:
        return {local: self.meanings[local] for local in sorted(self.names & self.meanings.keys())}

    def spelled(self, renamed: Mapping[str, str]) -> str:
        """The text, with the names that the receiving file has for things."""
        lines, previous, changes = self.source.splitlines(keepends=True), "", []
        for token in tokenize.generate_tokens(io.StringIO(self.source).readline):
            if token.type == tokenize.NAME and previous != "." and token.string in renamed:
                changes.append(token)
            previous = token.string
        for token in reversed(changes):
            (row, start), (_, end) = token.start, token.end
            lines[row - 1] = lines[row - 1][:start] + renamed[token.string] + lines[row - 1][end:]
        return "".join(lines)


@functools.lru_cache(maxsize=512)
def global_names(code: str) -> frozenset[str]:
    """Those that `code` reads."""
    found, pending = set(), [symtable.symtable(code, "<helper>", "exec")]
    while pending:
        table = pending.pop()
        found |= {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
        pending += table.get_children()
    return frozenset(found)


def needed_for(
    names: Iterable[str],
    helpers: Mapping[str, Helper],
    fitted: Callable[[str, Mapping[str, Helper]], Helper] | None = None,
) -> dict[str, Helper]:
    """In their own order. `fitted` cuts one down to what its users, as far as found, ask of it."""
    found: dict[str, Helper] = {}
    wanted = set(names)
    while True:
        chosen = (name for name in helpers if name in wanted)
        grown = {name: fitted(name, found) if fitted else helpers[name] for name in chosen}
        if grown == found:
            return found
        found = grown
        wanted = wanted.union(*(helper.names for helper in found.values()))


def packaged(path: str) -> str:
    """The text of a file of ours, such as "export/emitted/layers.py"."""
    package, _, name = f"rnn_migrate/{path}".rpartition("/")
    owner, _, folder = package.rpartition("/")
    return (resources.files(owner.replace("/", ".")) / folder / name).read_text("utf-8")


def imports_in(tree: ast.Module) -> dict[str, Import]:
    return {
        alias.asname or alias.name: Import(getattr(line, "module", ""), alias.name)
        for line in tree.body
        if isinstance(line, ast.Import | ast.ImportFrom) and not getattr(line, "level", 0)
        for alias in line.names
    }


def definitions(text: str) -> Iterator[tuple[str, Helper]]:
    """Each with the comment above it."""
    lines, tree = text.splitlines(keepends=True), parse_module(text)
    meanings = imports_in(tree)
    for node in tree.body:
        if name := defined_name(node):
            start = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
            above = itertools.takewhile(lambda line: line.startswith("#"), lines[:start][::-1])
            source = "".join(lines[start - len([*above]) : node.end_lineno])
            yield name, Helper(source.rstrip("\r\n") + "\n", meanings)


def defined_name(node: ast.stmt) -> str:
    if isinstance(node, ast.Assign):
        return getattr(node.targets[0], "id", "")
    return getattr(node, "name", "")
