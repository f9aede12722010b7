"""Pairs the legacy model's variables with the port's.

Layers pair if their variables have the same shapes. Among several such, names decide, then
creation order. What is left is paired variable by variable, for code that spelled a layer out.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rnn_migrate.errors import MigrateError
from rnn_migrate.weights import cells
from rnn_migrate.weights.mapping import Link, Piece, link
from rnn_migrate.weights.variables import NORM_ROLES, Variable, group_by_layer

Layer = tuple[Variable, ...]
# Names that libraries make up, and so say nothing of which layer is which.
_GENERATED = re.compile(
    r"(default_(policy|model)|rnn|while|dense|conv_?\dd|Conv|fully_connected|linear|mlp|Variable"
    r"|\w*cell|lstm|gru|simple_rnn|weight|embedding|(batch|layer)_?norm\w*?)(_\d+)?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"_\d+$")


class LayoutError(Exception):
    """Two layers pair, but there is no rule for carrying the one's weights to the other."""


@dataclass(frozen=True)
class LayerVariables:
    """Layers that look alike; as paired, the nth of each side belong together."""

    old: Sequence[Layer]
    new: Sequence[Layer]


@dataclass
class Pairing:
    groups: list[LayerVariables] = field(default_factory=list)
    in_order: list[LayerVariables] = field(default_factory=list)  # whatever their names
    unpaired_old: list[Variable] = field(default_factory=list)
    unpaired_new: list[Variable] = field(default_factory=list)

    @property
    def doubtful(self) -> list[LayerVariables]:
        """The groups that only creation order holds together."""
        return [group for group in self.groups if len(group.old) > 1]

    @property
    def alternatives(self) -> int:
        return math.prod(math.factorial(len(group.old)) for group in self.groups)

    def candidates(self) -> Iterator[list[Link]]:
        """Ways to pair the layers, the likeliest first. There may be very many."""
        yield self.links()
        # A port may count "fc0", "fc1" where the original had "fc1", "fc2".
        if (by_order := Pairing(self.in_order).links()) != self.links():
            yield by_order
        orders = [itertools.permutations(group.new) for group in self.groups]
        for choice in itertools.islice(itertools.product(*orders), 1, None):
            pairs = zip(self.groups, choice, strict=True)
            yield Pairing([LayerVariables(group.old, order) for group, order in pairs]).links()

    def links(self) -> list[Link]:
        pairs = [pair for g in self.groups for pair in zip(g.old, g.new, strict=True)]
        found = [one for old, new in pairs for one in _link_layers(old, new)]
        return sorted(found, key=lambda one: one.index)


def pair_variables(
    old: Sequence[Variable], new: Sequence[Variable], given: Mapping[str, str]
) -> Pairing:
    """`given` maps names of legacy layers or variables to new ones, and overrules the rest."""
    pairing = Pairing()
    for old_name, new_name in given.items():
        pair = (_named(old, old_name, "original"), _named(new, new_name, "port"))
        if _signature(pair[0]) != _signature(pair[1]):
            raise MigrateError(f"weights: {old_name!r} and {new_name!r} have different shapes.")
        pairing.groups.append(LayerVariables([pair[0]], [pair[1]]))
        pairing.in_order.append(pairing.groups[-1])
        old = [variable for variable in old if variable not in pair[0]]
        new = [variable for variable in new if variable not in pair[1]]
    rest = _pair_alike(group_by_layer(old), group_by_layer(new), pairing)
    singles: list[list[Layer]] = [
        [(variable,) for layer in side for variable in layer] for side in rest
    ]
    left_old, left_new = _pair_alike(singles[0], singles[1], pairing)
    pairing.unpaired_old = [variable for (variable,) in left_old if variable.reached_by]
    pairing.unpaired_new = [variable for (variable,) in left_new if variable.position is not None]
    return pairing


