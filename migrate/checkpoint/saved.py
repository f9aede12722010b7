"""What an old checkpoint holds, whichever way it was written."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.runtime.filter_files import FilterStatistics


@dataclass(frozen=True)
class SavedPolicy:
    id: str
    weights: Mapping[str, np.ndarray] | np.ndarray  # by name, or one flat vector
    optimizer: Mapping[str, np.ndarray] = field(default_factory=dict)
    filter: FilterStatistics | None = None


@dataclass(frozen=True)
class Layout:
    description: str
    first: RayVersion  # the releases that wrote it
    last: RayVersion

    def releases(self) -> list[RayVersion]:
        patches = {6: range(7), 7: range(8), 8: range(8)}
        known = [(0, minor, patch) for minor in patches for patch in patches[minor]]
        return [release for release in known if self.first <= release <= self.last]


EVALUATOR = Layout('one flat vector under "evaluator"', (0, 6, 0), (0, 7, 1))
FLAT = Layout('one flat vector under "worker"', (0, 7, 2), (0, 7, 6))
NAMED = Layout("named weights", (0, 7, 7), (0, 8, 7))
SAVER = Layout("a tf.train.Saver checkpoint", (0, 6, 0), (0, 8, 7))


@dataclass(frozen=True)
class SavedCheckpoint:
    path: Path
    layout: Layout
    policies: dict[str, SavedPolicy]  # in the order in which RLlib built them
    weightless: tuple[str, ...]  # policies that saved nothing, such as scripted opponents
    params: Mapping[str, Any] | None  # the trial's params.json
    params_file: Path | None
