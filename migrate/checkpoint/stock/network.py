"""One of RLlib's own networks as plain data, from which its source and its weights are made."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from rnn_migrate.scenario.spaces import Space

Pair = tuple[int, int]
Shape = tuple[int, ...]
LEARNED_SWISH = "learned swish"  # x * sigmoid(beta * x), with a beta for each layer


@dataclass(frozen=True)
class Window:
    kernel: Pair
    stride: Pair
    padding: tuple[Pair, Pair]  # above and below, left and right. A negative one crops.
    pixels: Pair  # of its output


@dataclass(frozen=True)
class Layer:
    """A dense layer, or with a `window` a convolution."""

    # The names in the checkpoint. Two networks are equal if they compute the same.
    kernel: str = field(compare=False)
    bias: str = field(compare=False)
    inputs: int  # features, or channels
    outputs: int
    activation: str | None = None
    window: Window | None = None
    was_convolution: bool = False  # of one pixel by one, which is all that its input had

    @property
    def width(self) -> int:
        return self.outputs * math.prod(self.window.pixels if self.window else ())

    @property
    def beta(self) -> str | None:
        """The saved name of a learned swish's weight. PyTorch held it in the next module."""
        if self.activation != LEARNED_SWISH:
            return None
        module, place, _ = self.kernel.rsplit(".", 2)
        return f"{module}.{int(place) + 1}._beta"

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.kernel, self.bias, self.beta)))


Chain = tuple[Layer, ...]
Named = list[tuple[str, Layer]]


@dataclass(frozen=True)
class Branch:
    """The layers that read one part of the flat observation."""

    start: int
    end: int
    shape: Shape
    layers: Chain


@dataclass(frozen=True)
class Memory:
    """The LSTM. TensorFlow 1's cell keeps its state as c and h, the others as h and c."""

    kind: Literal["cell", "keras", "torch"]
    saved: tuple[str, ...] = field(compare=False)
    inputs: int
    units: int
    previous_action: Literal["", "raw", "one_hot"] = ""
    previous_reward: bool = False
    hard_gates: bool = False

    @property
    def state(self) -> tuple[str, str]:
        return ("c", "h") if self.kind == "cell" else ("h", "c")

    @property
    def shapes(self) -> list[Shape]:
        inputs, units, gates = self.inputs, self.units, 4 * self.units
        if self.kind == "torch":
            return [(gates, inputs), (gates, units), (gates,), (gates,)]
        if self.kind == "keras":
            return [(inputs, gates), (units, gates), (gates,)]
        return [(inputs + units, gates), (gates,)]


