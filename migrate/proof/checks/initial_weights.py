"""Training starts from the same weights, or from random ones that are drawn alike."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rnn_migrate.proof.comparison import Comparison
from rnn_migrate.proof.examination import Examination, checker
from rnn_migrate.proof.records.quantities import quantity_of
from rnn_migrate.proof.records.results import Check
from rnn_migrate.proof.worker import measure

# The spreads may differ by these factors before chance is even considered.
SPREAD_SLACK, SPLIT_KERNEL_SLACK = 1.1, 1.6
IMPROBABLE = 21  # as a negative log: about one in a billion


@checker
def same_initializers(exam: Examination) -> Iterator[Check]:
    split = {piece.index for link in exam.links for piece in link.pieces if piece.rows}
    return of_fresh_weights(exam.comparison, split)


def of_fresh_weights(comparison: Comparison, split: set[int]) -> Iterator[Check]:
    """`split` holds the variables that the port keeps in two parts, each with its own fan-in."""
    first_alike: dict[tuple[str, bytes], str] = {}
    fresh = comparison.old.get("fresh", {})
    for key, old in fresh.items():
        (name, variable), new = comparison.named(key), comparison.new["fresh"][key]
        slack = SPLIT_KERNEL_SLACK if variable and variable.index in split else SPREAD_SLACK
        problem = _initializers_differ(old, new, slack)
        twin = first_alike.setdefault((new.dtype.str, new.tobytes()), key)
        if not problem and measure.largest_error("", old, fresh[twin]) > 2 * measure.TOLERANCE:
            other = comparison.named(twin)[1]
            assert other
            problem = f"it starts as a copy of {other.name}: a Keras initializer repeats its draw"
        yield comparison.finding("fresh weights", name, quantity_of(key), problem, variable)


def _initializers_differ(old: Any, new: Any, slack: float) -> str:
    """Constants must be equal. Random values may differ only as far as chance explains."""
    old, new, count = old.astype(np.float64), new.astype(np.float64), old.size
    if count == 0 or measure.errors(old, new).max() <= measure.TOLERANCE:
        return ""
    summary = (
        f"mean {new.mean():.2g} and spread {new.std():.2g}, "
        f"where the original starts with {old.mean():.2g} and {old.std():.2g}"
    )
    is_constant = [
        np.allclose(x, x.round(3), 0, 1e-7) and len(np.unique(x)) <= 2 for x in (old, new)
    ]
    sizes = [math.sqrt(np.square(values).mean()) for values in (old, new)]
    if any(is_constant) or not all(0 < size < math.inf for size in sizes):
        return summary
    # For normal values, the density of this log ratio falls as cosh(ratio) ** -count.
    ratio = max(0.0, abs(math.log(sizes[1] / sizes[0])) - math.log(slack))
    shift = (old.mean() - new.mean()) ** 2 / (old.var() + new.var() + 1e-30)
    surprise = max(count * math.log(math.cosh(ratio)), (count - 1) * math.log1p(shift))
    return summary if surprise > IMPROBABLE else ""
