"""Judges a written network, and says what the verdict rests on."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.checkpoint.saved import Arrays
from rnn_migrate.checkpoint.stock.plan import StockPlan
from rnn_migrate.knowledge.checkpoint_formats import format_range
from rnn_migrate.proof.records.results import Finding

TOLERANCE = 2e-5  # of the difference, over one plus the size of the old number
_ROUNDINGS = 10  # how many times its own rounding error an output may be off by, beyond that
# What a trainer's config says about its network, beside "model".
_NETWORK_KEYS = (
    *("hiddens", "dueling", "use_gae", "use_critic", "vtrace", "batch_mode"),
    *("_disable_preprocessor_api", "_disable_action_flattening"),
)


@dataclass(frozen=True)
class Expected:
    computed: Arrays  # in NumPy, from the weights as they were saved
    nudged: Arrays  # the same, after a change of the inputs that is as small as can be
    real: Arrays  # by the user's old Ray, if one was named
    real_release: str


def judge(plan: StockPlan, expected: Expected, got: Arrays, path: Path) -> tuple[Finding, float]:
    """Also returns the largest error."""
    rows, failures, largest = [["Output", "Against", "Largest error", "Tolerance"]], [], 0.0
    real = f"real Ray {expected.real_release}"
    for against, answers in (("NumPy", expected.computed), (real, expected.real)):
        for key in (key for key in expected.computed if key in answers):
            error = _error(got[key], answers[key])
            noise = _error(expected.nudged[key], expected.computed[key])
            tolerance, largest = TOLERANCE + _ROUNDINGS * noise, max(largest, error)
            rows.append([key, against, f"{error:.1e}", f"{tolerance:.1e}"])
            if not error <= tolerance < np.inf:
                failures.append(f"{key} differs from that of {against} by {error:.1e}")
    basis = f"It was compared with {real}, which built its own policy and loaded the weights."
    if not expected.real:
        basis = (
            f"It was compared with a NumPy model of the network of Ray "
            f"{format_range(plan.trial.releases)}, whose description is tested against recordings "
            "from real releases. No old Ray ran here: --legacy-python proves it on yours."
        )
    summary = failures[0] if failures else f"largest error {largest:.1e}"
    verdict: Any = "different" if failures else "equivalent"
    return Finding("", path, verdict, summary, [basis], rows), largest


def _error(new: np.ndarray, old: np.ndarray) -> float:
    if new.shape != old.shape:
        return np.inf
    return float(np.nan_to_num(np.abs(new - old) / (1 + np.abs(old)), nan=np.inf).max())


def real_ray_config(plan: StockPlan) -> dict[str, Any]:
    """What the trial and the scenario said, and none of our defaults: old Ray adds its own."""
    params = plan.trial.params
    config = {key: params[key] for key in _NETWORK_KEYS if key in params}
    return {**config, "model": plan.stated, "framework": plan.trial.framework}
