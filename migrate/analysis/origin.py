"""Which Ray and TensorFlow a class was written for."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rnn_migrate.analysis.workspace import Workspace, imported_names
from rnn_migrate.scenario.era import UNKNOWN_ORIGIN, RayOrigin, RayVersion
from rnn_migrate.scenario.record import Scenario

_EARLY: RayVersion = (0, 6, 6)
_WRAPPING: RayVersion = (0, 7, 7)
_TELLING_IMPORTS = {
    "ray.rllib.models.misc": _EARLY,
    "ray.rllib.models.lstm": _EARLY,
    "ray.rllib.models.fcnet": _EARLY,
    "ray.rllib.models.visionnet": _EARLY,
    "ray.rllib.models.tf": _WRAPPING,
    "ray.rllib.policy.rnn_sequencing": _WRAPPING,
}
_REQUIREMENTS = re.compile(r"requirements.*|setup\.(py|cfg)|pyproject\.toml|Pipfile|environment.*")
_PIN = r"""(?<![\w-]){}(?:\[[^\]]*\])?["']?\s*(?:=\s*["'])?(?:==|~=|=)\s*(\d+)\.(\d+)(?:\.(\d+))?"""


class Origins:
    def __init__(self, workspace: Workspace, from_ray: RayVersion | None) -> None:
        self.workspace, self.from_ray = workspace, from_ray

    def ray(self, files: Sequence[Path], scenarios: Iterable[Scenario]) -> RayOrigin:
        if self.from_ray:
            return RayOrigin(self.from_ray, "--from-ray")
        for scenario in scenarios:
            if scenario.ray:
                return RayOrigin(scenario.ray, "the scenario")
        # A pin past the last Ray with these models is the upgrade's target, not the origin.
        if pin := self._pin("ray", files[0], below=(1, 3, 0)):
            return RayOrigin(pin[0], f"the pin in {pin[1].name}")
        return self._from_imports(files)

    def tensorflow_major(self, file: Path, ray: RayOrigin, triple_import: bool) -> int:
        """The version behind a plain `import tensorflow`, which decides Keras's defaults."""
        if pin := self._pin("tensorflow(?:-[cg]pu)?", file, below=(2, 5, 0)):
            return pin[0][0]
        if ray.version and ray.evidence.startswith(("--", "the scenario", "the pin")):
            return 2 if ray.version >= (0, 9, 0) else 1
        return 2 if triple_import else 1

    def _from_imports(self, files: Sequence[Path]) -> RayOrigin:
        found = {
            version: prefix
            for file in files
            for name in imported_names(self.workspace.outline(file))
            for prefix, version in _TELLING_IMPORTS.items()
            if f"{name}.".startswith(f"{prefix}.")
        }
        if len(found) != 1:
            return UNKNOWN_ORIGIN
        version, prefix = found.popitem()
        return RayOrigin(version, f"the import of {prefix}")

    def _pin(self, package: str, file: Path, below: RayVersion) -> tuple[RayVersion, Path] | None:
        for path in self._requirement_files:
            folder = path.parent.parent if path.parent.name == "requirements" else path.parent
            if file.is_relative_to(folder):
                text = re.sub(r"#.*", "", self.workspace.text(path))
                for match in re.finditer(_PIN.format(package), text):
                    version = (int(match[1]), int(match[2]), int(match[3] or 0))
                    if version < below:
                        return version, path
        return None

    @functools.cached_property
    def _requirement_files(self) -> list[Path]:
        """The deepest first, so that a sub-project's own pin wins."""
        files = [*self.workspace.sources.other_files(), *self.workspace.sources.python_files()]
        found = [
            path
            for path in files
            if _REQUIREMENTS.fullmatch(path.name) or path.parent.name == "requirements"
        ]
        return sorted(found, key=lambda path: -len(path.parts))
