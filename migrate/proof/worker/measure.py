"""How far apart two arrays are."""

from typing import Any, List

import numpy as np

TOLERANCE = 1e-5
GRADIENT_TOLERANCE = 1e-4  # Gradients are long float32 sums, added up in another order.
LARGE_TOLERANCE = 1e-3  # Large terms cancel with a large error, and a lost clip is far past this.
NOISE_MARGIN, LARGE_NOISE_MARGIN = 10, 100  # rounding steps that two libraries may be apart


def errors(old: Any, new: Any, shared_scale: bool = False) -> Any:
    """|new - old| / (1 + |old|) for each entry; infinite where only one side is finite.

    With `shared_scale`, the largest |old| stands for each: for sums whose terms cancel.
    """
    old, new = np.asarray(old, np.float64), np.asarray(new, np.float64)
    finite = np.isfinite(old) & np.isfinite(new)
    alike = (old == new) | (np.isnan(old) & np.isnan(new))
    old, new = np.where(finite, old, 0), np.where(finite, new, 0)
    scale = np.abs(old).max() if shared_scale and old.size else np.abs(old)
    return np.where(finite | alike, np.abs(new - old) / (1 + scale), np.inf)


def is_gradient(output: str) -> bool:
    return "gradient:" in output


def largest_error(output: str, old: Any, new: Any) -> float:
    if np.shape(old) != np.shape(new):
        return float("inf")
    return float(errors(old, new, is_gradient(output)).max()) if np.size(old) else 0.0


def fingerprint(array: Any) -> List[float]:
    """Size and moments, which survive any reshaping or transposing."""
    values = np.asarray(array, np.float64).ravel()
    finite = values[np.isfinite(values)]
    if not finite.size:
        return [values.size, 0.0, 0.0, 0.0]
    spread = np.sqrt(np.square(finite).mean())
    return [values.size, float(finite.mean()), float(np.abs(finite).mean()), float(spread)]
