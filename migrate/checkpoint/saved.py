"""What an old checkpoint holds, whichever way it was written."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.knowledge.checkpoint_formats import Layout
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.runtime.filter_files import FilterStatistics
from rnn_migrate.runtime.progress_files import Adam
from rnn_migrate.scenario.record import Framework
from rnn_migrate.scenario.spaces import Space

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Spaces:
    observation: Space | None = None  # before preprocessing
    action: Space | None = None
    problem: str = ""  # why one that was saved cannot be used


@dataclass(frozen=True)
class SavedPolicy:
    id: str
    # By name, or one flat vector. Eager mode saved a list, whose names here are "0", "1", ...
    weights: Arrays | np.ndarray
    optimizer: Arrays = field(default_factory=dict)  # all of its state, as it was named
    filter: FilterStatistics | None = None
    framework: Framework = "tf"
    algorithm: str | None = None  # where the file shows it
    config: Mapping[str, Any] = field(default_factory=dict)  # the whole one, from Ray 2.0 on
    spaces: Spaces = Spaces()
    adam: Adam | None = None  # by the name of each weight, which eager mode did keep here
    kl_coeff: float | None = None
    timestep: int | None = None  # where its schedules stood
    own_class: str | None = None  # its policy's, where that is known and is not RLlib's


@dataclass(frozen=True)
class Counters:
    env_steps: int | None = None
    agent_steps: int | None = None
    iteration: int | None = None


@dataclass(frozen=True)
class SavedCheckpoint:
    path: Path
    layout: Layout
    policies: dict[str, SavedPolicy]  # in the order in which RLlib built them
    weightless: tuple[str, ...]  # policies that saved nothing, such as scripted opponents
    params: Mapping[str, Any] | None  # the trial's params.json or params.pkl
    params_file: Path | None
    releases: tuple[RayVersion, ...] = ()  # those that the files leave possible
    counters: Counters = Counters()
    trial_spaces: Mapping[str, Spaces] = field(default_factory=dict)  # from params.pkl
    ignored: tuple[str, ...] = ()  # the parts of it that are not read
