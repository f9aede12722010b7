"""The project's files as the analysis sees them: parsed on demand, and found by import name."""

from __future__ import annotations

import ast
import functools
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import libcst as cst

from rnn_migrate.analysis import hints
from rnn_migrate.analysis.inventory import Sources
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.positions import Position, Positions
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.syntax import statements
from rnn_migrate.diagnostics import UNPARSABLE, UNREADABLE, Diagnostic, SourceError
from rnn_migrate.parsing import parse_module

# A project file never stands in for these, even in a checkout of the library itself.
_LIBRARIES = {"ray", "tensorflow", "torch", "keras", "sonnet", "numpy", "gym"}
# For files that LibCST parses: it is slow on long ones, and recurses on each level of nesting.
MAX_LENGTH, MAX_DEPTH = 1_000_000, 500
# Most files are only glanced at, and their trees would fill the memory of a large run.
_KEPT_OUTLINES = 256


class Workspace:
    """Files that are rewritten get a LibCST `Module`; those only read get the quicker `ast`."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.errors: dict[Path, Diagnostic] = {}
        self.text, self.is_file = functools.cache(self._text), functools.cache(sources.is_file)
        self.outlines: dict[Path, PythonFile] = {}  # the last used last
        self.module = functools.cache(self._module)
        self._positions = functools.cache(lambda m: Positions(m, self.outline(m.path).tree))
        self.mentioning = functools.cache(self._mentioning)
        self.importers = functools.cache(lambda path: list(self._importers(path)))
        self.locate = functools.cache(self._locate)
        self._search_path = functools.cache(self._folders_above)
        self._module_files = functools.cache(self._files_for)
        self._is_run_in_place = functools.cache(self._run_in_place)
        self.import_root = functools.cache(self._import_root)
        self.imports_of = functools.cache(self._imports_of)
        self.may_import = functools.cache(self._may_import)

    def outline(self, path: Path) -> PythonFile:
        kept = self.outlines.pop(path, None)
        self.outlines[path] = kept or PythonFile(path, self.text(path), self._outline(path))
        if len(self.outlines) > _KEPT_OUTLINES:
            del self.outlines[next(iter(self.outlines))]
        return self.outlines[path]

    def reading_ahead(self, paths: Sequence[Path]) -> Iterator[object]:
        """Works out, a step at a time, what fixers will ask about the files."""
        for path in paths:
            yield self.may_import(path, self.text(path))
        for path in sorted(paths, key=lambda path: "ray" not in self.text(path))[:_KEPT_OUTLINES]:
            file = self.outline(path)
            yield file.bindings, file.reads, file.parent, self.imports_of(path)

    def give_up_outline(self, path: Path) -> None:
        """To one who will change its nodes."""
        self.imports_of(path)  # the one thing that is still asked of it
        self.outlines.pop(path, None)

    def _mentioning(self, *words: str) -> list[Path]:
        return [path for path, text in self._texts if any(map(text.__contains__, words))]

    @functools.cached_property
    def _texts(self) -> list[tuple[Path, str]]:
        return [(path, self.text(path)) for path in self.sources.python_files()]

    def able_to_use(self, home: Path, name: str) -> list[Path]:
        """The files that hold a name, and import the file that defines it, directly or not."""
        holding = set(self.mentioning(name))
        reached = dict.fromkeys([home])
        pending = [home] if holding - {home} else []
        while pending:
            found = [path for path, _ in self.importers(pending.pop()) if path not in reached]
            reached |= dict.fromkeys(found)
            pending += found
        return [path for path in reached if path in holding]

    def position(self, module: Module, node: cst.CSTNode) -> Position:
        return self._positions(module).of(node)

    def _imports_of(self, path: Path) -> list[tuple[str, Path]]:
        """Each project file that `path` imports, with the name that it is imported by."""
        names = imported_names(self.outline(path).tree)
        return [(name, found) for name in names if (found := self.locate(name, path))]

    def _importers(self, path: Path) -> Iterator[tuple[Path, str]]:
        stem = path.parent.name if path.stem == "__init__" else path.stem
        for other in self._importing.get(stem, ()):
            yield from ((other, name) for name, to in self.imports_of(other) if to == path)

    @functools.cached_property
    def _importing(self) -> dict[str, dict[Path, None]]:
        """The files that have a word in an import."""
        found: dict[str, dict[Path, None]] = defaultdict(dict)
        for path, text in self._texts:
            for word in set(".".join(hints.imported_names(text)).split(".")):
                found[word][path] = None
        return found

    def _may_import(self, path: Path, text: str) -> list[Path]:
        """From the text alone, since most files are never parsed. It errs towards too many."""
        names = (name for name in hints.imported_names(text) if not name.startswith("ray."))
        return [found for name in names if (found := self.locate(name, path))]

    def _import_root(self, path: Path) -> Path:
        """The sys.path entry that the project's own imports expect for `path`."""
        named = [(name, path) for _, name in self.importers(path)] + [*self.imports_of(path)]
        roots = [_root_under(name, file) for name, file in named if not name.startswith(".")]
        root = path.parent
        while self.is_file(root / "__init__.py") and not self._is_run_in_place(root):
            root = root.parent
        return next((found for found in roots if path.is_relative_to(found)), root)

    def _run_in_place(self, folder: Path) -> bool:
        """Whether it holds scripts, and only looks like a package: nothing imports it as one."""
        if not folder.name.isidentifier():
            return True
        if self.sources.root not in (folder, folder.parent):
            return False
        own = [text for path, text in self._texts if path.parent == folder]
        if not any("__main__" in text for text in own):
            return False
        by_name = re.compile(rf"^\s*(from|import)\s+{re.escape(folder.name)}\b", re.M)
        is_relative = any(re.search(r"^\s*from\s+\.", text, re.M) for text in own)
        return not is_relative and not any(
            by_name.search(self.text(path)) for path in self.mentioning(folder.name)
        )

    def _text(self, path: Path) -> str:
        try:
            return self.sources.read(path)
        except SourceError as error:
            self.errors[path] = error.diagnostic
            return ""

    def _outline(self, path: Path) -> ast.Module:
        try:
            return parse_module(self.text(path))
        except SyntaxError as error:
            self._reject(path, error.lineno or 1, error.offset or 1, error.msg)
        except (ValueError, RecursionError, MemoryError) as error:
            self._reject(path, 1, 1, str(error) or "nested too deeply")
        return ast.Module([], [])

    def _module(self, path: Path) -> Module | None:
        # Python's own parser is stricter, and its messages are clearer.
        if excess := _past_limits(self.text(path), self.outline(path).tree):
            self.errors[path] = Diagnostic(path, excess[0], 1, UNREADABLE, excess[1])
        if path in self.errors:
            return None
        try:
            return Module(path, self.text(path))
        except cst.ParserSyntaxError as error:
            self._reject(path, error.editor_line, error.editor_column, error.message)
            return None

    def _reject(self, path: Path, line: int, column: int, reason: str) -> None:
        self.errors[path] = Diagnostic(path, line, column, UNPARSABLE, f"cannot parse: {reason}")

    def _locate(self, name: str, importer: Path) -> Path | None:
        """The project file of a module name, looking from the importing file upwards."""
        parts = [part for part in name.split(".") if part]
        level = len(name) - len(name.lstrip("."))
        if level:
            folders = list(importer.parents[level - 1 : level])
        elif parts[0] in _LIBRARIES or parts[0] in sys.stdlib_module_names:
            return None
        else:
            root = self.sources.root
            folders = [*self._search_path(importer), *[root.parent] * (parts[0] == root.name)]
        for folder in folders:
            for file in self._module_files(folder, *parts):
                if file != importer:
                    return file
        return None

    def _folders_above(self, importer: Path) -> list[Path]:
        root = self.sources.root
        above = (folder for folder in importer.parents if folder.is_relative_to(root))
        return [*above, root / "src", *self._installed]

    @functools.cached_property
    def _installed(self) -> list[Path]:
        """The folders of packages that the project holds, and that pip installs."""
        return [path.parent for path in self.sources.python_files() if path.name == "setup.py"]

    def _files_for(self, folder: Path, *parts: str) -> list[Path]:
        base = folder.joinpath(*parts)
        files = (base / "__init__.py", base.parent / f"{base.name}.py")
        return [file for file in files if self.is_file(file)]


def _past_limits(text: str, tree: ast.Module) -> tuple[int, str] | None:
    """The line and the reason, if the file is too much to rewrite."""
    if len(text) > MAX_LENGTH:
        return 1, f"model code is limited to {MAX_LENGTH:,} characters a file"
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return None
    line = max(getattr(node, "lineno", 1) for node in level)
    return line, f"nested more than {MAX_DEPTH} levels deep"


def imported_names(tree: ast.Module) -> Iterator[str]:
    for node in statements(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = "." * node.level + (node.module or "")
            yield source
            yield from (join_names(source, alias.name) for alias in node.names)


def join_names(module: str, name: str) -> str:
    return module + name if module.endswith(".") else f"{module}.{name}"


def module_name(path: Path, root: Path) -> str:
    return ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _root_under(name: str, file: Path) -> Path:
    return file.parents[name.count(".") + (file.stem == "__init__")]
