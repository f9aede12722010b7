"""What RLlib built a network from: checked options, and the sizes that the spaces give."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from rnn_migrate.checkpoint.stock.activations import activation_named
from rnn_migrate.checkpoint.stock.network import (
    LEARNED_SWISH,
    Chain,
    Layer,
    Memory,
    Network,
    Pair,
    Window,
    encoded_size,
    raw_size,
    whole_choices,
)
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge import stock_networks as known
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.scenario.spaces import Space

Names = tuple[str, str]  # of a kernel and its bias
Filter = tuple[int, Pair, Pair]  # channels, kernel and stride


@dataclass(frozen=True)
class NetworkOptions:
    ray: RayVersion
    is_torch: bool
    observation: Space
    action: Space
    model: Mapping[str, Any]  # with that release's defaults, and the effective `vf_share_layers`
    q_hiddens: tuple[int, ...] | None = None  # for DQN
    dueling: bool = False
    hard_gates: bool = False
    is_eager: bool = False

    def network(self, **parts: Any) -> Network:
        is_raw = not known.one_hots_multi_discrete(self.ray)
        is_raw &= any(leaf.kind == "MultiDiscrete" for leaf in self.observation.leaves())
        return Network(self.is_torch, self.observation, self.action, is_raw, **parts)

    def activation(self, key: str) -> str | None:
        name = self.model[key]
        if self.is_torch and name == "swish" and known.torch_swish_has_weight(self.ray):
            return LEARNED_SWISH
        return activation_named(name, key)

    @property
    def has_image(self) -> bool:
        return len(self.observation.shape) >= 3

    @property
    def shares_layers(self) -> bool:
        return bool(self.model["vf_share_layers"])

    @property
    def no_final_linear(self) -> bool:
        is_set = self.q_hiddens or self.model["no_final_linear"]
        return bool(is_set) and known.has_no_final_linear(self.ray)

    @property
    def post_hiddens(self) -> list[int]:
        return sizes(self.model, "post_fcnet_hiddens") if known.has_post_fcnet(self.ray) else []

    def dense_stack(self) -> tuple[list[int], str | None]:
        """The widths and the activation of a fully connected network."""
        own = sizes(self.model, "fcnet_hiddens")
        is_post = not own and known.has_post_fcnet(self.ray)
        key = "post_fcnet_activation" if is_post else "fcnet_activation"
        return own + self.post_hiddens, self.activation(key)

    @property
    def outputs(self) -> int:
        """What the catalog asked the network for."""
        if self.q_hiddens:
            return [256, *sizes(self.model, "fcnet_hiddens")][-1]
        return sum(
            sum(leaf.sizes or whole_choices(leaf)) or 2 * math.prod(leaf.shape)
            for leaf in self.action.leaves()
        )

    @property
    def flat_inputs(self) -> int:
        as_read = raw_size if not known.one_hots_multi_discrete(self.ray) else encoded_size
        leaves = self.observation.leaves()
        return sum((as_read if x.kind == "MultiDiscrete" else encoded_size)(x) for x in leaves)

    def filters(self) -> list[Filter]:
        given = self.model["conv_filters"] or known.DEFAULT_FILTERS.get(
            (self.observation.shape[0], self.observation.shape[1])
        )
        if not given:
            raise MigrateError(f"RLlib had no default conv_filters for {self.observation}")
        try:
            return [(_whole(size), _pair(kernel), _pair(stride)) for size, kernel, stride in given]
        except (TypeError, ValueError):
            raise MigrateError(
                f"conv_filters is {given!r}, not a list such as [[16, [4, 4], 2]]"
            ) from None

    def convolutions(
        self, names: Iterable[Names], activation: str | None, last_channels: int | None = None
    ) -> Chain:
        """All but the last are padded to keep their size, stride aside."""
        *pixels, channels = self.observation.shape
        filters, layers = self.filters(), []
        for index, ((size, kernel, stride), saved) in enumerate(zip(filters, names, strict=False)):
            is_last = index == len(filters) - 1
            window = self._window(pixels, kernel, stride, is_padded=not is_last)
            size = last_channels if is_last and last_channels else size
            layers.append(Layer(*saved, channels, size, activation, window))
            pixels, channels = list(window.pixels), size
        return tuple(layers)

    def _window(self, pixels: Sequence[int], kernel: Pair, stride: Pair, is_padded: bool) -> Window:
        def along(axis: int) -> tuple[int, Pair]:
            if not is_padded:
                return (pixels[axis] - kernel[axis]) // stride[axis] + 1, (0, 0)
            size = math.ceil(pixels[axis] / stride[axis])
            total = (size - 1) * stride[axis] + kernel[axis] - pixels[axis]
            total = total if self.is_torch else max(total, 0)
            return size, (total // 2, total - total // 2)

        (height, vertical), (width, horizontal) = along(0), along(1)
        if min(height, width) < 1:
            raise MigrateError(f"its conv_filters do not fit the observation {self.observation}")
        return Window(kernel, stride, (vertical, horizontal), (height, width))

    def memory(
        self, kind: Literal["cell", "keras", "torch"], saved: tuple[str, ...], features: int
    ) -> Memory:
        both = self.model.get("lstm_use_prev_action_reward")
        action = reward = bool(both) and (
            kind == "cell" or known.wrapper_reads_previous_step(self.ray)
        )
        one_hot = known.wrapper_one_hots_actions(self.ray)
        if one_hot and both is None:
            action, reward = (
                bool(self.model.get(f"lstm_use_prev_{x}")) for x in ("action", "reward")
            )
        one_hot &= any(leaf.sizes for leaf in self.action.leaves())
        one_hot &= not self.action.children or known.wrapper_one_hots_nested_actions(self.ray)
        inputs = features + action * (encoded_size if one_hot else raw_size)(self.action) + reward
        (units,) = sizes({"lstm_cell_size": [self.model["lstm_cell_size"]]}, "lstm_cell_size")
        form: Literal["", "raw", "one_hot"] = "" if not action else "one_hot" if one_hot else "raw"
        return Memory(kind, saved, inputs, units, form, reward, self.hard_gates and kind == "keras")


def dense(
    names: Iterable[Names], inputs: int, widths: Sequence[int], activation: str | None
) -> Chain:
    shapes = zip(names, [inputs, *widths], widths, strict=False)
    return tuple(Layer(*saved, before, after, activation) for saved, before, after in shapes)


def ending_linear(chain: Chain) -> Chain:
    return (*chain[:-1], replace(chain[-1], activation=None))


def pointwise(names: Names, inputs: int, outputs: int, activation: str | None = None) -> Layer:
    return Layer(*names, inputs, outputs, activation, was_convolution=True)


def sizes(config: Mapping[str, Any], key: str) -> list[int]:
    try:
        return [_whole(size) for size in config[key] or ()]
    except (TypeError, ValueError):
        raise MigrateError(
            f"{key} is {config[key]!r}, where positive whole numbers belong"
        ) from None


def _whole(value: Any) -> int:
    if not isinstance(value, int | float) or not 1 <= value < 2**31 or value != int(value):
        raise ValueError("not a size")
    return int(value)


def _pair(value: Any) -> Pair:
    first, second = value if isinstance(value, list) else (value, value)
    return _whole(first), _whole(second)
