"""The project's files at one moment, and what a name in one of them means across the others."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rnn_migrate.analysis.node_index import NameBinding
from rnn_migrate.analysis.reparsing import reparsed
from rnn_migrate.analysis.source_text import PythonFile, SourceText
from rnn_migrate.analysis.workspace import Workspace
from rnn_migrate.parsing import parse_module

_MAX_HOPS = 20  # through imports and aliases, which can form a circle


class Definition(NamedTuple):
    """A class, function, module or value of the project."""

    file: PythonFile
    node: ast.AST


class ProjectView:
    def __init__(self, workspace: Workspace, changes: Mapping[Path, str] | None = None) -> None:
        self.workspace = workspace
        self.changes = dict(changes or {})
        self._parsed: dict[Path, PythonFile] = {}
        self._retired: dict[Path, PythonFile] = {}
        self._sources: dict[Path, SourceText] = {}

    def exists(self, path: Path) -> bool:
        return path in self.changes or self.workspace.is_file(path)

    def text(self, path: Path) -> str:
        return self.changes[path] if path in self.changes else self.workspace.text(path)

    def source(self, path: Path) -> SourceText:
        text = self.text(path)
        if path not in self._sources or self._sources[path].text is not text:
            self._sources[path] = SourceText(path, text)
        return self._sources[path]

    def python(self, path: Path) -> PythonFile:
        """A file that cannot be parsed has an empty tree."""
        text, file = self.text(path), self._parsed.get(path)
        if not file or file.text is not text:
            if path in self._retired:
                file = reparsed(self._retired.pop(path), text)
            elif path in self.changes:
                file = PythonFile(path, text, parse_module(text))
            else:
                file = self.workspace.outline(path)
            self._parsed[path] = self._sources[path] = file
        return file

    def is_parsed(self, path: Path) -> bool:
        is_outlined = path not in self.changes and path in self.workspace.outlines
        return is_outlined or path in self._parsed

    def retire(self, path: Path) -> None:
        """The file is about to change, and nobody needs its nodes. Its next tree can have them."""
        if path in self._parsed:
            self._retired[path] = self._parsed.pop(path)
            del self._sources[path]
            if path not in self.changes:
                self.workspace.give_up_outline(path)

    def name(self, file: PythonFile, node: ast.AST | None) -> str:
        """The dotted library name that an expression stands for, as "gym.spaces.Box", or ""."""
        meaning = self.resolve(file, node)
        return meaning if isinstance(meaning, str) else ""

    def resolve(
        self, file: PythonFile, node: ast.AST | None, hops: int = 0
    ) -> str | Definition | None:
        """Follows imports and variables that are bound once. Any other expression is itself."""
        if node is None or hops > _MAX_HOPS:
            return None
        if isinstance(node, ast.Name):
            return self._variable(file, node.id, file.lookup(node.id, node), hops)
        if isinstance(node, ast.Attribute):
            return self._member(self.resolve(file, node.value, hops), node.attr, hops)
        return Definition(file, node)

    def lineage(self, cls: Definition) -> Sequence[Definition | str]:
        """The class and all that it derives from, nearest first. An unknown base is ""."""
        found: list[Definition | str] = [cls]
        for item in found:
            if isinstance(item, Definition) and isinstance(item.node, ast.ClassDef):
                for base in (self.resolve(item.file, base) for base in item.node.bases):
                    if not isinstance(base, str) and not (
                        base and isinstance(base.node, ast.ClassDef)
                    ):
                        base = ""
                    found += [base] * (base not in found)
        return found

    def members(self, cls: Definition, name: str) -> Iterator[Definition]:
        """What the class and its bases in the project define as `name`, nearest first."""
        for above in self.lineage(cls):
            if isinstance(above, Definition):
                for binding in above.file.bindings.get((above.node, name), [])[-1:]:
                    yield Definition(above.file, binding.value or binding.node)

    def _variable(
        self, file: PythonFile, name: str, bindings: Sequence[NameBinding], hops: int
    ) -> str | Definition | None:
        if not bindings:
            return self._starred(file, name, hops)
        first = bindings[0]
        if first.imported:  # any others are the fallbacks of a `try`
            return self._imported(file, first.imported, hops + 1)
        if len(bindings) > 1:
            return None
        if first.value:
            return self.resolve(file, first.value, hops + 1)
        is_definition = isinstance(first.node, (ast.ClassDef, ast.FunctionDef))
        return (
            Definition(file, first.node) if is_definition else self._tried(file, first.node, hops)
        )

    def _tried(self, file: PythonFile, target: ast.AST, hops: int) -> str | None:
        """The library behind a name of `torch, nn = try_import_torch()`."""
        names = file.parent[target]
        call = getattr(file.parent.get(names), "value", None)
        if isinstance(names, ast.Tuple) and isinstance(call, ast.Call):
            callee = self.resolve(file, call.func, hops + 1)
            if isinstance(callee, str) and callee.endswith(".try_import_torch"):
                return "torch" if target is names.elts[0] else "torch.nn"
        return None

    def _starred(self, file: PythonFile, name: str, hops: int) -> str | Definition | None:
        stars = file.bindings.get((file.tree, "*"), ())
        modules = [self._imported(file, star.imported or "", hops + 1) for star in stars]
        own = (self._member(m, name, hops + 1) for m in modules if isinstance(m, Definition))
        if found := next(filter(None, own), None):
            return found
        if hasattr(builtins, name):
            return f"builtins.{name}"
        libraries = [module for module in modules if isinstance(module, str)]
        return f"{libraries[0]}.{name}" if len(libraries) == 1 else None

    def _imported(self, file: PythonFile, name: str, hops: int) -> str | Definition | None:
        if hops > _MAX_HOPS:
            return None
        if path := self.workspace.locate(name, file.path):
            return Definition(module := self.python(path), module.tree)
        head, dot, last = name.rpartition(".")
        if dot and (
            path := self.workspace.locate(head if head.strip(".") else head + dot, file.path)
        ):
            return self._member(Definition(module := self.python(path), module.tree), last, hops)
        return None if name.startswith(".") else name

    def _member(
        self, owner: str | Definition | None, name: str, hops: int
    ) -> str | Definition | None:
        if not isinstance(owner, Definition):
            return owner and f"{owner}.{name}"
        file = owner.file
        bindings = file.bindings.get((owner.node, name), [])
        if isinstance(owner.node, ast.ClassDef) and bindings:
            return self._variable(file, name, bindings, hops + 1)
        if not isinstance(owner.node, ast.Module):
            return None
        if not bindings and (path := self.workspace.locate(f".{name}", file.path)):
            if file.path.stem == "__init__":
                return Definition(module := self.python(path), module.tree)
        return self._variable(file, name, bindings, hops + 1)
