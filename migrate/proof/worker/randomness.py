"""Tells where a model's real random draws differ, which the pinned pattern cannot show."""

from typing import Any, Dict, Iterator, Mapping

import numpy as np

from rnn_migrate.proof.worker import measure
from rnn_migrate.proof.worker.records import Trial
from rnn_migrate.proof.worker.trials import Examiner

PASSES = 12  # Two like models disagree this many times in a row less than once in a million.
STILL, MOVED = 1e-5, 1e-3  # Between these, rounding and noise cannot be told apart.
MODES = {"inference": False, "training": True}


def of_original(examiner: Examiner, trial: Trial) -> Dict[str, bool]:
    """Whether the outputs are random in each way, where every pass gives the same answer."""
    found = {}
    for mode in MODES:
        passes = list(_spreads(examiner, trial, mode))
        for way in passes[0]:
            spreads = [one[way] for one in passes]
            if min(spreads) > MOVED or max(spreads) < STILL:
                found[way] = min(spreads) > MOVED
    return found


def of_port(examiner: Examiner, trial: Trial, expected: Mapping[str, bool]) -> Dict[str, bool]:
    """The same for a port, which need only agree in one pass."""
    found = {way: not is_random for way, is_random in expected.items()}
    for mode in MODES:
        for spreads in _spreads(examiner, trial, mode):
            ways = set(spreads) & set(expected)
            for way in ways:
                if spreads[way] > STILL if expected[way] else spreads[way] < MOVED:
                    found[way] = expected[way]
            if all(found[way] == expected[way] for way in ways):
                break
    return found


def _spreads(examiner: Examiner, trial: Trial, mode: str) -> Iterator[Dict[str, float]]:
    """For each pass over copies of one sequence: how far apart its outputs are."""
    inputs = examiner.inputs(trial._replace(case="ragged"))
    count = len(inputs["seq_lens"])
    copies = {
        key: np.concatenate([rows[: len(rows) // count]] * count) for key, rows in inputs.items()
    }

    def run() -> Any:
        examiner.load(trial)
        outputs = examiner.side.forward(copies, MODES[mode])
        names = [name for name in examiner.original.outputs if name in ("logits", "values")]
        return np.concatenate([np.reshape(outputs[name], (count, -1)) for name in names], 1)

    first = run()
    for _ in range(PASSES):
        now = run()
        yield {
            "random between calls: " + mode: float(measure.errors(first, now).max()),
            "random between sequences: " + mode: float(measure.errors(now[:-1], now[1:]).max()),
        }
