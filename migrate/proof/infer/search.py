"""Tries guesses until the original runs, going on from whichever got furthest through its code."""

from __future__ import annotations

import heapq
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rnn_migrate.proof.infer.guesser import Guess, Guesser
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.proof.runners.process import JobFailure
from rnn_migrate.proof.worker.records import Description, Failure

PATIENCE = 80  # guesses in a row that get no further
SECOND_CHANGE = 10  # how many single changes are tried before one on top of another
# No space or option mends these.
HOPELESS = ("ModuleNotFoundError", "ImportError", "SyntaxError", "IndentationError", "TabError")


@dataclass(frozen=True)
class Found:
    setup: Setup
    original: Description
    assumed: list[str]


def search(guesser: Guesser, attempt: Callable[[Setup], dict[str, Any]], seconds: float) -> Found:
    """`attempt` gives the "original", or a "failure" with the "progress" that came before it."""
    queue = _Queue(guesser)
    without_loss: Found | None = None  # the first that runs, though its custom_loss does not
    failures: dict[tuple[int, str], Setup] = {}
    furthest, tried, stalled, deadline = -1, 0, 0, time.monotonic() + seconds
    for guess, setup, progress_before, cost in queue:
        outcome = attempt(setup)
        if "original" in outcome:
            found = Found(
                setup, Description.from_json(outcome["original"]), list(guesser.assumptions(guess))
            )
            if not outcome["failure"]:
                return found
            without_loss = without_loss or found
        failure, progress = Failure(**outcome["failure"]), outcome["progress"]
        if failure.kind in HOPELESS and not without_loss:
            raise JobFailure(failure)
        tried, stalled = tried + 1, 0 if progress > furthest else stalled + 1
        furthest = max(furthest, progress)
        # The same failure again shows that the change was beside the point.
        if (key := (progress, str(failure))) not in failures:
            failures[key] = setup
            cost = cost + SECOND_CHANGE if progress <= progress_before else 0
            queue.add(guesser.changes(guess, failure), progress, cost)
        if stalled == PATIENCE or time.monotonic() > deadline:
            break
    if without_loss:
        return without_loss
    (_, cause), setup = max(failures.items(), key=lambda entry: entry[0][0])
    raise JobFailure(
        f"{tried} guesses at its spaces and options failed, so write a scenario. The best, with "
        f"observation {setup.observation} and action {setup.action}, gave {cause}"
    )


class _Queue:
    """The first guesses, and then changes to those that got furthest, the likeliest first."""

    def __init__(self, guesser: Guesser) -> None:
        self._guesser, self._order = guesser, itertools.count()
        self._heap: list[tuple[int, int, int, Guess]] = []

    def add(self, guesses: Iterator[Guess], progress: int, cost: int) -> None:
        for rank, guess in enumerate(guesses, cost + 1):
            heapq.heappush(self._heap, (-progress, rank, next(self._order), guess))

    def __iter__(self) -> Iterator[tuple[Guess, Setup, int, int]]:
        seen, first = set(), self._guesser.first_guesses()
        while first or self._heap:
            setback, cost, _, guess = (
                (0, 0, 0, first.pop(0)) if first else heapq.heappop(self._heap)
            )
            setup = self._guesser.setup_for(guess)
            if repr(setup) not in seen:
                seen.add(repr(setup))
                yield guess, setup, -setback, cost
