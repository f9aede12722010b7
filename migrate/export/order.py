"""What to export, as plain data that can travel to the process that holds the model."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class ExportOrder:
    target: Literal["torch", "rlmodule"]
    folder: str
    module: str  # the file's name, without .py
    name: str  # the class's
    policy: str  # names the saved weights
    scenario: list[str] = field(default_factory=list)  # lines for the header
    settings: dict[str, Any] = field(default_factory=dict)  # for `config.environment`
    has_filter: bool = False

    @property
    def source(self) -> Path:
        return Path(self.folder, f"{self.module}.py")

    @property
    def weights(self) -> Path:
        """A state dict's file, or an RLModule's folder."""
        return Path(self.folder, f"{self.policy}.pt" if self.target == "torch" else self.policy)
