"""Which files can hand values to each other: those that imports link, in either direction."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.project_view import ProjectView


class Circles:
    def __init__(self, view: ProjectView, paths: Sequence[Path]) -> None:
        self.view, self.paths = view, paths
        self._around_loaders = functools.cache(self._loading)

    def imported_by(self, path: Path) -> list[Path]:
        return self.view.workspace.may_import(path, self.view.text(path))

    @functools.cached_property
    def _circles(self) -> dict[Path, list[Path]]:
        groups = connected(self.paths, lambda path: [path, *self.imported_by(path)])
        return {path: group for group in groups for path in group}

    def around(self, path: Path) -> Sequence[Path]:
        """For a data file, those around any file that may load it."""
        if path in self._circles or path.suffix in (".py", ".ipynb"):
            return self._circles.get(path, [path])
        return self._around_loaders("json" if path.suffix == ".json" else "yaml")

    def _loading(self, library: str) -> Sequence[Path]:
        loaders = (other for other in self.paths if library in self.view.text(other))
        return list(dict.fromkeys(near for other in loaders for near in self._circles[other]))
