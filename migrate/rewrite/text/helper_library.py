"""The definitions that we write into projects: those of rules/emitted, and generated ones."""

from __future__ import annotations

import ast
import functools
import io
import re
import tokenize
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib import resources

from rnn_migrate.parsing import parse_module


@dataclass(frozen=True)
class Helper:
    source: str
    meanings: Mapping[str, str]  # of the library names that it may use

    @functools.cached_property
    def node(self) -> ast.stmt:
        return parse_module(self.source).body[0]

    @functools.cached_property
    def names(self) -> set[str]:
        return {node.id for node in ast.walk(self.node) if isinstance(node, ast.Name)}

    @property
    def imports(self) -> dict[str, str]:
        return {local: self.meanings[local] for local in sorted(self.names & self.meanings.keys())}

    def with_methods(self, wanted: Collection[str]) -> Helper:
        """Less the methods that are only ever called by name, unless those are wanted."""
        assert isinstance(self.node, ast.ClassDef)
        lines, end = self.source.splitlines(keepends=True), 0
        for member in self.node.body:
            start, end = end, member.end_lineno or 0
            name = member.name if isinstance(member, ast.FunctionDef) else "__"
            if start and not name.startswith("__") and name not in wanted:
                lines[start:end] = [""] * (end - start)
        return replace(self, source="".join(lines))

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


class Supply:
    """What one run can draw on. `members` are the attribute names in the code that it serves."""

    def __init__(self, generated: Mapping[str, Helper], members: Collection[str]) -> None:
        self.helpers, self.members = {**library(), **generated}, frozenset(members)

    def needed_for(self, names: Iterable[str]) -> dict[str, Helper]:
        """With only the methods that are used, in an order in which they can be defined."""
        found: dict[str, Helper] = {}
        wanted, members = set(names), set(self.members)
        while True:
            grown = {name: self._trimmed(name, members) for name in self.helpers if name in wanted}
            if grown == found:
                return found
            found = grown
            for helper in found.values():
                wanted |= helper.names
                members |= members_in(helper.source)

    def _trimmed(self, name: str, members: Collection[str]) -> Helper:
        helper = self.helpers[name]
        return helper.with_methods(members) if self._is_plain_class(name) else helper

    def _is_plain_class(self, name: str) -> bool:
        """No library calls the methods of a class that has no base but our own."""
        node = self.helpers[name].node if name in self.helpers else None
        return isinstance(node, ast.ClassDef) and all(
            self._is_plain_class(ast.unparse(base)) for base in node.bases
        )


def members_in(text: str) -> set[str]:
    """After a dot, or in quotes as for `getattr`."""
    return set(re.findall(r"""[."']\s*(\w+)""", text))


@functools.cache
def library() -> dict[str, Helper]:
    folder = resources.files("rnn_migrate.rules") / "emitted"
    files = (file for file in sorted(folder.iterdir(), key=str) if file.name.endswith(".py"))
    return {name: helper for file in files for name, helper in definitions(file.read_text("utf-8"))}


def definitions(text: str) -> Iterator[tuple[str, Helper]]:
    lines = text.splitlines(keepends=True)
    meanings: dict[str, str] = {}
    for node in parse_module(text).body:
        if isinstance(node, ast.Import):
            meanings |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            meanings |= {alias.name: f"{node.module}.{alias.name}" for alias in node.names}
        elif name := _defined_name(node):
            first = min([node.lineno, *(d.lineno for d in getattr(node, "decorator_list", ()))])
            yield name, Helper("".join(lines[first - 1 : node.end_lineno]), meanings)


def _defined_name(node: ast.stmt) -> str | None:
    if isinstance(node, ast.Assign):
        return getattr(node.targets[0], "id", None)
    return getattr(node, "name", None)
