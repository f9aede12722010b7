"""Exports models that have no checkpoint, laid out as a converted checkpoint is."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rnn_migrate.delivery.behaviour import Behaviour
from rnn_migrate.delivery.config_file import write_config
from rnn_migrate.delivery.deliver import Delivery, Parcel, Target, deliver
from rnn_migrate.delivery.staging import publish, staged
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.algorithms import RUNS_ON
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.training.settings import Training, training_of


@dataclass(frozen=True)
class Export:
    subject: Subject
    folder: Path
    delivery: Delivery | None  # None if it could not even be tried
    failure: str = ""


def export_all(
    subjects: Sequence[Subject], prover: Prover, target: Target, out: Path
) -> Iterator[Export]:
    """Each model under each of its scenarios. Where there are several, each gets a folder."""
    singles = [
        replace(subject, scenarios=subject.scenarios[index : index + 1])
        for subject in subjects
        for index in range(len(subject.scenarios) or 1)
    ]
    prover.warm_up()
    seen: Counter[str] = Counter()
    for subject in singles:
        name = subject.model.name
        seen[name] += 1
        numbered = name if seen[name] == 1 else f"{name}-{seen[name]}"
        yield _export(subject, prover, target, out if len(singles) == 1 else out / numbered)


def _export(subject: Subject, prover: Prover, target: Target, out: Path) -> Export:
    with staged(out) as folder:
        try:
            parcel = Parcel(DEFAULT_POLICY, subject, prover.describe(subject), Behaviour())
            delivery = deliver(prover, parcel, target, folder)
        except MigrateError as error:  # one model's trouble does not stop the others
            return Export(subject, out, None, str(error))
        if delivery.proof.verdict == "equivalent":
            delivery.notes += parcel.original.assumed
            write_config(
                folder, target, {DEFAULT_POLICY: delivery.entry}, _training(parcel, target)
            )
            publish(folder, out)
    return Export(subject, out, delivery)


def _training(parcel: Parcel, target: Target) -> Training:
    """With no trial to read, the algorithm's defaults in the scenario's release."""
    setup = parcel.original.setup
    if setup.algorithm not in RUNS_ON:
        return Training(setup.algorithm, None, {})
    is_gaussian = any(leaf.kind == "Box" for leaf in setup.action.leaves())
    return training_of(setup.algorithm, setup.ray, "tf", target, {}, None, is_gaussian)
