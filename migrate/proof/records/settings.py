"""How thorough a proof is, and the trials that follow from that."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rnn_migrate.proof.worker.records import Trial

if TYPE_CHECKING:
    from rnn_migrate.proof.records.setup import Setup
    from rnn_migrate.weights.variables import Variable

DEFAULT_SEEDS = 3
DEFAULT_TIMEOUT = 300.0

EVERY_SEED = ("ragged", "over-padded", "training")
FIRST_SEED = ("length 1", "batch 1", "single step", "bounds", "step by step", "long")
LARGE = ("large", "larger")  # for the first seed too, but not for trained weights
VARIATION = ("ragged", "over-padded", "step by step", "training")


@dataclass(frozen=True)
class Plugin:
    """A further port to compare, made in the tf2 worker by `factory(port, **arguments)`."""

    name: str
    factory: str  # "module:function"
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Thoroughness:
    seeds: Sequence[int] = range(DEFAULT_SEEDS)  # each gives other random weights and inputs
    frameworks: Sequence[str] = ("tf2", "tf")
    variations: bool = True  # also try the branches that the config selects
    training: bool = True
    weights: Path | None = None  # trained weights by legacy name, tried beside the seeds
    plugins: Sequence[Plugin] = ()
    long: bool = True  # the 1,000-step sequence, which takes most of a small model's time
    # Writes the weights of a scenario's checkpoint, by legacy name, to the last path.
    load_checkpoint: Callable[[Path, Setup, Sequence[Variable], Path], None] | None = None

    def trials(
        self, recurrent: bool, variation: bool, trained: bool, rollouts: Sequence[Path]
    ) -> list[Trial]:
        """The first trial is always a ragged batch: searches and diagnoses rely on it."""
        full = VARIATION if variation else EVERY_SEED + FIRST_SEED + LARGE
        sets = [(seed, False, EVERY_SEED if n else full) for n, seed in enumerate(self.seeds)]
        sets = sets[:1] if variation else sets
        if trained:
            sets.append((0, True, full))
        skipped = {"training": not self.training, "long": not (recurrent and self.long)}
        trials = []
        for number, (seed, is_trained, cases) in enumerate(sets):
            skipped |= dict.fromkeys(LARGE, is_trained)
            trials += [
                Trial(c, seed, is_trained, None, c == "bounds") for c in cases if not skipped.get(c)
            ]
            for n, path in enumerate(rollouts if number == 0 or is_trained else (), 1):
                trials.append(Trial(f"rollout {n}", seed, is_trained, str(path)))
        return trials