def _pair_alike(
    old: list[Layer], new: list[Layer], pairing: Pairing
) -> tuple[list[Layer], list[Layer]]:
    """Add what pairs to `pairing`, and return the rest."""
    alike: dict[Hashable, tuple[list[Layer], list[Layer]]] = {}
    for side, layers in enumerate((old, new)):
        for layer in layers:
            alike.setdefault(_signature(layer), ([], []))[side].append(layer)
    done: set[int] = set()
    for olds, news in alike.values():
        # A port may have left out layers that nothing reads, or kept them.
        read = [layer for layer in olds if any(variable.reached_by for variable in layer)]
        listed = [layer for layer in news if any(v.position is not None for v in layer)]
        options = [(olds, news), (read, listed), (olds, listed), (read, news)]
        chosen = next(((a, b) for a, b in options if len(a) == len(b)), None)
        if chosen:
            pairing.groups += _settle_by_name(*chosen)
            pairing.in_order.append(LayerVariables(*chosen))
            done.update(id(layer) for layer in olds + news)
    return [x for x in old if id(x) not in done], [x for x in new if id(x) not in done]


def _settle_by_name(old: list[Layer], new: list[Layer]) -> list[LayerVariables]:
    old_names, new_names = [_label(layer) for layer in old], [_label(layer) for layer in new]
    common = [n for n in old_names if n and old_names.count(n) == new_names.count(n) == 1]
    common = [n for n in common if not _renumbered(n, old_names, new_names)]
    groups = [LayerVariables([old[old_names.index(n)]], [new[new_names.index(n)]]) for n in common]
    rest = LayerVariables(
        [layer for layer, name in zip(old, old_names, strict=True) if name not in common],
        [layer for layer, name in zip(new, new_names, strict=True) if name not in common],
    )
    return [*groups, rest] if rest.old else groups


def _renumbered(name: str, old_names: list[str], new_names: list[str]) -> bool:
    """Whether "fc" and "fc_1" may be one name given twice, and numbered in another order."""
    stem = _NUMBER.sub("", name)
    old, new = ([n for n in side if _NUMBER.sub("", n) == stem] for side in (old_names, new_names))
    return stem in old and old != new and sorted(old) == sorted(new)


def _label(layer: Layer) -> str:
    """The parts of the layer's name that the user chose."""
    parts = re.split("[/.]", layer[0].name)
    if len(layer) > 1 or layer[0].layer_classes:
        parts.pop()
    return "/".join(dict.fromkeys(part for part in parts if not _GENERATED.fullmatch(part)))


def _signature(layer: Layer) -> Hashable:
    shapes = tuple(tuple(size for size in variable.shape if size != 1) for variable in layer)
    is_norm = len(layer) > 1 and all(variable.role in NORM_ROLES for variable in layer)
    return cells.as_cell(layer) or (is_norm, shapes)


def _named(variables: Sequence[Variable], name: str, side: str) -> Layer:
    whole_parts = rf"(^|[/.]){re.escape(name)}([/.]|$)"
    matches = [variable for variable in variables if re.search(whole_parts, variable.name)]
    if len(group_by_layer(matches)) > 1:  # "fc" is also in "value_function/fc".
        prefix = re.compile(rf"(default_policy/)?(default_model/)?{re.escape(name)}([/.]|$)")
        matches = [variable for variable in matches if prefix.match(variable.name)]
    layers = group_by_layer(matches)
    if len(layers) != 1:
        names = ", ".join(variable.name for variable in variables)
        raise MigrateError(
            f"weights: {name!r} must name one layer of the {side}, which has {names}."
        )
    return layers[0]


def _link_layers(old: Layer, new: Layer) -> list[Link]:
    cell = cells.as_cell(old)
    if cell and cells.is_keras_cell(new) and not cells.is_keras_cell(old):
        return cells.split_for_keras(old, new, cell)
    if len(old) != len(new):
        raise LayoutError(f"{old[0].name} is a Keras cell, but {new[0].name} has another layout")
    return [link(b, (Piece(a.name, a.index),)) for a, b in zip(old, new, strict=True)]
