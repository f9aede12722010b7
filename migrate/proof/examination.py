"""What a check is given, and the lists that the modules in checks/ put themselves on."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from rnn_migrate.proof.comparison import Comparison
from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.results import Check
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.runners.port import BuiltPort
from rnn_migrate.weights.mapping import Link
from rnn_migrate.weights.variables import Variable


@dataclass(frozen=True)
class Examination:
    """A port that has repeated the original's trials under one framework."""

    take: Take
    port: BuiltPort
    links: Sequence[Link]
    comparison: Comparison

    def live_pairs(self) -> Iterator[tuple[Variable, Variable]]:
        """Each variable that the original reads, with its partner in the port."""
        for link in self.links:
            if (old := self.take.variables[link.pieces[0].index]).reached_by:
                yield old, self.port.variables[link.index]


Checker = Callable[[Examination], Iterator[Check]]
Caveat = Callable[[Take, Thoroughness], Iterator[str]]
CHECKERS: list[Checker] = []
CAVEATS: list[Caveat] = []


def checker(function: Checker) -> Checker:
    CHECKERS.append(function)
    return function


def caveat(function: Caveat) -> Caveat:
    """Its sentences are listed as not checked."""
    CAVEATS.append(function)
    return function


def load_checks() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).with_name("checks"))]):
        import_module(f"rnn_migrate.proof.checks.{module.name}")
    # The outputs come first, since a verdict names the first failure.
    for functions in (CHECKERS, CAVEATS):
        functions.sort(key=lambda one: (not one.__module__.endswith(".outputs"), one.__module__))
