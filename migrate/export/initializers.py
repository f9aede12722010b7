"""Statements that draw a weight from the distribution that its Keras initializer had."""

from __future__ import annotations

import inspect
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from rnn_migrate.export.values import literal, number

# The standard deviation of a unit normal that is cut off at two deviations.
TRUNCATED_SPREAD = 0.87962566103423978
LONGEST_LITERAL = 64


def initialise(
    target: str, initializer: Any, shape: Sequence[int], axes: Sequence[int]
) -> list[str] | None:
    """None if the initializer is unknown. `target` has TensorFlow's `shape` in order `axes`."""
    initializer = tf.keras.initializers.get(initializer)
    kinds = {kind.__name__ for kind in type(initializer).__mro__}
    if "VarianceScaling" in kinds:
        return [_variance_scaling(target, initializer, shape, axes)]
    if "TruncatedNormal" in kinds:
        return [_truncated_normal(target, initializer.mean, initializer.stddev)]
    if "RandomNormal" in kinds:
        return [f"nn.init.normal_({target}, {initializer.mean:.6g}, {initializer.stddev:.6g})"]
    if "RandomUniform" in kinds:
        high = 1 if initializer.maxval is None else initializer.maxval
        return [f"nn.init.uniform_({target}, {initializer.minval:.6g}, {high:.6g})"]
    if "Orthogonal" in kinds:
        gain = "" if initializer.gain == 1 else f", {initializer.gain:.6g}"
        return [f"nn.init.orthogonal_({target}{gain})"]
    if getattr(initializer, "__qualname__", "").startswith("normc_initializer."):
        spread = inspect.getclosurevars(initializer).nonlocals.get("std")
        if spread is not None:
            dim = "" if axes.index(0) == 1 else f", dim={axes.index(0)}"
            return [f"normc_({target}, {spread:.6g}{dim})"]
    first, second = (np.asarray(initializer(shape, dtype=tf.float32)) for _ in range(2))
    if not np.array_equal(first, second):
        return None
    return _fixed(target, np.broadcast_to(first, shape).transpose(axes))


def _variance_scaling(target: str, scaling: Any, shape: Sequence[int], axes: Sequence[int]) -> str:
    if len(shape) < 2:
        fan_in = fan_out = math.prod(shape)
    else:
        fan_in, fan_out = (size * math.prod(shape[:-2]) for size in shape[-2:])
    fan = {"fan_in": fan_in, "fan_out": fan_out}.get(scaling.mode, (fan_in + fan_out) / 2)
    spread = math.sqrt(scaling.scale / max(fan, 1))
    if scaling.distribution == "untruncated_normal":
        return f"nn.init.normal_({target}, 0, {spread:.6g})"
    if scaling.distribution != "uniform":
        return _truncated_normal(target, 0, spread / TRUNCATED_SPREAD)
    same_fans = len(shape) == 2 or list(axes[:2]) == [len(shape) - 1, len(shape) - 2]
    if same_fans and (scaling.scale, scaling.mode) == (1, "fan_avg"):
        return f"nn.init.xavier_uniform_({target})"
    bound = spread * math.sqrt(3)
    return f"nn.init.uniform_({target}, {-bound:.6g}, {bound:.6g})"


def _truncated_normal(target: str, mean: float, spread: float) -> str:
    low, high = mean - 2 * spread, mean + 2 * spread
    return f"nn.init.trunc_normal_({target}, {mean:.6g}, {spread:.6g}, {low:.6g}, {high:.6g})"


def _fixed(target: str, values: np.ndarray) -> list[str] | None:
    if values.min() == values.max():
        return [fill(target, values.flat[0])]
    runs = [(value, len(list(run))) for value, run in itertools.groupby(values.flat)]
    if values.ndim == 1 and len(runs) <= 3:
        ends = list(itertools.accumulate(length for _, length in runs))
        return [
            fill(f"{target}[{end - length}:{end}]", value)
            for (value, length), end in zip(runs, ends, strict=True)
        ]
    if values.size <= LONGEST_LITERAL:
        return [f"{target}.data.copy_(torch.tensor({literal(values)}).view_as({target}))"]
    return None


def fill(target: str, value: float) -> str:
    if value in (0, 1):
        return f"nn.init.{'ones' if value else 'zeros'}_({target})"
    return f"nn.init.constant_({target}, {number(value)})"
