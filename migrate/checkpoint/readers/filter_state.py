"""A policy's observation filter: a pickled object, or from Ray 2.1 the state of a connector."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from rnn_migrate.checkpoint.readers.values import array_of, items_of, name_of, table
from rnn_migrate.errors import MigrateError
from rnn_migrate.runtime.filter_files import FilterStatistics
from rnn_migrate.unpickle import Pickled

_FILTERS = ("MeanStdFilter", "ConcurrentMeanStdFilter")
_FILTER_CONNECTORS = tuple(
    f"{prefix}MeanStdObservationFilterAgentConnector" for prefix in ("", "Concurrent")
)
# RLlib adds these by itself, as the config says, and they hold nothing that was learned.
_STATELESS_CONNECTORS = (
    *("ObsPreprocessorConnector", "StateBufferConnector", "ViewRequirementAgentConnector"),
    *("ClipRewardAgentConnector", "ConvertToNumpyConnector", "NormalizeActionsConnector"),
    *("ClipActionsConnector", "ImmutableActionsConnector"),
)
# The count, the mean and the sum of squares, as each era named them.
_SUMS = (
    ("_n", "_M", "_S"),
    ("num_pushes", "mean_array", "std_array"),
    ("num_pushes", "mean_array", "sum_sq_diff_array"),
)


def filter_fields(saved: Any, state: Any) -> dict[str, Any] | None:
    """The filter's attributes, from the worker's table of filters or the policy's connectors."""
    found = None
    for pipeline in table(state, "connector_configs").values():
        for name, fields in _connectors(pipeline):
            if name in _FILTER_CONNECTORS:
                found = table(fields)
            elif name not in _STATELESS_CONNECTORS:
                raise MigrateError(f"it has a connector of its own, {name!r}")
    if found is not None or saved is None or getattr(saved, "kind", None) == "NoFilter":
        return found
    if not isinstance(saved, Pickled) or saved.kind not in _FILTERS:
        raise MigrateError(f"it has an observation filter of its own, {name_of(saved)!r}")
    return table(saved.state)


def _connectors(pipeline: Any) -> Iterator[tuple[str, Any]]:
    for step in items_of(items_of(pipeline)[-1] if items_of(pipeline) else ()):
        name, fields = [*items_of(step), None, None][:2]
        yield name_of(name), fields


def read_filter(fields: dict[str, Any]) -> FilterStatistics:
    what = "its observation filter"
    try:
        settings = fields["demean"], fields["destd"]
        running = fields.get("rs") or fields["running_stats"]
        if isinstance(running, list) and len(running) == 1:  # a connector's
            (sums,) = running
        elif isinstance(running, Pickled):
            sums = running.state
        else:
            raise MigrateError(f"{what} scales each part of an observation that is not flattened")
        keys = next(keys for keys in _SUMS if keys[-1] in sums)
        count, mean, squares = (array_of(sums[key], what) for key in keys)
        statistics = FilterStatistics(int(count), mean, squares, clip=float(fields["clip"] or 0))
    except (LookupError, StopIteration, TypeError, ValueError, OverflowError) as error:
        raise MigrateError(f"{what} is damaged") from error
    if settings != (True, True):
        raise MigrateError(f"{what} has its own demean or destd, unlike today's")
    is_whole = mean.shape == squares.shape and np.isfinite([mean, squares]).all()
    if not is_whole or statistics.count < 0 or (squares < 0).any():
        raise MigrateError(f"{what} is damaged or holds NaN")
    return statistics
