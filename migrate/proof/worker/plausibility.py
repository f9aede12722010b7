"""Tells a guessed setup that fits the original from one that merely raises no error."""

from typing import Any, Iterator

import numpy as np

from rnn_migrate.proof.worker import graph
from rnn_migrate.proof.worker.records import Trial


def checks(policy: Any, examiner: Any) -> Iterator[None]:
    """Yields after each check that passes. The messages state the sizes that would fit."""
    _check_slices(policy)
    yield
    # Five rows come first, as hardly any wrong size divides them.
    for trial in (Trial("batch 1"), Trial("ragged")):
        logits = examiner.run(trial)["logits"]
        wanted = (len(examiner.inputs(trial)["obs"]), policy.width)
        if logits.shape != wanted:
            raise ValueError("the logits have shape {}, not {}".format(logits.shape, wanted))
        if np.isnan(logits).any():
            raise ValueError("the logits are not numbers")
        yield


def _check_slices(policy: Any) -> None:
    """A slice past the end is empty without an error, and its weights would go untested."""
    ops = graph.ancestors(policy.outputs.values())
    needed = [_needed_size(policy.tf, op) for op in ops if op.type == "StridedSlice"]
    if any(needed):
        raise ValueError("a slice needs a size of {}".format(max(needed)))


def _needed_size(tf: Any, op: Any) -> int:
    whole, part = op.inputs[0], op.outputs[0]
    if not whole.dtype.is_floating or not part.shape.ndims or 0 not in part.shape.as_list():
        return 0
    begin, end = (op.inputs[n].op for n in (1, 2))
    if begin.type != "Const" or end.type != "Const":
        return 0
    first, last = (np.abs(tf.make_ndarray(x.get_attr("value"))).max() for x in (begin, end))
    return int(last if last > first else first + 2)
