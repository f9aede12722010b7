"""How far training had come, and its files in a converted folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.runtime.arrays import save_arrays


@dataclass(frozen=True)
class Adam:
    """The moments are keyed and laid out as the weights beside them. A missing one is zero."""

    steps: int  # the updates that were taken
    first: Mapping[str, np.ndarray]
    second: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Progress:
    timesteps: int | None = None
    kl_coeff: float | None = None
    adam: Adam | None = None
    iterations: int | None = None


def save_progress(
    progress: Progress,
    folder: Path,
    policy_id: str,
    moments: Callable[[str], Iterable[tuple[str, np.ndarray]]] | None = None,
) -> dict[str, Any]:
    """Returns what belongs under "progress" in the policy's entry of config.json.

    `moments` gives the "first" or the "second" ones array by array, where memory is to be spared.
    """
    entry = {key: value for key, value in vars(progress).items() if value is not None}
    if adam := entry.pop("adam", None):
        entry |= {"adam": f"{policy_id}.adam.npz", "adam_steps": adam.steps}
        each = moments or (lambda which: getattr(adam, which).items())
        arrays = ((f"{which}/{key}", x) for which in ("first", "second") for key, x in each(which))
        save_arrays(folder / entry["adam"], arrays)
    return entry


def load_progress(folder: Path, entry: Mapping[str, Any]) -> Progress:
    adam = None
    if "adam" in entry:
        moments: dict[str, dict[str, np.ndarray]] = {"first": {}, "second": {}}
        with np.load(folder / entry["adam"]) as saved:
            for name, array in saved.items():
                which, _, key = name.partition("/")
                moments[which][key] = array
        adam = Adam(entry["adam_steps"], **moments)
    return Progress(entry.get("timesteps"), entry.get("kl_coeff"), adam, entry.get("iterations"))
