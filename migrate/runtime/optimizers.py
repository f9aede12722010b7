"""Puts Adam's saved moments into today's optimizers. Another kind of optimizer is left alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rnn_migrate.runtime.progress_files import Adam


def assign(policy: Any, variable: Any, value: Any) -> None:
    if session := policy.get_session():
        session.run(variable.initializer, {variable.initializer.inputs[1]: value})
    else:
        variable.assign(value)


def fill_torch(optimizer: Any, weights: Mapping[str, Any], adam: Adam) -> None:
    import torch

    if not isinstance(optimizer, torch.optim.Adam):
        return
    for key, weight in weights.items():
        if weight.requires_grad:
            first, second = (
                torch.tensor(x).to(weight) for x in _moments(adam, key, tuple(weight.shape))
            )
            step = torch.tensor(float(adam.steps))
            optimizer.state[weight] = {"step": step, "exp_avg": first, "exp_avg_sq": second}


def fill_tensorflow(policy: Any, weights: Mapping[str, Any], adam: Adam) -> None:
    optimizer = policy._optimizer
    if "Adam" not in type(optimizer).__name__:
        return
    trained = policy.model.trainable_variables()
    if session := policy.get_session():
        slots = [[optimizer.get_slot(variable, name) for name in "mv"] for variable in trained]
        with session.graph.as_default():
            powers = optimizer._get_beta_accumulators()
        for power, beta in zip(powers, (optimizer._beta1, optimizer._beta2), strict=True):
            assign(policy, power, beta ** (adam.steps + 1))
    else:
        optimizer.build(trained)
        optimizer.iterations.assign(adam.steps)
        slots = list(map(list, zip(optimizer._momentums, optimizer._velocities, strict=True)))
    keys = {id(variable): key for key, variable in weights.items()}
    for variable, pair in zip(trained, slots, strict=True):
        moments = _moments(adam, keys[id(variable)], tuple(variable.shape))
        for slot, moment in zip(pair, moments, strict=True):
            if slot is not None:  # a graph has none for what the loss does not reach
                assign(policy, slot, moment)


def _moments(adam: Adam, key: str, shape: tuple[int, ...]) -> list[np.ndarray]:
    return [kind.get(key, np.zeros(shape, np.float32)) for kind in (adam.first, adam.second)]
