"""Weights that several policies shared, which change the order of their flat vectors.

RLlib built its policies in the order of their ids. A variable that an earlier one had created is
older than all of a later one's own, so it leads that policy's vector wherever the model uses it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rnn_migrate.checkpoint.saved import SavedPolicy
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.weights.variables import Variable

Earlier = Sequence[tuple[str, np.ndarray]]  # the earlier policies' variables, oldest first
_TELLING_RUN = 4  # so many trained numbers in a row do not recur by chance


def leading(vector: np.ndarray, variables: Sequence[Variable], earlier: Earlier) -> list[Variable]:
    """The variables at the start of `vector` that hold what they held in an earlier policy."""
    left = {(variable.name, variable.shape): variable for variable in variables}
    found, start, in_a_run = [], 0, False
    for name, array in earlier:
        # Zeros or ones alone are no evidence, unless the scope shows that they are shared.
        telling = in_a_run or not name.startswith(f"{DEFAULT_POLICY}/") or np.ptp(array) > 0
        in_a_run = (
            telling
            and (name, array.shape) in left
            and np.array_equal(vector[start : start + array.size], array.ravel())
        )
        if in_a_run:
            found.append(left.pop((name, array.shape)))
            start += array.size
    return found


def first_partner(policy: SavedPolicy, earlier: Sequence[SavedPolicy]) -> str | None:
    """The id of an earlier policy whose flat vector holds the start of this one's."""
    for other in earlier:
        if _starts_within(policy.weights, other.weights):
            return other.id
    return None


def _starts_within(vector: object, other: object) -> bool:
    if not (isinstance(vector, np.ndarray) and isinstance(other, np.ndarray) and vector.size):
        return False
    first = np.argmax((vector != 0) & (vector != 1))  # the first number that was trained
    run = vector[first : first + _TELLING_RUN]
    places = np.flatnonzero(other == run[0])
    return any(np.array_equal(other[place : place + run.size], run) for place in places)
