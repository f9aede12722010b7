"""The cheap first look at a run's files, which spares most runs the rewrite and its imports."""

from __future__ import annotations

import symtable
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from rnn_migrate.analysis import hints
from rnn_migrate.analysis.request import Request
from rnn_migrate.diagnostics import UNPARSABLE, UNREADABLE, Diagnostic, SourceError
from rnn_migrate.parsing import parse_module
from rnn_migrate.project.tree import Tree


def unreadable(tree: Tree, files: Sequence[Path]) -> list[Diagnostic]:
    """One for each file that cannot be read or parsed."""
    found = []
    for path in files:
        try:
            _check_syntax(path, tree.read(path))
        except SourceError as error:
            found.append(error.diagnostic)
    return found


def needs_rewrite(tree: Tree, request: Request) -> bool:
    files = request.files
    return _concerns_project(tree, request, files) or _concerns_legacy_code(tree, files)


def _concerns_project(tree: Tree, request: Request, files: Sequence[Path]) -> bool:
    """The hook names files, which must show their age themselves. A folder gets a full look."""
    if request.to_rlmodule or any(hints.imports_moved_helper(_text(tree, p)) for p in files):
        return True
    if request.models_only:
        return False
    texts = (_text(tree, path) for path in (*files, *request.other_files))
    if any(path.is_dir() for path in tree.arguments):
        return any(hints.mentions_rllib(t) or hints.may_serve_old_rllib(t) for t in texts)
    return any(map(hints.may_serve_old_rllib, texts))


def _concerns_legacy_code(tree: Tree, files: Sequence[Path]) -> bool:
    """Whether a file may hold legacy code, derive from it, or serve it. Cheapest question first."""
    if any(hints.holds_old_config(_text(tree, path)) for path in files):
        return True
    subclasses = [path for path in files if hints.defines_subclass_or_hook(_text(tree, path))]
    if _may_hold_legacy_model([_text(tree, path) for path in _with_imports(tree, subclasses)]):
        return True
    # Only a model's helper is worth a look at the whole project.
    helpers = {path for path in files if hints.builds_tf1_layers(_text(tree, path))}
    if not helpers:
        return False
    models = [path for path in tree.python_files() if _may_hold_legacy_model([_text(tree, path)])]
    return not helpers.isdisjoint(_with_imports(tree, models))


def _may_hold_legacy_model(texts: Sequence[str]) -> bool:
    return any(map(hints.derives_from_built_in, texts)) or (
        any(map(hints.defines_model, texts)) and any(map(hints.uses_legacy_api, texts))
    )


def _text(tree: Tree, path: Path) -> str:
    try:
        return tree.read(path)
    except SourceError:
        return ""


def _check_syntax(path: Path, text: str) -> None:
    try:
        if path.suffix == ".ipynb":
            parse_module(text)  # cells may hold what a module may not, such as a bare await
        else:
            with warnings.catch_warnings(action="ignore"):
                symtable.symtable(text, path.name, "exec")  # the parser, without building objects
    except (SyntaxError, ValueError) as error:
        line, column = getattr(error, "lineno", None), getattr(error, "offset", None)
        message = getattr(error, "msg", str(error))
        raise SourceError(Diagnostic(path, line or 1, column or 1, UNPARSABLE, message)) from None
    except (RecursionError, MemoryError):
        message = "nested more deeply than Python can parse"
        raise SourceError(Diagnostic(path, 1, 1, UNREADABLE, message)) from None


def _with_imports(tree: Tree, files: Sequence[Path]) -> Iterator[Path]:
    """The files, and every project file that they may import, directly or not."""
    seen, pending = set(), list(files)
    while pending:
        if (path := pending.pop()) not in seen:
            seen.add(path)
            yield path
            pending.extend(_imported_files(tree, path))


def _imported_files(tree: Tree, path: Path) -> Iterator[Path]:
    top = tree.widest_root
    folders = [*(folder for folder in path.parents if folder.is_relative_to(top)), top / "src"]
    names = [name.lstrip(".").split(".") for name in hints.imported_names(_text(tree, path))]
    for folder in folders if names else ():
        yield from _files_along(tree, folder, names)
    if by_top := [parts for parts in names if parts[0] == top.name]:
        yield from _files_along(tree, top.parent, by_top)


def _files_along(tree: Tree, folder: Path, names: list[list[str]]) -> Iterator[Path]:
    """The packages and modules that importing the dotted names would run."""
    if not folder.is_dir():
        return
    heads = {parts[0] for parts in names if parts and parts[0]}
    yield from filter(tree.is_file, (folder / f"{stem}.py" for stem in ("__init__", *heads)))
    for head in heads:
        yield from _files_along(tree, folder / head, [p[1:] for p in names if p[:1] == [head]])
