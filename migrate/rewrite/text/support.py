"""Supplies the helpers of rules/emitted: in the file that uses them, or once for several."""

from __future__ import annotations

import ast
import functools
import io
import os
import sys
import tokenize
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from rnn_migrate.analysis.workspace import Workspace, module_name
from rnn_migrate.parsing import parse_module
from rnn_migrate.rewrite.text.editing import fresh_name

MODULE_NAME = "migrated_layers"
DOCSTRING = '"""Layers and functions that the migrated models share."""'


@dataclass(frozen=True)
class Helper:
    source: str
    needs: frozenset[str]  # other helpers
    imports: Mapping[str, str]  # each library name in the source, and what it means


@functools.cache
def library() -> dict[str, Helper]:
    folder = resources.files("rnn_migrate.rules") / "emitted"
    texts = [
        file.read_text() for file in sorted(folder.iterdir(), key=str) if file.name.endswith(".py")
    ]
    found = {}
    for text in texts:
        tree, lines = parse_module(text), text.splitlines(keepends=True)
        imports: dict[str, str] = {}
        for node in tree.body:
            if isinstance(node, ast.Import):
                imports |= {alias.asname or alias.name: alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imports |= {alias.name: f"{node.module}.{alias.name}" for alias in node.names}
            elif name := _defined_name(node):
                first = min([node.lineno, *(d.lineno for d in getattr(node, "decorator_list", ()))])
                read = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)} - {name}
                source = "".join(lines[first - 1 : node.end_lineno])
                found[name] = (source, read, {key: imports[key] for key in read & imports.keys()})
    return {
        name: Helper(source, frozenset(read & found.keys()), imports)
        for name, (source, read, imports) in found.items()
    }


def _defined_name(node: ast.stmt) -> str | None:
    if isinstance(node, ast.Assign):
        return getattr(node.targets[0], "id", None)
    return getattr(node, "name", None)


def with_dependencies(names: Iterable[str]) -> list[str]:
    """In an order in which they can be defined."""
    needed, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += library()[name].needs
    return [name for name in library() if name in needed]


def source_of(name: str, helper: Callable[[str], str], spell: Callable[[str], str]) -> str:
    """A helper's text, with the names that the receiving file has for things."""
    found = library()[name]
    renamed = {other: helper(other) for other in (name, *sorted(found.needs))}
    renamed |= {local: spell(meaning) for local, meaning in sorted(found.imports.items())}
    lines, previous = found.source.splitlines(keepends=True), ""
    changes = []
    for token in tokenize.generate_tokens(io.StringIO(found.source).readline):
        if token.type == tokenize.NAME and previous != "." and token.string in renamed:
            changes.append(token)
        previous = token.string
    for token in reversed(changes):
        (row, start), (_, end) = token.start, token.end
        lines[row - 1] = lines[row - 1][:start] + renamed[token.string] + lines[row - 1][end:]
    return "".join(lines)


@dataclass(frozen=True)
class SupportModule:
    path: Path
    root: Path
    users: list[Path]

    def import_name(self, workspace: Workspace, user: Path) -> str:
        """Relative where the file's own imports are, since then its package's name may vary."""
        names = [name for name, _ in workspace.imports_of(user)]
        names += [name for _, name in workspace.importers(user)]
        is_package = workspace.sources.is_file(self.path.with_name("__init__.py"))
        is_script = "__main__" in workspace.text(user)
        is_relative = (
            all(name.startswith(".") for name in names) if names else is_package and not is_script
        )
        # No relative import leads out of a top-level package.
        if is_relative and (self.path.parent != self.root or user.parent == self.root):
            return "." * len(user.relative_to(self.path.parent).parts) + self.path.stem
        return module_name(self.path, self.root)

    def text(self, workspace: Workspace, names: Iterable[str]) -> str:
        """The module with these helpers added to any that an earlier run put there."""
        old = (
            workspace.text(self.path) if workspace.sources.is_file(self.path) else DOCSTRING + "\n"
        )
        body = parse_module(old).body
        present = {_defined_name(node) for node in body}
        new = [name for name in with_dependencies(names) if name not in present]
        imports = {_import_line(*item) for name in new for item in library()[name].imports.items()}
        lines = old.splitlines()
        missing = sorted(imports.difference(lines), key=_import_order)
        standard = sum(line.split()[1] in sys.stdlib_module_names for line in missing)
        if 0 < standard < len(missing):
            missing.insert(standard, "")
        end = max(
            n.end_lineno or 1
            for n in body
            if n is body[0] or isinstance(n, (ast.Import, ast.ImportFrom))
        )
        head = "\n".join([*lines[:end], *([""] if end == 1 else []), *missing, *lines[end:]])
        text = "\n\n".join([head + "\n", *(library()[name].source for name in new)])
        return text.replace("\n", "\r\n") if "\r\n" in old + workspace.text(self.users[0]) else text


def _import_line(local: str, meaning: str) -> str:
    source, _, last = meaning.rpartition(".")
    if source:
        return f"from {source} import {last}"
    return f"import {last}" if local == last else f"import {last} as {local}"


def _import_order(line: str) -> tuple[bool, bool, str]:
    return line.startswith("from"), " as " in line, line


def support_modules(
    workspace: Workspace, needs: Mapping[Path, Iterable[str]]
) -> list[SupportModule]:
    """One for the files of each import root that would otherwise repeat a helper."""
    by_root = defaultdict(list)
    for path in needs:
        if path.suffix == ".py" and path.exists():
            by_root[workspace.import_root(path)].append(path)
    found = []
    for root, users in by_root.items():
        folder = Path(os.path.commonpath([user.parent for user in users]))

        def is_foreign(stem: str, folder: Path = folder) -> bool:
            path = folder / f"{stem}.py"
            return workspace.sources.is_file(path) and not workspace.text(path).startswith(
                DOCSTRING
            )

        path = folder / f"{fresh_name(MODULE_NAME, is_foreign)}.py"
        used = [name for user in users for name in with_dependencies(needs[user])]
        if len(used) > len(set(used)) or workspace.sources.is_file(path):
            found.append(SupportModule(path, root, users))
    return found
