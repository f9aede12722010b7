"""A scenario: what source code cannot say about how a model ran."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from rnn_migrate.knowledge.releases import RayVersion, keras_loses_masks
from rnn_migrate.scenario.spaces import Space

Framework = Literal["tf", "tf2", "torch"]


@dataclass(frozen=True)
class Scenario:
    model: str = ""  # a class name, or "path/to/file.py:Class"; empty for RLlib's own network
    ray: RayVersion | None = None
    algorithm: str = "PPO"
    observation: Space | None = None
    action: Space | None = None
    config: Mapping[str, Any] = field(default_factory=dict)  # the old model config
    arguments: Mapping[str, Any] = field(default_factory=dict)  # for a factory's parameters
    new_model: str | None = None  # the class name of a port that was renamed by hand
    weights: Mapping[str, str] = field(default_factory=dict)  # legacy layer or variable -> new
    rollouts: tuple[Path, ...] = ()
    checkpoint: Path | None = None
    branches: bool = True  # whether a proof also flips each switch of the config
    policy: str | None = None  # which of a checkpoint's policies this describes
    tensorflow: tuple[int, int] | None = None  # the version behind a plain `import tensorflow`
    framework: Framework | None = None  # what the old trial ran on, if stated; else "tf"

    @property
    def loses_masks(self) -> bool:
        return bool(self.tensorflow and keras_loses_masks((*self.tensorflow, 0, 0)[:3]))

    def matches(self, path: Path, name: str) -> bool:
        file, _, wanted = self.model.rpartition(":")
        parts = Path(file).parts
        return wanted == name and (not parts or path.parts[-len(parts) :] == parts)
