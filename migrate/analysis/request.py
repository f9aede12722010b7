"""What a run is asked to do. The hook imports it at every start, so it imports little."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.targets import NEWEST_TARGET

if TYPE_CHECKING:
    from rnn_migrate.analysis.inventory import NewModule
    from rnn_migrate.scenario.record import Scenario


@dataclass(frozen=True)
class Request:
    files: Sequence[Path]  # the Python files that the user named, folders expanded
    scenarios: Sequence[Scenario] = ()
    from_ray: RayVersion | None = None
    port_value_function: bool = False
    use_lstm: bool = False  # every feed-forward class of the run ran under `use_lstm`
    # Classes to leave untouched, with the reason: those that `--verify` could not prove.
    withheld: Mapping[tuple[Path, str], str] | None = None
    other_files: Sequence[Path] = ()  # the named configs and set-up files, folders expanded
    models_only: bool = False
    to_ray: RayVersion = NEWEST_TARGET
    to_rlmodule: bool = False
    all_options: bool = False  # keep the branches of options that the project never sets
    exported: Mapping[tuple[Path, str], NewModule] = field(default_factory=dict)
