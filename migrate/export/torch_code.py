"""A network as PyTorch statements, whether it was traced or is one of RLlib's own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np


@dataclass(frozen=True)
class Feed:
    """How the method that holds the network spells each input. `inputs` is the observation."""

    previous: str  # a template for "prev_actions" and "prev_rewards"
    previous_has_time: bool
    state: str  # a template for the index
    seq_lens: str
    training: str
    has_parts: bool = False  # whether `input_dict` has a Dict or Tuple observation unpacked


def feed_for(target: str, has_state: bool) -> Feed:
    if target == "torch":
        previous = "self._{}" if has_state else 'input_dict["{}"]'
        return Feed(previous, False, "state[{}]", "seq_lens", "self.training", not has_state)
    return Feed('batch["{}"]', True, 'state["{}"]', "seq_lens", "training")


@dataclass(frozen=True)
class TorchCode:
    layers: list[list[str]]  # the constructor's statements, in paragraphs
    statements: list[str]
    logits: str  # these have a time dimension if the network has state
    values: str
    state: list[str]
    initial_state: list[np.ndarray]
    reads: frozenset[str]  # which of the optional inputs it uses
    _: KW_ONLY
    classes: Sequence[str] = ()  # the lines of the modules that it builds more than once
    observation_size: int | None = None  # if another would give wrong numbers and no error
    reads_flat: bool = True  # false if its statements take all they need from `input_dict`
