"""Which Ray and TensorFlow a class was written for."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

import libcst as cst

from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.names import External, Names
from rnn_migrate.analysis.pins import Pins
from rnn_migrate.analysis.workspace import imported_names
from rnn_migrate.knowledge.releases import (
    TELLING_IMPORTS,
    UNKNOWN_ORIGIN,
    RayOrigin,
    RayVersion,
    Releases,
    came_with_tensorflow_2,
    is_tensorflow_of_legacy_models,
    runs_legacy_models,
    wraps_modelv1,
)
from rnn_migrate.scenario.record import Scenario

_ONLY_IN_TENSORFLOW_1 = re.compile(
    r"tensorflow\.(contrib|layers|placeholder|variable_scope|get_variable|Session|log|to_float"
    r"|random_normal|random_uniform|AUTO_REUSE|nn\.(rnn_cell|dynamic_rnn|static_rnn))\b"
)


class Origins:
    def __init__(self, names: Names, from_ray: RayVersion | None) -> None:
        self.names, self.workspace, self.from_ray = names, names.workspace, from_ray
        self.pins = Pins(names.workspace)
        self._is_of_tensorflow_1 = functools.cache(self._spells_tensorflow_1)
        self._telling = functools.cache(self._telling_imports)

    def ray(self, files: Sequence[Path], scenarios: Iterable[Scenario]) -> RayOrigin:
        if self.from_ray:
            return RayOrigin(self.from_ray, "--from-ray")
        for scenario in scenarios:
            if scenario.ray:
                return RayOrigin(scenario.ray, "the scenario")
        # A pin past the last Ray with these models is the upgrade's target, not the origin.
        if pin := self._pin("ray", files[0], runs_legacy_models, wraps_modelv1):
            return RayOrigin(pin[0], f"the pin in {pin[1].name}")
        return self._from_imports(files)

    def tensorflow_major(
        self,
        modules: Sequence[Module],
        scenarios: Iterable[Scenario],
        ray: RayOrigin,
        triple_import: bool,
    ) -> int:
        """The version behind a plain `import tensorflow`, which decides what its names mean."""
        for scenario in scenarios:
            if scenario.tensorflow:
                return scenario.tensorflow[0]
        # The code comes before the pins, which bots raise without running anything.
        if any(map(self._is_of_tensorflow_1, modules)):
            return 1
        # Where files disagree, one that pins a Ray of another era describes other code.
        file = modules[0].path
        rays = self.pins.of("ray", file) if ray.version else ()
        stale = {path for version, path in rays if wraps_modelv1(version) != ray.wraps_models}
        for ignored in ((), stale):
            counts = is_tensorflow_of_legacy_models
            if pin := self._pin("tensorflow(?:-[cg]pu)?", file, counts, lambda v: v[0], ignored):
                return pin[0][0]
        if ray.is_stated:
            return 2 if came_with_tensorflow_2(ray.version) else 1
        return 2 if triple_import else 1

    def _spells_tensorflow_1(self, module: Module) -> bool:
        return any(map(_ONLY_IN_TENSORFLOW_1.match, self._spellings(module)))

    def _spellings(self, module: Module) -> Iterator[str]:
        """The library names that a file reaches through its plain imports of TensorFlow."""
        for bindings in list(module.bindings[module.tree].values()):
            meaning = self.names.of_binding(module, bindings[0])
            if isinstance(meaning, External) and meaning.spelled.startswith("tensorflow"):
                yield meaning.spelled
                for use in module.uses(bindings[0]):
                    spelled, above = meaning.spelled, module.parent[use]
                    while isinstance(above, cst.Attribute):
                        spelled, above = f"{spelled}.{above.attr.value}", module.parent[above]
                    yield spelled

    def _telling_imports(self, file: Path) -> dict[RayVersion, str]:
        return {
            version: prefix
            for name in imported_names(self.workspace.outline(file).tree)
            for prefix, version in TELLING_IMPORTS.items()
            if f"{name}.".startswith(f"{prefix}.")
        }

    def _from_imports(self, files: Sequence[Path]) -> RayOrigin:
        found = {version: name for file in files for version, name in self._telling(file).items()}
        if len(found) != 1:
            return UNKNOWN_ORIGIN
        version, prefix = found.popitem()
        return RayOrigin(version, f"the import of {prefix}")

    def _pin(
        self,
        package: str,
        file: Path,
        counts: Releases,
        era: Callable[[RayVersion], int],
        ignored: Collection[Path] = (),
    ) -> tuple[RayVersion, Path] | None:
        """The nearest pin, unless another that is as near names another era."""
        pins = [
            pin for pin in self.pins.of(package, file) if counts(pin[0]) and pin[1] not in ignored
        ]
        nearest = [pin for pin in pins if len(pin[1].parts) == len(pins[0][1].parts)]
        return nearest[0] if len({era(version) for version, _ in nearest}) == 1 else None
