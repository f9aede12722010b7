"""The outcome of a rewrite, before anything is written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rnn_migrate.analysis.inventory import LegacyModel
from rnn_migrate.diagnostics import Diagnostic


@dataclass(frozen=True)
class Outcome:
    model: LegacyModel
    status: Literal["migrated", "declined"]
    lstm_class: str | None = None  # the generated equal of the class under old `use_lstm`


@dataclass(frozen=True)
class Plan:
    # New text by path, possibly of a new file. Each mapping is written whole or not at all.
    changes: Sequence[Mapping[Path, str]]
    outcomes: Sequence[Outcome]
    diagnostics: Sequence[Diagnostic]
