"""The further columns of a PyTorch model's batch, as functions of those that were drawn."""

import collections
import contextlib
import copy
from typing import Any, Callable, Iterator, List

import numpy as np
import torch
import tree

from rnn_migrate.proof.worker.runner import COLUMNS, Arrays

LEARNED_FROM = (
    *("rewards", "advantages", "value_targets"),
    *("terminateds", "action_logp", "action_dist_inputs"),
)
# The drawn column that stands for each of an episode's, and how many steps it lies behind.
_SOURCES = {"obs": ("obs", 0), "actions": ("prev_actions", 1), "rewards": ("prev_rewards", 1)}


def keys_for(model: Any) -> List[str]:
    views = getattr(model, "view_requirements", {})
    return [*COLUMNS, *(key for key in views if views[key].data_col in _SOURCES)]


def viewed(model: Any, inputs: Arrays, training: bool, observe: Callable[[Any], Any]) -> Arrays:
    """The observations and the model's views, for which the rows count as one circular episode."""

    def at(source: str, shift: int) -> Any:
        key, lag = _SOURCES[source]
        rows = np.roll(inputs[key], -shift - lag, 0)
        return observe(rows) if source == "obs" else rows

    found = {"obs": at("obs", 0), "new_obs": at("obs", 1)}
    for key, view in getattr(model, "view_requirements", {}).items():
        source = view.data_col or key
        is_used = view.used_for_training if training else view.used_for_compute_actions
        if source in _SOURCES and is_used:
            steps = [at(source, shift) for shift in _shifts(view.shift)]
            stacked = tree.map_structure(lambda *parts: np.stack(parts, 1), *steps)
            found[key] = steps[0] if isinstance(view.shift, int) else stacked
    return found


def _shifts(shift: Any) -> Any:
    if not isinstance(shift, str):
        return np.ravel(shift)
    first, last, *step = map(int, shift.split(":"))
    return range(first, last + 1, *step)


def for_loss(inputs: Arrays, logits: Any) -> Arrays:
    rewards = inputs["prev_rewards"]
    waves = [torch.sin(rewards * number) for number in (1, 2, 3)]
    columns = dict(zip(LEARNED_FROM, [*waves, rewards > 1, -rewards.abs(), logits.detach()]))
    return {**inputs, **columns, "dones": columns["terminateds"]}


@contextlib.contextmanager
def keeping_counters(model: Any) -> Iterator[None]:
    """The two sides run a different number of passes, which a loss may count or collect."""
    kinds = (int, float, list, collections.deque)
    before = {key: copy.copy(value) for key, value in vars(model).items() if type(value) in kinds}
    try:
        yield
    finally:
        vars(model).update(before)
