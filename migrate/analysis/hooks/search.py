"""Walks over the graph of values. Each variable is one stop, however often it is read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.module import Module

Located = tuple[Module, cst.CSTNode]


@dataclass(frozen=True, eq=False)
class Values:
    """What a variable or an attribute may hold, or a call return."""

    items: Sequence[Located]


Stop = Located | Values
# A property holds of a value if it holds of this many of these stops.
Condition = tuple[int, Sequence[Stop]]
HOLDS: Condition = (0, ())
FAILS: Condition = (1, ())


def spread(
    start: Stop, steps: Callable[[Module, cst.CSTNode], Iterable[Stop]]
) -> Iterator[Located]:
    pending, seen = [start], set()
    while pending:
        if (stop := pending.pop()) not in seen:
            seen.add(stop)
            if isinstance(stop, Values):
                pending += stop.items
            else:
                yield stop
                pending += steps(*stop)


class Property:
    """Remembers its answers, so that asking about every value costs one walk.

    It holds of `Values` if it holds of any item, and never just because of a cycle.
    """

    def __init__(self, condition: Callable[[Module, cst.CSTNode], Condition]) -> None:
        self._condition = condition
        self._known: dict[Stop, bool] = {}

    def __call__(self, module: Module, node: cst.CSTNode) -> bool:
        if (module, node) not in self._known:
            self._solve((module, node))
        return self._known[module, node]

    def _solve(self, start: Stop) -> None:
        lacking: dict[Stop, int] = {}
        users: dict[Stop, list[Stop]] = defaultdict(list)
        pending = [start]
        while pending:
            if (stop := pending.pop()) not in lacking:
                lacking[stop], parts = self._condition_of(stop)
                pending += parts
                for part in parts:
                    users[part].append(stop)
        holding = [stop for stop, count in lacking.items() if not count]
        for stop in holding:
            for user in users[stop]:
                lacking[user] -= 1
                if not lacking[user]:
                    holding.append(user)
        self._known |= {stop: count <= 0 for stop, count in lacking.items()}

    def _condition_of(self, stop: Stop) -> Condition:
        if stop in self._known:
            return HOLDS if self._known[stop] else FAILS
        return (1, stop.items) if isinstance(stop, Values) else self._condition(*stop)
