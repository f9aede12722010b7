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


def save_filter(statistics: FilterStatistics, path: Path) -> None:
    np.savez(
        path,
        format=FORMAT,
        count=statistics.count,
        mean=statistics.mean,
        squares=statistics.squares,
    )


def load_filter(path: Path) -> FilterStatistics:
    with np.load(path) as saved:
        if saved["format"] != FORMAT:
            raise MigrateError(f"{path} has format {saved['format']}; this release reads {FORMAT}.")
        return FilterStatistics(int(saved["count"]), saved["mean"], saved["squares"])
