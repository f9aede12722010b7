"""The files of one run: those that the user named, and the project around them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from rnn_migrate.diagnostics import SourceError
from rnn_migrate.errors import MigrateError
from rnn_migrate.project.discovery import Filter, enclosing_project, is_catch_all, outermost_package
from rnn_migrate.project.document import Document, decode_document, read_document
from rnn_migrate.project.settings import find_settings

NAMELESS_INPUT = "<stdin>.py"
PYTHON_SUFFIXES = (".py", ".ipynb")
_OTHER_SUFFIXES = (".yaml", ".yml", ".json")
_OTHER_NAMES = ("setup.cfg", "pyproject.toml", "Pipfile", "Pipfile.lock", "poetry.lock")


def open_tree(
    paths: Iterable[Path | str],
    *,
    exclude: Sequence[str] = (),
    force_exclude: bool = False,
    contents: Mapping[Path, bytes] | None = None,
) -> Tree:
    """`contents` stands in for files on disk, as standard input does.

    A file named outright is taken whatever the excludes say, unless `force_exclude` is set.
    """
    given = {_absolute(path): data for path, data in (contents or {}).items()}
    arguments = []
    for path in paths:
        arguments.append(_absolute(path))
        if arguments[-1] not in given and not os.path.exists(path):
            raise MigrateError(f"{path} does not exist.")
    if not arguments:
        raise MigrateError("name at least one file or folder.")
    return Tree(arguments, exclude, force_exclude, given)


def _absolute(path: Path | str) -> Path:
    """Linked folders are resolved, so that a file has one name. A linked file keeps its own."""
    path = Path(path)
    return path.resolve() if os.path.isdir(path) else path.parent.resolve() / path.name


class Tree:
    """Implements `Sources`. Nothing is listed or read until it is asked for.

    `base` is the folder that holds everything named, and `root` the project around it.
    """

    def __init__(
        self,
        arguments: Sequence[Path],
        exclude: Sequence[str],
        force_exclude: bool,
        contents: Mapping[Path, bytes],
    ) -> None:
        self.arguments = arguments
        self._force_exclude = force_exclude
        self._contents = contents
        self._documents: dict[Path, Document | SourceError] = {}
        self.base = Path(os.path.commonpath([p if p.is_dir() else p.parent for p in arguments]))
        self.settings = find_settings(self.base)
        self._project = enclosing_project(self.base)
        self._filter = Filter(self._project or self.base, self.settings, exclude)

    @cached_property
    def _own_folder(self) -> Path:
        """Where the project's files are. What a project ignores or excludes stands alone."""
        if self._project and not self._filter.is_outside(self.base):
            return self._project
        return outermost_package(self.base) or self.base

    @cached_property
    def root(self) -> Path:
        return _import_root(self._own_folder)

    @cached_property
    def widest_root(self) -> Path:
        """`root` or a folder above it, found without reading any .gitignore."""
        return _import_root(self._project or self.base)

    @cached_property
    def requested(self) -> list[Path]:
        """The Python files and notebooks that were named, folders expanded."""
        return [path for path in self._named if not _is_other(path.name)]

    @cached_property
    def requested_others(self) -> list[Path]:
        """The same for configs and set-up files."""
        return [path for path in self._named if _is_other(path.name)]

    @cached_property
    def _named(self) -> list[Path]:
        files: list[Path] = []
        for path in self.arguments:
            if self._force_exclude and self._filter.is_excluded(path):
                continue
            files.extend(self._filter.walk(path, _is_wanted) if path.is_dir() else [path])
        return _one_name_each(files)

    @cached_property
    def _project_files(self) -> list[Path]:
        folder = self._own_folder
        if is_catch_all(folder) and folder not in self.arguments:
            # A file that was dropped there is no reason to search everything else that was.
            with suppress(OSError):
                return sorted(p for p in folder.iterdir() if _is_wanted(p.name) and self.is_file(p))
        return list(self._filter.walk(folder, _is_wanted))

    def python_files(self) -> Sequence[Path]:
        return self._python_files

    @cached_property
    def _python_files(self) -> list[Path]:
        if self.arguments[0].name == NAMELESS_INPUT:
            return self.requested  # nothing else can import it
        found = [path for path in self._project_files if _is_python(path.name)]
        return sorted(_one_name_each([*self.requested, *found], keep=self.requested))

    def other_files(self) -> Sequence[Path]:
        found = (path for path in self._project_files if _is_other(path.name))
        return list(dict.fromkeys([*found, *self.requested_others]))

    def is_file(self, path: Path) -> bool:
        return path in self._contents or os.path.isfile(path)

    def read(self, path: Path) -> str:
        return self.document(path).text

    def document(self, path: Path) -> Document:
        if path not in self._documents:
            try:
                if path in self._contents:
                    self._documents[path] = decode_document(path, self._contents[path])
                else:
                    self._documents[path] = read_document(path)
            except SourceError as error:
                self._documents[path] = error
        document = self._documents[path]
        if isinstance(document, SourceError):
            raise document
        return document


def _import_root(folder: Path) -> Path:
    package = outermost_package(folder)
    return package.parent if package else folder


def _one_name_each(paths: Sequence[Path], keep: Sequence[Path] = ()) -> list[Path]:
    """Drops repeats, and links to files that are listed anyway."""
    names = dict.fromkeys(paths)
    kept = set(keep)
    return [p for p in names if p in kept or not (p.is_symlink() and p.resolve() in names)]


def _is_wanted(name: str) -> bool:
    return _is_python(name) or _is_other(name)


def _is_python(name: str) -> bool:
    return name.endswith(PYTHON_SUFFIXES)


def _is_other(name: str) -> bool:
    return (
        name in _OTHER_NAMES
        or name.endswith(_OTHER_SUFFIXES)
        or (name.endswith((".txt", ".in")) and "requirements" in name.lower())
    )
