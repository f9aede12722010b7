"""What to export, as plain data that can travel to the process that holds the model."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Literal


@dataclass(frozen=True)
class ExportOrder:
    target: Literal["tf", "torch", "rlmodule"]  # "tf" only for RLlib's own networks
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
        """A file of arrays or of a state dict, or an RLModule's folder."""
        suffix = {"tf": ".npz", "torch": ".pt", "rlmodule": ""}[self.target]
        return Path(self.folder, self.policy + suffix)

    def run(self, source: str) -> ModuleType:
        """Writes the source and runs it. Not by `import`, which may cache an earlier one."""
        self.source.write_text(source, "utf-8")
        module = sys.modules[self.module] = ModuleType(self.module)
        module.__file__ = str(self.source)
        exec(compile(source, self.source, "exec", dont_inherit=True), vars(module))
        return module
