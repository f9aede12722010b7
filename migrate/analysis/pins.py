"""The versions that a project's set-up files pin."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from rnn_migrate.analysis.workspace import Workspace
from rnn_migrate.knowledge.releases import RayVersion

_REQUIREMENTS = re.compile(r"requirements.*|setup\.(py|cfg)|pyproject\.toml|Pipfile|environment.*")
_PIN = r"""(?<![\w-]){}(?:\[[^\]]*\])?["']?\s*(?:=\s*["'])?(?:==|~=|=)\s*(\d+)\.(\d+)(?:\.(\d+))?"""
_BOUND = r"""(?<![\w-])ray(?:\[[^\]]*\])? *((?:,? *[<>=~]=? *\d+\.[\d.]*\d)+)"""


def is_setup_file(path: Path, text: str) -> bool:
    is_conda = path.suffix in (".yml", ".yaml") and re.search(r"(?m)^dependencies:", text)
    return bool(
        is_conda or _REQUIREMENTS.fullmatch(path.name) or path.parent.name == "requirements"
    )


class Pins:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def of(self, package: str, file: Path) -> Iterator[tuple[RayVersion, Path]]:
        """Those that apply to `file`, the nearest first. `package` is a pattern."""
        for path in self._files:
            folder = path.parent.parent if path.parent.name == "requirements" else path.parent
            if file.is_relative_to(folder):
                text = re.sub(r"#.*", "", self.workspace.text(path))
                for match in re.finditer(_PIN.format(package), text):
                    yield (int(match[1]), int(match[2]), int(match[3] or 0)), path

    def of_ray_anywhere(self, *operators: str) -> Iterator[RayVersion]:
        """Also in other folders, comments, notebooks and CI, where they are only hints."""
        notebooks = (p for p in self.workspace.mentioning("pip install") if p.suffix == ".ipynb")
        for path in {*self.workspace.sources.other_files(), *self._files, *notebooks}:
            bounds = " ".join(re.findall(_BOUND, self.workspace.text(path)))
            for operator, *parts in re.findall(r"([<>=~]=?) *(\d+)\.(\d+)\.?(\d*)", bounds):
                if operator in operators:
                    yield int(parts[0]), int(parts[1]), int(parts[2] or 0)

    @functools.cached_property
    def _files(self) -> list[Path]:
        files = [*self.workspace.sources.other_files(), *self.workspace.sources.python_files()]
        found = (path for path in files if is_setup_file(path, self.workspace.text(path)))
        return sorted(found, key=lambda path: -len(path.parts))
