"""Lays saved arrays out for PyTorch or for Keras."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnn_migrate.checkpoint.stock.network import Layer, Memory, Network


@dataclass(frozen=True)
class Move:
    """How one array of the new model is made."""

    key: str  # in the state dict, or the Keras layer and the role within it
    sources: tuple[str, ...]  # whose rows follow one another
    arrange: Callable[[np.ndarray], np.ndarray] = np.asarray
    offset: Any = None

    def weight(self, saved: Mapping[str, np.ndarray]) -> np.ndarray:
        return self.moment(saved) if self.offset is None else self.moment(saved) + self.offset

    def moment(self, saved: Mapping[str, np.ndarray]) -> np.ndarray:
        """Or a change. The offset is a constant, and has neither."""
        parts = [self.arrange(saved[name]) for name in self.sources]
        return np.vstack(parts) if parts[1:] else parts[0]


def moves(network: Network, to_torch: bool) -> Iterator[Move]:
    weight, bias = (".weight", ".bias") if to_torch else ("/kernel", "/bias")
    for name, layer in network.layers():
        yield Move(name + weight, (layer.kernel,), _kernel(layer, network.is_torch, to_torch))
        yield Move(name + bias, (layer.bias,))
        if layer.beta:
            yield Move(f"{name}_beta" if to_torch else f"{name}_swish/beta", (layer.beta,))
    if network.log_std:
        yield Move("log_std" if to_torch else "log_std/log_std", (network.log_std,))
    if network.memory:
        yield from _lstm(network.memory, to_torch)


def _kernel(layer: Layer, from_torch: bool, to_torch: bool) -> Callable[[np.ndarray], np.ndarray]:
    def arrange(kernel: np.ndarray) -> np.ndarray:
        if layer.was_convolution:
            kernel = kernel[:, :, 0, 0] if from_torch else kernel[0, 0]
        if from_torch == to_torch:
            return kernel
        if layer.window:
            return kernel.transpose((3, 2, 0, 1) if to_torch else (2, 3, 1, 0))
        return kernel.T

    return arrange


def _lstm(memory: Memory, to_torch: bool) -> Iterator[Move]:
    """PyTorch and Keras order the gates alike: input, forget, candidate, output."""
    keys = ["lstm/kernel", "lstm/recurrent_kernel", "lstm/bias"]
    if to_torch and memory.hard_gates:
        keys = ["lstm.input.weight", "lstm.hidden.weight", "lstm.input.bias"]
    elif to_torch:
        keys = ["lstm.weight_ih_l0", "lstm.weight_hh_l0", "lstm.bias_ih_l0", "lstm.bias_hh_l0"]
    turn = np.transpose if to_torch != (memory.kind == "torch") else np.asarray
    if memory.kind != "cell":
        groups: list[tuple[str, ...]] = [(name,) for name in memory.saved]
        if memory.kind == "torch" and not to_torch:  # The second bias weighs an input of ones.
            groups[0] += groups.pop()
        yield from (Move(key, group, turn) for key, group in zip(keys, groups, strict=False))
        return

    def in_order(gates: np.ndarray) -> np.ndarray:
        admit, candidate, keep, show = np.split(gates, 4, -1)
        return turn(np.concatenate([admit, keep, candidate, show], -1))

    kernel, bias = memory.saved[:1], memory.saved[1:]
    yield Move(keys[0], kernel, lambda whole: in_order(whole[: memory.inputs]))
    yield Move(keys[1], kernel, lambda whole: in_order(whole[memory.inputs :]))
    # The cell added its forget bias at run time.
    yield Move(keys[2], bias, in_order, np.repeat(np.array([0, 1, 0, 0], np.float32), memory.units))
