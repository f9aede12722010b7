"""The outcome of a rewrite, before anything is written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rnn_migrate.analysis.inventory import Outcome
from rnn_migrate.diagnostics import Diagnostic


@dataclass(frozen=True)
class Plan:
    # New text by path, possibly of a new file. Each mapping is written whole or not at all.
    changes: Sequence[Mapping[Path, str]]
    outcomes: Sequence[Outcome]
    diagnostics: Sequence[Diagnostic]
    covers_project: bool = False  # an RLlib project was looked at beyond its models
