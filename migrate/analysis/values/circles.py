"""Which files can hand values to each other: those that imports link, in either direction."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.project_view import ProjectView
from rnn_migrate.analysis.workspace import join_names

_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]*(\([^)]*\)|(?:\\\r?\n|[^\n#;])*)", re.M
)


@functools.lru_cache(maxsize=4096)
def _imported_names(text: str) -> tuple[str, ...]:
    """From the text, since most files are never parsed. It errs towards too many."""
    found: list[str] = []
    for source, listed in _IMPORT.findall(text):
        names = re.findall(r"[\w.]+", listed)
        found += [source, *(join_names(source, name) for name in names)] if source else names
    return tuple(name for name in found if not name.startswith(("ray.", "__future__")))


class Circles:
    def __init__(self, view: ProjectView, paths: Sequence[Path]) -> None:
        self.view, self.paths = view, paths

    def imported_by(self, path: Path) -> list[Path]:
        found = (self.view.workspace.locate(n, path) for n in _imported_names(self.view.text(path)))
        return [other for other in found if other]

    @functools.cached_property
    def _circles(self) -> dict[Path, list[Path]]:
        groups = connected(self.paths, lambda path: [path, *self.imported_by(path)])
        return {path: group for group in groups for path in group}

    def around(self, path: Path) -> Sequence[Path]:
        """For a data file, those around any file that may load it."""
        if path in self._circles or path.suffix in (".py", ".ipynb"):
            return self._circles.get(path, [path])
        library = "json" if path.suffix == ".json" else "yaml"
        loaders = (other for other in self.paths if library in self.view.text(other))
        return list(dict.fromkeys(near for other in loaders for near in self._circles[other]))
