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
        self._unsettled_reads = 0

    def solved(self, key: Hashable, compute: Callable[[], Iterable[Any]]) -> list[Any]:
        self.ask(key, compute)
        return list(self._known[key])

    def ask(self, key: Hashable, compute: Callable[[], Iterable[Any]]) -> None:
        """For one who keeps the answer in a form of their own."""
        if key in self._settled:
            return None
        if self._visited:
            return self._visit(key, compute)
        try:
            while True:
                self._is_stale = False
                self._visit(key, compute)
                if not self._is_stale:
                    return self._settled.update(self._visited)
                self._visited.clear()
        finally:
            self._visited.clear()
            self._read_early.clear()

    def _visit(self, key: Hashable, compute: Callable[[], Iterable[Any]]) -> None:
        is_under_way = self._visited.get(key)
        if is_under_way is None:
            known = self._known.setdefault(key, {})
            self._visited[key], size, reads = True, len(known), self._unsettled_reads
            known.update(dict.fromkeys(compute()))
            self._visited[key] = False
            self._is_stale |= len(known) > size and key in self._read_early
            if reads == self._unsettled_reads:  # It rests on nothing that another round can change.
                return self._settled.add(key)
        elif is_under_way:
            self._read_early.add(key)
        self._unsettled_reads += 1
