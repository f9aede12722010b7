"""An optimizer's saved state: all of its arrays, and among them Adam's moments."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from rnn_migrate import unpickle
from rnn_migrate.checkpoint.readers.values import items_of, number, table
from rnn_migrate.checkpoint.saved import Arrays
from rnn_migrate.runtime.progress_files import Adam

# TensorFlow 1 keeps only the powers of the betas. After this many steps they are as good as zero.
_MANY_STEPS = 100_000
_BETA_2 = float(np.float32(0.999))
_SLOT_NAMES = (
    re.compile(r"(?P<weight>.+)/Adam(?P<second>_1)?"),  # TensorFlow 1
    re.compile(r"Adam/(?:m|(?P<second>v))/(?P<weight>.+)"),  # Keras from 2.11
    re.compile(r"(?:.*Adam/)?(?P<weight>.+)/(?:m|(?P<second>v))"),  # earlier Keras
)
_SECOND_NAME = re.compile(r"(cnn|one_hot|flatten)_\d+\.")  # of a part of a ComplexInputNetwork
_END_OF_LAYER = re.compile(r"(?=/(kernel|bias)\b)|(?=/[mv]$)|$")
_BUFFERS = ("running_mean", "running_var", "num_batches_tracked")


def read_graph(saved: Any, weights: Arrays) -> tuple[Arrays, Adam | None]:
    """A Saver's slots stand among the weights. RLlib's repeat the policy's scope."""
    arrays = {str(name): unpickle.as_array(x, repr(name)) for name, x in table(saved).items()}
    adam = _from_names({**weights, **arrays})
    if adam is None:
        return arrays, None

    def rescoped(moments: Arrays) -> Arrays:
        return {n if n in weights else n.partition("/")[2]: x for n, x in moments.items()}

    return arrays, Adam(adam.steps, rescoped(adam.first), rescoped(adam.second))


def read_eager(saved: Any) -> tuple[Arrays, Adam | None]:
    """Layers may have one name. They are then numbered in their order, as in "fc_1:1/kernel"."""
    arrays: dict[str, np.ndarray] = {}
    seen: Counter[str] = Counter()
    for index, variable in enumerate(items_of(saved)):
        array = unpickle.as_array(variable, "the optimizer's state")
        given = unpickle.keywords(variable) if isinstance(variable, unpickle.Pickled) else {}
        name = given["name"].partition(":")[0] if isinstance(given.get("name"), str) else str(index)
        arrays[_END_OF_LAYER.sub(f":{seen[name]}", name, 1) if seen[name] else name] = array
        seen[name] += 1
    return arrays, _from_names(arrays)


def _from_names(arrays: Arrays) -> Adam | None:
    moments: tuple[dict[str, np.ndarray], ...] = ({}, {})
    steps = None
    for name, array in arrays.items():
        last, value = name.rpartition("/")[2], number(array)
        if last == "beta2_power" and value is not None:
            is_left = value > _BETA_2**_MANY_STEPS
            steps = round(math.log(value, _BETA_2)) - 1 if is_left else _MANY_STEPS
        elif last in ("iter", "iteration") and value is not None:
            steps = int(value)
        elif match := next(filter(None, (slot.fullmatch(name) for slot in _SLOT_NAMES)), None):
            moments[bool(match["second"])][match["weight"]] = array
    is_whole = moments[0] and moments[0].keys() == moments[1].keys()
    return Adam(steps, *moments) if steps and steps > 0 and is_whole else None


def read_torch(saved: Any, weights: Arrays) -> tuple[Arrays, Adam | None]:
    """Each optimizer lists its parameters, in the order of the state dict."""
    optimizers = items_of(saved)
    arrays = {
        _slot_name(index, key, name): unpickle.as_array(value, repr(name))
        for index, optimizer in enumerate(optimizers)
        for key, slots in table(optimizer, "state").items()
        for name, value in table(slots).items()
        if value is not None
    }
    return arrays, _torch_adam(optimizers[0], arrays, weights) if len(optimizers) == 1 else None


def _slot_name(optimizer: int, parameter: Any, slot: str) -> str:
    return f"optimizer {optimizer}/{parameter}/{slot}"


def _torch_adam(optimizer: Any, arrays: Arrays, weights: Iterable[str]) -> Adam | None:
    groups = items_of(table(optimizer).get("param_groups"))
    keys = [number(key) for group in groups for key in items_of(table(group).get("params"))]
    names = [name for name in weights if not name.endswith(_BUFFERS)]
    if len(keys) < len(names):
        names = [name for name in names if not _SECOND_NAME.match(name)]
    if len(keys) != len(names):
        return None
    places = dict(zip(names, keys, strict=True))
    first, second, counts = (
        {
            name: arrays[saved_as]
            for name, key in places.items()
            if (saved_as := _slot_name(0, key, slot)) in arrays
        }
        for slot in ("exp_avg", "exp_avg_sq", "step")
    )
    steps = int(max((number(count) or 0 for count in counts.values()), default=0))
    return (
        Adam(steps, first, second)
        if steps > 0 and first and first.keys() == second.keys()
        else None
    )
