"""The cheap first look at a run's files, which spares most runs the rewrite and its imports."""

from __future__ import annotations

import ast
import re
import symtable
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rnn_migrate.analysis.inventory import LEGACY_MARKERS
from rnn_migrate.diagnostics import UNPARSABLE, UNREADABLE, Diagnostic, SourceError
from rnn_migrate.project.tree import Tree

_SUBCLASS = re.compile(r"\bclass\s+\w+\s*\((?!\s*(object\s*)?\))")


@dataclass(frozen=True)
class Screening:
    files: list[Path]  # the requested files that can be read and parsed
    diagnostics: list[Diagnostic]
    needs_rewrite: bool


def screen(tree: Tree, requested: Sequence[Path]) -> Screening:
    """A helper needs no run of its own, since it changes with its model. A subclass does."""
    files, diagnostics = [], []
    for path in requested:
        try:
            _check_syntax(path, tree.read(path))
            files.append(path)
        except SourceError as error:
            diagnostics.append(error.diagnostic)
    seen: set[Path] = set()
    needs_rewrite = any(_is_marked(tree.read(path)) for path in files) or any(
        _inherits_from_marked_file(tree, path, seen) for path in files
    )
    return Screening(files, diagnostics, needs_rewrite)


def _is_marked(text: str) -> bool:
    return any(marker in text for marker in LEGACY_MARKERS)


def _check_syntax(path: Path, text: str) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):
            if path.suffix == ".ipynb":
                ast.parse(text)  # cells may hold what a module may not, such as a bare await
            else:
                symtable.symtable(text, path.name, "exec")  # the parser, without building objects
    except (SyntaxError, ValueError) as error:
        line, column = getattr(error, "lineno", None), getattr(error, "offset", None)
        message = getattr(error, "msg", str(error))
        raise SourceError(Diagnostic(path, line or 1, column or 1, UNPARSABLE, message)) from None
    except (RecursionError, MemoryError):
        message = "nested more deeply than Python can parse"
        raise SourceError(Diagnostic(path, 1, 1, UNREADABLE, message)) from None


def _inherits_from_marked_file(tree: Tree, path: Path, seen: set[Path]) -> bool:
    """Errs towards yes: it follows every import of a file that derives a class from anything."""
    pending = [path] if _SUBCLASS.search(tree.read(path)) else []
    while pending:
        if (current := pending.pop()) in seen:
            continue
        seen.add(current)
        try:
            text = tree.read(current)
        except SourceError:
            continue
        if _is_marked(text):
            return True
        pending.extend(_imported_files(tree, current, text))
    return False


_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]*(\([^)]*\)|(?:\\\r?\n|[^\n#;])*)",
    re.MULTILINE,
)


def _imported_files(tree: Tree, path: Path, text: str) -> Iterator[Path]:
    """Project files that the text may import, looked for from its folder up to the root."""
    folders = [path.parent]
    if path.parent != tree.root:
        folders = [folder for folder in path.parents if folder.is_relative_to(tree.root)]
    for package, names in _IMPORT.findall(text):
        for name in re.findall(r"[\w.]+|\*", names):
            parts = [part for part in f"{package}.{name}".split(".") if part]
            for folder in folders:
                yield from _files_along(tree, folder, parts)


def _files_along(tree: Tree, folder: Path, parts: list[str]) -> Iterator[Path]:
    """The packages and the module that importing the dotted name `parts` would run."""
    for part in parts:
        for candidate in (folder / "__init__.py", folder / f"{part}.py"):
            if tree.is_file(candidate):
                yield candidate
        if not (folder := folder / part).is_dir():
            return
    if tree.is_file(folder / "__init__.py"):
        yield folder / "__init__.py"