@dataclass(frozen=True)
class Network:
    """inputs -> encoder -> features -> memory -> core -> policy -> logits, and a value branch.

    With `branches`, the encoder reads their outputs side by side.
    For DQN, `policy` gives the advantages, and `value`, if there is one, the state's value.
    """

    is_torch: bool  # and so has its channels first, and its kernels the other way round
    observation: Space
    action: Space
    raw_multi_discrete: bool  # it read one number for each entry, where today's are one-hot
    branches: tuple[Branch, ...] = ()
    encoder: Chain = ()
    policy: Chain = ()
    value: Chain = ()
    value_reads: Literal["inputs", "features", "core"] = "core"
    memory: Memory | None = None
    log_std: str | None = None
    is_q: bool = False
    dueling: bool = False  # With no `value`, the features stand in for the state's value.
    dead: Chain = field(default=(), compare=False)  # built, and maybe saved, but used by no output
    # The names as they were created, and as `variables()` listed them.
    created: tuple[str, ...] = field(default=(), compare=False)
    listed: tuple[str, ...] = field(default=(), compare=False)
    late_value_branch: bool = field(default=False, compare=False)  # built by the loss

    @property
    def name(self) -> str:
        kind = "Vision" if self.encoder and self.encoder[0].window else "FullyConnected"
        kind = "ComplexInput" if self.branches else kind
        return kind + ("LSTM" if self.memory else "QNetwork" if self.is_q else "Network")

    def features(self, flat_inputs: int) -> int:
        joined = sum(width(part.layers, part.end - part.start) for part in self.branches)
        return width(self.encoder, joined or flat_inputs)

    def as_q_network(self, advantage: Chain, value: Chain, dueling: bool) -> Network:
        """DQN takes a whole network's outputs for features, and never asks for its values."""
        features, dead = self.encoder + self.policy, self.dead + self.value
        heads = replace(self, policy=advantage, value=value, value_reads="core")
        return replace(heads, encoder=features, dead=dead, is_q=True, dueling=dueling)

    def chains(self) -> Iterator[tuple[str, Named]]:
        """Each part with its layers, under the names that they have in the new model."""
        head = "advantage" if self.is_q and self.value else "q" if self.is_q else "logits"
        for number, branch in enumerate(self.branches, 1):
            yield f"part_{number}", _named(branch.layers, f"part_{number}_", None)
        yield "encoder", _named(self.encoder, "", None)
        yield "policy", _named(self.policy, f"{head}_", head)
        yield "value", _named(self.value, "value_", "value")

    def layers(self) -> Iterator[tuple[str, Layer]]:
        return (pair for _, chain in self.chains() for pair in chain)

    def kernel_shape(self, layer: Layer) -> Shape:
        pixels = layer.window.kernel if layer.window else (1, 1) if layer.was_convolution else ()
        if self.is_torch:
            return layer.outputs, layer.inputs, *pixels
        return *pixels, layer.inputs, layer.outputs

    def spans(self) -> list[tuple[int, int, bool]]:
        """Stretches of today's flat observation, and whether the network read each as its index."""
        found: list[tuple[int, int, bool]] = []
        for leaf in self.observation.leaves():
            is_index = self.raw_multi_discrete and leaf.kind == "MultiDiscrete"
            for size in leaf.sizes if is_index else [encoded_size(leaf)]:
                start = end = found[-1][1] if found else 0
                if found and not is_index and not found[-1][2]:
                    start = found.pop()[0]
                found.append((start, end + size, is_index))
        return found

    def action_spans(self) -> Iterator[tuple[int, int, int]]:
        """Stretches of the previous action's row, each with its number of choices or with zero."""
        assert self.memory
        start = 0
        for leaf in self.action.leaves() if self.memory.previous_action == "one_hot" else ():
            for choices in leaf.sizes or [0]:
                end = start + (1 if choices else raw_size(leaf))
                yield start, end, choices
                start = end


def _named(chain: Chain, prefix: str, last: str | None) -> Named:
    named: Named = []
    for layer in chain:
        number = 1 + sum(bool(other.window) == bool(layer.window) for _, other in named)
        named.append((f"{prefix}{'conv' if layer.window else 'fc'}_{number}", layer))
    return [*named[:-1], (last, chain[-1])] if last and chain else named


def width(chain: Chain, inputs: int = 0) -> int:
    return chain[-1].width if chain else inputs


def encoded_size(space: Space) -> int:
    """With each choice one-hot."""
    return sum(sum(leaf.sizes) or math.prod(leaf.shape) for leaf in space.leaves())


def raw_size(space: Space) -> int:
    """With each choice as one number."""
    return sum(len(leaf.sizes) or math.prod(leaf.shape) for leaf in space.leaves())


def whole_choices(action: Space) -> list[int]:
    """For a vector of signed whole numbers, how many values RLlib offered for each."""
    if action.kind != "Box" or len(action.shape) != 1 or not action.dtype.startswith("int"):
        return []
    values = np.max(action.high) - np.min(action.low) + 1
    return [int(values)] * action.shape[0] if np.isfinite(values) else []


def names_of(*chains: Chain) -> tuple[str, ...]:
    return tuple(name for chain in chains for layer in chain for name in layer.names)
