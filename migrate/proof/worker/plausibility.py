"""Tells a guessed setup that fits the original from one that merely raises no error."""

from typing import Any, Iterator

import numpy as np

from rnn_migrate.proof.worker.records import Trial
from rnn_migrate.proof.worker.runner import Runner


def checks(runner: Runner, examiner: Any) -> Iterator[None]:
    """Yields after each check that passes. The messages state the sizes that would fit."""
    runner.check_slices()
    yield
    # Five rows come first, as hardly any wrong size divides them.
    for trial in (Trial("batch 1"), Trial("ragged")):
        logits = examiner.run(trial)["logits"]
        wanted = (len(examiner.inputs(trial)["obs"]), runner.width)
        if logits.shape != wanted:
            raise ValueError("the logits have shape {}, not {}".format(logits.shape, wanted))
        if np.isnan(logits).any():
            raise ValueError("the logits are not numbers")
        yield
