"""What the analysis takes and gives, free of LibCST so that it is cheap to import."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from rnn_migrate.knowledge.releases import RayOrigin


class Sources(Protocol):
    """The project's files. Paths are absolute."""

    @property
    def root(self) -> Path: ...

    def python_files(self) -> Sequence[Path]:
        """Every Python file of the project, asked for or not."""

    def other_files(self) -> Sequence[Path]:
        """Requirements, setup.cfg, pyproject.toml, Pipfile, YAML and JSON files."""

    def is_file(self, path: Path) -> bool: ...

    def read(self, path: Path) -> str:
        """The decoded text, line endings untouched and no BOM. Raises SourceError."""


@dataclass(frozen=True)
class Span:
    path: Path
    first_line: int
    last_line: int


@dataclass(frozen=True)
class LegacyModel:
    path: Path
    name: str
    line: int
    kind: Literal["modelv1", "early_modelv2", "keras_modelv2", "torch_modelv2"]
    import_root: Path  # the sys.path entry under which `module` imports
    module: str
    factory: str | None  # the function whose body defines the class, if any
    abstract: bool  # only a base for others: it cannot be built on its own
    recurrent: bool  # carries RLlib state of its own
    overrides_value_function: bool
    origin: RayOrigin
    tensorflow_major: int  # behind a plain `import tensorflow`; it decides Keras's defaults
    registered_as: tuple[str, ...]
    project_config: Mapping[str, Any]  # old model config values that the project spells out
    reached: tuple[Span, ...]  # every function that the hooks can run
    # The strings, variables and attributes in that code. Comments and docstrings do not count.
    words: frozenset[str] = frozenset()
    # The switches of the old model config that always had one value, which a port may insist on.
    settled: Mapping[str, bool] = field(default_factory=dict)
    lstm_suffix: str = "_lstm"  # after a registered name, for the class under `use_lstm`
    has_one_policy: bool = False  # so that its port need not share layers with another


@dataclass(frozen=True)
class NewModule:
    """The RLModule that takes a model's place."""

    path: Path
    name: str
    reads_previous_step: bool
    source: str | None = None  # of an export's file
    built_for: Mapping[str, Any] | None = None  # the one model config that an export has
    notes: Sequence[str] = ()  # on what an export does otherwise
    has_views: bool = False  # of other steps than the last action and reward
    reads_parts: bool = False  # Its observations seem to be a Dict or a Tuple.
    has_custom_loss: bool = False


@dataclass(frozen=True)
class Outcome:
    model: LegacyModel
    status: Literal["migrated", "declined"]
    lstm_class: str | None = None  # the generated equal of the class under old `use_lstm`
    module: NewModule | None = None
