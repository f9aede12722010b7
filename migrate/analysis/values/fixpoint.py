"""Answers questions whose answers depend on each other, even in a circle."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any


class Fixpoint:
    """An answer is a set that can only grow. Rounds go on until none that was read early grows."""

    def __init__(self) -> None:
        self._known: dict[Hashable, dict[Any, None]] = {}
        self._settled: set[Hashable] = set()
        self._visited: dict[Hashable, bool] = {}  # in this round, and whether still under way
        self._read_early: set[Hashable] = set()
        self._is_stale = False

    def solved(self, key: Hashable, compute: Callable[[], Iterable[Any]]) -> list[Any]:
        if key in self._settled:
            return list(self._known[key])
        if self._visited:
            return self._visit(key, compute)
        try:
            while True:
                self._is_stale = False
                found = self._visit(key, compute)
                if not self._is_stale:
                    self._settled.update(self._visited)
                    return found
                self._visited.clear()
        finally:
            self._visited.clear()
            self._read_early.clear()

    def _visit(self, key: Hashable, compute: Callable[[], Iterable[Any]]) -> list[Any]:
        known = self._known.setdefault(key, {})
        if key not in self._visited:
            self._visited[key], size = True, len(known)
            known.update(dict.fromkeys(compute()))
            self._visited[key] = False
            self._is_stale |= len(known) > size and key in self._read_early
        elif self._visited[key]:
            self._read_early.add(key)
        return list(known)
