"""A filter's statistics, and their file in a converted folder."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnn_migrate.errors import MigrateError

FORMAT = 1


@dataclass(frozen=True)
class FilterStatistics:
    """The running sums of a `MeanStdFilter`."""

    count: int
    mean: np.ndarray
    squares: np.ndarray  # the sum of squared differences from the mean
    keeps_type: bool = False  # it cast its result to the type of each array that it was given
    clip: float = 0.0  # the limit of its result, if it had one


def save_filter(statistics: FilterStatistics, path: Path) -> None:
    np.savez(path, format=FORMAT, **vars(statistics))


def load_filter(path: Path) -> FilterStatistics:
    with np.load(path) as saved:
        if saved["format"] != FORMAT:
            raise MigrateError(f"{path} has format {saved['format']}; this release reads {FORMAT}.")
        sums = int(saved["count"]), saved["mean"], saved["squares"]
        return FilterStatistics(*sums, bool(saved.get("keeps_type")), float(saved.get("clip", 0)))
