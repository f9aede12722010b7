"""RLlib's ComplexInputNetwork: a network for each part of the observation, and one over all."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

from rnn_migrate.checkpoint.stock.network import (
    Branch,
    Chain,
    Layer,
    Network,
    encoded_size,
    names_of,
    width,
)
from rnn_migrate.checkpoint.stock.options import NetworkOptions
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge import stock_networks as known
from rnn_migrate.knowledge.releases import format_version
from rnn_migrate.scenario.spaces import Space

Body = Callable[
    [NetworkOptions, int | None], Network
]  # a framework's network, for a number of outputs
_STACK = "post_fc_stack"


def is_used(options: NetworkOptions) -> bool:
    observation, ray = options.observation, options.ray
    if not observation.children and observation.kind in ("Box", "MultiBinary"):
        is_plain = observation.kind == "Box" and len(observation.shape) in (1, 3)
        return not is_plain and known.splits_other_ranks(ray)
    if options.model.get("_disable_preprocessor_api") and known.splits_other_ranks(ray):
        return True
    has_grid = any(leaf.kind == "Box" and len(leaf.shape) >= 2 for leaf in observation.leaves())
    splits = {"Tuple": known.splits_tuples_with_images, "Dict": known.splits_dicts_with_images}
    return has_grid and splits[observation.kind](ray)


def build(options: NetworkOptions, outputs: int | None, body: Body) -> Network:
    leaves = list(options.observation.leaves())
    parts = {f"{_kind(leaf)}_{i}": _part(options, leaf, body) for i, leaf in enumerate(leaves)}
    sizes = [encoded_size(leaf) for leaf in leaves]
    joined = sum(map(width, (part.encoder for part in parts.values()), sizes))
    after = {"fcnet_hiddens": options.post_hiddens}
    after["fcnet_activation"] = options.model["post_fcnet_activation"]
    parts[_STACK] = body(_alone(options, _vector(joined), after), None)
    features = width(parts[_STACK].encoder, joined)
    names = ("logits_layer", "value_layer") if options.is_torch else ("logits", "value_out")
    heads: Chain = ()
    if outputs:
        heads = _head(options, names[0], features, outputs), _head(options, names[1], features, 1)
    if options.is_torch:
        parts = {name: _in_module(options, name, part) for name, part in parts.items()}
    else:
        parts, heads = _numbered_as_in_keras(options, parts, heads)
    *own, stack = parts.values()
    ends = itertools.accumulate(sizes)
    branches = tuple(
        Branch(end - size, end, leaf.shape, part.encoder)
        for leaf, size, end, part in zip(leaves, sizes, ends, own, strict=True)
    )
    is_one_chain = len(leaves) == 1 and _kind(leaves[0]) != "cnn"
    last = () if options.is_torch else names_of(heads)  # PyTorch's order does not matter
    return options.network(
        branches=() if is_one_chain else branches,
        encoder=own[0].encoder + stack.encoder if is_one_chain else stack.encoder,
        policy=heads[:1],
        value=heads[1:],
        dead=tuple(layer for part in parts.values() for layer in part.value + part.dead),
        created=(*(name for part in parts.values() for name in part.created), *last),
        listed=(*(name for part in _held(parts) for name in parts[part].listed), *last),
    )


def _held(names: Collection[str]) -> list[str]:
    """In the order of the model's attributes."""
    kinds = "cnn", "one_hot", "flatten", _STACK
    return [name for kind in kinds for name in names if kind in name]


def _kind(leaf: Space) -> str:
    return "one_hot" if leaf.sizes else "cnn" if len(leaf.shape) == 3 else "flatten"


def _vector(size: int) -> Space:
    return Space("Box", (size,), -1, 1)


def _alone(options: NetworkOptions, observation: Space, given: dict[str, Any]) -> NetworkOptions:
    """Each inner network got only these keys, so it built a value branch that nothing used."""
    model = {**known.DEFAULTS, "vf_share_layers": False, **given}
    return replace(options, observation=observation, model=model, q_hiddens=None)


def _part(options: NetworkOptions, leaf: Space, body: Body) -> Network:
    is_image = _kind(leaf) == "cnn"
    if is_image and leaf.kind != "Box":
        raise MigrateError(f"its observation has a {leaf}, which cannot be converted")
    if not is_image and not known.has_network_for_each_part(options.ray):
        return options.network()
    keys = "conv_filters", "conv_activation", "fcnet_hiddens", "fcnet_activation"
    seen = leaf if is_image else _vector(encoded_size(leaf))
    part = body(_alone(options, seen, {key: options.model[key] for key in keys}), None)
    is_lost = options.is_torch and not known.torch_saves_each_part(options.ray)
    if is_lost and part.encoder and not is_image:
        raise MigrateError(
            f"under PyTorch, Ray {format_version(options.ray)} neither trained nor saved the "
            f"layers that read {leaf}, so no Ray can restore this agent"
        )
    return part


def _head(options: NetworkOptions, name: str, inputs: int, outputs: int) -> Layer:
    if options.is_torch:
        return Layer(f"{name}._model.0.weight", f"{name}._model.0.bias", inputs, outputs)
    return Layer(f"{name}/kernel", f"{name}/bias", inputs, outputs)


def _renamed(chain: Chain, rename: Callable[[str], str]) -> Chain:
    return tuple(replace(x, kernel=rename(x.kernel), bias=rename(x.bias)) for x in chain)


def _in_module(options: NetworkOptions, name: str, part: Network) -> Network:
    """Later releases saved each part twice: first under its kind, and then under its own name."""

    def under(module: str, chain: Chain) -> Chain:
        return _renamed(chain, lambda saved: f"{module}.{saved}")

    first, again = name, under(name, part.encoder + part.value)
    if name != _STACK and known.torch_saves_each_part_twice(options.ray):
        first = re.sub(r"_(?=\d)", ".", name).replace("cnn", "cnns")
    encoder, value = under(first, part.encoder), under(first, part.value)
    return replace(part, encoder=encoder, value=value, dead=again if first != name else ())


def _numbered_as_in_keras(
    options: NetworkOptions, parts: dict[str, Network], heads: Chain
) -> tuple[dict[str, Network], Chain]:
    """A graph numbered each layer whose name was taken.

    In eager mode only Adam's moments have names, which `read_eager` numbers: those of the trained
    layers, in the order in which the model held them.
    """
    taken: Counter[str] = Counter()
    mark = ":" if options.is_eager else "_"

    def unique(chain: Chain, is_dead: bool) -> Iterator[tuple[str, str]]:
        for layer in chain:
            scope = layer.kernel.partition("/")[0] + "_unused" * (is_dead and options.is_eager)
            own = f"{scope}{mark}{taken[scope]}" if taken[scope] else scope
            taken[scope] += 1
            yield from ((name, f"{own}/{name.partition('/')[2]}") for name in layer.names)

    def renumbered(part: Network) -> Network:
        rename = dict([*unique(part.encoder, False), *unique(part.value, True)]).__getitem__
        return replace(
            part,
            encoder=_renamed(part.encoder, rename),
            value=_renamed(part.value, rename),
            created=tuple(map(rename, part.created)),
            listed=tuple(map(rename, part.listed)),
        )

    done = {name: renumbered(parts[name]) for name in (_held(parts) if options.is_eager else parts)}
    return parts | done, _renamed(heads, dict(unique(heads, False)).__getitem__)
