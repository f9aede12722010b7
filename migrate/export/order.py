"""What to export, as plain data that can travel to the process that holds the model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class ExportOrder:
    target: Literal["torch", "rlmodule"]
    folder: str
    module: str  # the file's name, without .py
    name: str  # the class's
    policy: str  # names the saved weights
    scenario: list[str] = field(default_factory=list)  # lines for the header
    actions: dict[str, bool] = field(default_factory=dict)  # clip_actions and normalize_actions
    filter_file: str | None = None
