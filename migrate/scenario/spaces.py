"""Observation and action spaces as plain data, so that no gym is needed to talk about them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

SpaceKind = Literal["Box", "Discrete", "MultiDiscrete", "MultiBinary", "Dict", "Tuple"]


@dataclass(frozen=True)
class Space:
    kind: SpaceKind
    shape: tuple[int, ...] = ()  # Box and MultiBinary
    low: Any = None  # Box: a number, or nested lists of `shape`
    high: Any = None
    dtype: str = "float32"  # Box
    sizes: tuple[int, ...] = ()  # Discrete has one, MultiDiscrete one per entry
    keys: tuple[str, ...] = ()  # Dict, sorted as gym sorts them
    children: tuple[Space, ...] = ()  # Dict and Tuple

    def leaves(self) -> Iterator[Space]:
        if self.kind in ("Dict", "Tuple"):
            for child in self.children:
                yield from child.leaves()
        else:
            yield self
