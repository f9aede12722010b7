"""Takes arrays that are shaped like the legacy weights to the shapes of the delivered ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rnn_migrate.weights.mapping import Link

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Place:
    """Where a delivered array comes from among the migrated model's variables."""

    position: int
    shape: Sequence[int]
    axes: Sequence[int] | None = None
    row: int | None = None  # where it is only one row of the variable

    def take(self, variable: np.ndarray) -> np.ndarray:
        arranged = np.transpose(variable, self.axes) if self.axes else variable
        return np.reshape(arranged if self.row is None else arranged[self.row], self.shape)


@dataclass(frozen=True)
class WeightLayout:
    links: Sequence[Link] = ()
    places: Mapping[str, Place] = field(default_factory=dict)  # by key in the weights' file

    @classmethod
    def from_job(cls, links: Sequence[Link], places: Mapping[str, Any]) -> WeightLayout:
        return cls(links, {key: Place(**place) for key, place in places.items()})

    def carry(self, arrays: Arrays) -> dict[str, np.ndarray]:
        """For gradients, moments and changes, to which no constant is added as to a weight."""
        variables = {}
        for link in self.links:
            if all(name in arrays for name in link.source_names):
                pieces = tuple(replace(piece, offset=0.0) for piece in link.pieces)
                sources = {piece.index: arrays[piece.source] for piece in pieces}
                variables[link.position] = replace(link, pieces=pieces).assemble(sources.get)
        return {
            key: place.take(variables[place.position])
            for key, place in self.places.items()
            if place.position in variables
        }
