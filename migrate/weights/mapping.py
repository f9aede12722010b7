"""How a new variable is made from legacy ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnn_migrate.weights.variables import Variable

Span = tuple[int, int]


@dataclass(frozen=True)
class Piece:
    """A block of a legacy variable, plus a constant."""

    source: str
    index: int  # of the source, in creation order
    rows: Span | None = None
    columns: Span | None = None
    offset: float = 0.0

    def block_of(self, array: Any) -> Any:
        """A view, which can be assigned to."""
        if self.rows:
            array = array[slice(*self.rows)]
        return array[..., slice(*self.columns)] if self.columns else array


@dataclass(frozen=True)
class Link:
    """A new variable: its pieces, side by side along the last axis."""

    new: str
    index: int  # in creation order
    position: int | None  # in `model.variables()`
    shape: tuple[int, ...]
    pieces: tuple[Piece, ...]
    how: str = "copied"

    @property
    def sources(self) -> set[int]:
        return {piece.index for piece in self.pieces}

    @property
    def source_names(self) -> list[str]:
        return list(dict.fromkeys(piece.source for piece in self.pieces))

    def assemble(self, value_of: Callable[[int], Any]) -> Any:
        sources = {index: value_of(index) for index in self.sources}
        blocks = [piece.block_of(sources[piece.index]) for piece in self.pieces]
        blocks = [b + p.offset if p.offset else b for b, p in zip(blocks, self.pieces, strict=True)]
        whole = blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=-1)
        return np.reshape(whole, self.shape)

    def scatter(self, value: Any, sources: Mapping[int, Any], with_offsets: bool) -> None:
        """The inverse of `assemble`. Gradients take no offsets."""
        start = 0
        for piece in self.pieces:
            block, part = piece.block_of(sources[piece.index]), np.asarray(value)
            if len(self.pieces) > 1:
                part = part[..., start : start + block.shape[-1]]
                start += block.shape[-1]
            block[...] = part.reshape(block.shape) - (piece.offset if with_offsets else 0)


def link(new: Variable, pieces: tuple[Piece, ...], how: str = "copied") -> Link:
    return Link(new.name, new.index, new.position, new.shape, pieces, how)


def link_from_json(data: Mapping[str, Any]) -> Link:
    return Link(**{**data, "pieces": tuple(Piece(**piece) for piece in data["pieces"])})
