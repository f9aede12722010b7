"""Where a project starts, and which of its files count."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rnn_migrate.errors import MigrateError
from rnn_migrate.project.settings import ToolSettings

PROJECT_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git", ".hg")
SKIPPED_FOLDERS = frozenset(
    {
        *(".git", ".hg", ".svn", ".tox", ".nox", ".eggs", ".venv", ".ipynb_checkpoints"),
        *(".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__"),
        *("node_modules", "site-packages", "dist-packages"),
    }
)
# Environments go by any name, "env" among them, which is also what RL projects call their own code.
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")

# Whether a relative path is ignored, is taken back by a "!" pattern, or is not mentioned (None).
Matcher = Callable[[str], "bool | None"]


def enclosing_project(folder: Path) -> Path | None:
    """The nearest project at or above `folder`."""
    for candidate in (folder, *folder.parents):
        if is_catch_all(candidate):
            break
        if _is_package(candidate) and not (candidate / ".git").exists():
            continue  # a package's own setup.py is one of its modules
        if any((candidate / marker).exists() for marker in PROJECT_MARKERS):
            return candidate
    return None


def is_catch_all(folder: Path) -> bool:
    """Home, temporary and root folders are not projects, even when one is kept in git."""
    usual = (os.path.expanduser("~"), os.environ.get("TMPDIR", "/tmp"))
    return folder == folder.parent or any(folder == Path(name) for name in usual)


def outermost_package(folder: Path) -> Path | None:
    package = None
    while _is_package(folder) and folder != folder.parent:
        package, folder = folder, folder.parent
    return package


def is_tool_folder(folder: Path) -> bool:
    """Version control, caches and Python environments."""
    return folder.name in SKIPPED_FOLDERS or any(
        os.path.exists(folder / marker) for marker in _ENVIRONMENT_MARKERS
    )


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


class Filter:
    """What the `exclude` patterns and the .gitignore files from `top` down leave out."""

    def __init__(self, top: Path, settings: ToolSettings, exclude: Sequence[str] = ()) -> None:
        self._top = top
        self._settings = settings
        self._extra = exclude
        self._inherited: dict[Path, list[tuple[Path, Matcher]]] = {}
        self._excludes: list[tuple[Path, Matcher]] | None = None

    def is_excluded(self, path: Path) -> bool:
        """Whether an `exclude` pattern covers the path, or a folder that it is in."""
        return _matches(self._exclude_matchers(), path, path.is_dir())

    def is_outside(self, folder: Path) -> bool:
        """Whether a walk from the top would never enter `folder`."""
        steps = [step for step in (folder, *folder.parents) if self._top in step.parents]
        return any(self._skips(step, is_folder=True) for step in steps)

    def walk(self, folder: Path, wanted: Callable[[str], bool]) -> Iterator[Path]:
        """Files under `folder` with a wanted name, in order. Linked folders are not entered."""
        # Naming a folder that the project leaves out asks for what is in it.
        rules = Filter(folder, ToolSettings(), self._extra) if self.is_outside(folder) else self
        return rules._walk(folder, wanted)

    def _walk(self, top: Path, wanted: Callable[[str], bool]) -> Iterator[Path]:
        pending = [top]
        while pending:
            folder = pending.pop()
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError:
                yield folder  # reading it fails too, and is reported like any other file
                continue
            subfolders = []
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if not self._skips(folder / entry.name, is_folder=True):
                        subfolders.append(folder / entry.name)
                elif wanted(entry.name) and os.path.isfile(entry):
                    path = folder / entry.name
                    if not self._skips(path, is_folder=False):
                        yield path
            pending.extend(reversed(subfolders))

    def _skips(self, path: Path, is_folder: bool) -> bool:
        if is_folder and is_tool_folder(path):
            return True
        return _matches(self._exclude_matchers(), path, is_folder) or _matches(
            self._gitignores(path.parent), path, is_folder
        )

    def _exclude_matchers(self) -> list[tuple[Path, Matcher]]:
        if self._excludes is None:
            sources = [(self._top, self._extra), (self._settings.folder, self._settings.exclude)]
            try:
                self._excludes = [(at, _matcher(lines)) for at, lines in sources if at and lines]
            except ValueError as error:
                raise MigrateError(f"an exclude pattern is not valid: {error}") from None
        return self._excludes

    def _gitignores(self, folder: Path) -> list[tuple[Path, Matcher]]:
        """Those that apply in `folder`, nearest first."""
        if not self._settings.respect_gitignore:
            return []
        if folder not in self._inherited:
            above = self._gitignores(folder.parent) if self._top in folder.parents else []
            own = _read_gitignore(folder / ".gitignore")
            self._inherited[folder] = [(folder, _matcher(own)), *above] if own else above
        return self._inherited[folder]


def _read_gitignore(path: Path) -> list[str]:
    try:
        lines = path.read_text("utf-8-sig", "surrogateescape").splitlines()
    except OSError:
        return []
    return [line for line in lines if _is_pattern(line)]


def _is_pattern(line: str) -> bool:
    """Git passes over a line that it cannot read."""
    try:
        _matcher([line])
    except ValueError:
        return False
    return True


def _matcher(patterns: Sequence[str]) -> Matcher:
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec.from_lines(patterns)
    return lambda relative: spec.check_file(relative).include


def _matches(matchers: Sequence[tuple[Path, Matcher]], path: Path, is_folder: bool) -> bool:
    for folder, matcher in matchers:
        if path != folder and path.is_relative_to(folder):
            verdict = matcher(path.relative_to(folder).as_posix() + "/" * is_folder)
            if verdict is not None:
                return verdict
    return False
