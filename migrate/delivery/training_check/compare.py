"""Runs both sides on a lesson, and says where they part."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.delivery.training_check.lesson import Lesson, Round, read_rounds
from rnn_migrate.proof.records.results import Finding
from rnn_migrate.proof.records.settings import DEFAULT_TIMEOUT
from rnn_migrate.proof.runners.process import JobFailure, Worker

Arrays = Mapping[str, np.ndarray]
TERMS = ("total_loss", "policy_loss", "vf_loss", "entropy", "kl")
TERM_TOLERANCE = 2e-4  # of the term's size, or of 1
CHANGE_TOLERANCE = 2e-3  # of the largest change in that array, or in a usual one
_FRAMEWORKS = {"tf": ("tf2", "tf"), "torch": ("torch",), "rlmodule": ("torch",)}
_HEAD = ("Framework", "Rewards", "Compared", "Old Ray", "Today", "Share of tolerance")


@dataclass(frozen=True)
class Trainee:
    """One policy, as each side needs it."""

    policy_id: str
    lesson: Lesson
    setup: Mapping[str, Any]  # for a worker: the algorithm, the spaces and the old model config
    params: Mapping[str, Any]  # the old trainer's config
    weights: Path  # by legacy name
    carry: Callable[[Arrays], Arrays]  # from legacy names to those of the converted weights
    old_class: Mapping[str, Any] | None = None  # None for RLlib's own network
    new_class: Mapping[str, Any] | None = None  # None where the folder holds the source
    state_order: Sequence[int] | None = None  # the new index of each legacy state tensor


@dataclass(frozen=True)
class Gap:
    what: str
    old: float
    new: float
    share: float  # of its tolerance


class TrainingCheck:
    """Old Ray runs once, however many folders are then held to it."""

    def __init__(self, trainee: Trainee, old: Worker, today: Worker, scratch: Path) -> None:
        self.trainee, self._today, self.problem = trainee, today, ""
        scratch = Path(tempfile.mkdtemp(dir=scratch))
        self._task, self._answer = scratch / "task.pickle", scratch / "answer.pickle"
        try:
            self._release = old.call(
                "old_training:record",
                DEFAULT_TIMEOUT,
                target=trainee.old_class,
                setup=trainee.setup,
                config=trainee.params,
                weights=str(trainee.weights),
                plan=asdict(trainee.lesson),
                out=str(self._answer),
            )
        except JobFailure as failure:
            self.problem = f"old Ray could not train the original: {failure}"
            return
        with np.load(trainee.weights) as saved:
            self._sizes = trainee.carry({name: np.abs(x) for name, x in saved.items()})
        recorded = read_rounds(self._answer)
        self._rounds = [
            Round(one["terms"], dict(trainee.carry(one["changes"]))) for one in recorded
        ]
        given = [self._for_today(one) for one in recorded]
        self._task.write_bytes(pickle.dumps((asdict(trainee.lesson), given)))

    def _for_today(self, recorded: dict[str, Any]) -> dict[str, Any]:
        changes, order = recorded.pop("changes"), self.trainee.state_order
        moments = {k: np.full_like(changes[k], x) for k, x in recorded["second_moments"].items()}
        if order:
            for piece in recorded["pieces"]:
                piece["states"] = [piece["states"][old] for old in np.argsort(order)]
        return {**recorded, "second_moments": self.trainee.carry(moments)}

    def judge(self, folder: Path, target: str) -> Finding:
        name = f"{self.trainee.policy_id} under {self.trainee.setup['algorithm']}"
        if self.problem:
            return Finding(name, folder, "unproven", self.problem)
        try:
            found = [gap for each in _FRAMEWORKS[target] for gap in self._gaps(folder, each)]
        except JobFailure as failure:
            return Finding(name, folder, "different", f"today's Ray could not train it: {failure}")
        table = [_HEAD, *_worst_rows(found)]
        failed = [(framework, gap) for framework, _, gap in found if not gap.share <= 1]
        if not failed:
            frameworks = " and ".join(dict.fromkeys(framework for framework, _, _ in found))
            summary = (
                f"the loss, its terms and the update to each weight agree with real Ray "
                f"{self._release} under {frameworks}"
            )
            return Finding(name, folder, "equivalent", summary, table=table)
        lines = {
            gap.what: f"under {framework}, {gap.what} is {gap.new:.6g} and was {gap.old:.6g}"
            for framework, gap in reversed(failed)
        }
        first, *rest = (lines[what] for what in dict.fromkeys(gap.what for _, gap in failed))
        return Finding(name, folder, "different", first, rest[:5], table)

    def _gaps(self, folder: Path, framework: str) -> Iterator[tuple[str, float, Gap]]:
        trainee, out = self.trainee, self._answer
        arguments = {
            "folder": str(folder),
            "policy_id": trainee.policy_id,
            "framework": framework,
            "port": trainee.new_class,
            "setup": trainee.setup,
            "task": str(self._task),
            "out": str(out),
        }
        job = "rnn_migrate.delivery.training_check.today:train"
        if not self._today.call("outside:run", DEFAULT_TIMEOUT, job=job, arguments=arguments):
            return
        rounds = zip(self._rounds, pickle.loads(out.read_bytes()), strict=True)
        for scale, (old, new) in zip(trainee.lesson.reward_scales, rounds, strict=True):
            for gap in (*_term_gaps(old, new), *_change_gaps(old, new, self._sizes)):
                yield framework, scale, gap


def _term_gaps(old: Round, new: Round) -> Iterator[Gap]:
    for before, now in zip(old.terms, new.terms, strict=True):
        for term in (term for term in TERMS if term in before):
            had, has = before[term], now.get(term, np.nan)
            yield Gap(term, had, has, abs(has - had) / (TERM_TOLERANCE * max(abs(had), 1)))


def _change_gaps(old: Round, new: Round, sizes: Arrays) -> Iterator[Gap]:
    largest = {key: float(np.abs(change).max(initial=0)) for key, change in old.changes.items()}
    usual = np.median([size for size in largest.values() if size] or [0])
    for key, has in new.changes.items():
        had = old.changes.get(key, np.zeros_like(has))
        # Each step rounds the weight itself, to which a forget bias may have been added.
        rounding = len(old.terms) * np.spacing(np.float32(sizes.get(key, 0) + 1))
        allowed = CHANGE_TOLERANCE * max(largest.get(key, 0), usual) + rounding
        if (shares := np.abs(has - had) / allowed).size:
            worst = np.unravel_index(np.argmax(shares), shares.shape)
            yield Gap(f"the update to {key}", had[worst], has[worst], shares[worst])


def _worst_rows(found: Sequence[tuple[str, float, Gap]]) -> list[tuple[str, ...]]:
    worst: dict[tuple[str, str], tuple[float, Gap]] = {}
    for framework, scale, gap in found:
        key = framework, gap.what
        if key not in worst or not gap.share <= worst[key][1].share:
            worst[key] = scale, gap
    return [
        (
            framework,
            f"about {scale:g}",
            what,
            f"{gap.old:.6g}",
            f"{gap.new:.6g}",
            f"{gap.share:.2f}",
        )
        for (framework, what), (scale, gap) in worst.items()
    ]
