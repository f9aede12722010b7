"""Converts a checkpoint: read it, fill the legacy model, prove the port, and write the result."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.checkpoint import filters
from rnn_migrate.checkpoint.account import DEAD, LOSS_ONLY, Account, Unused
from rnn_migrate.checkpoint.assign import assign
from rnn_migrate.checkpoint.behaviour import behaviour_of, training_for
from rnn_migrate.checkpoint.choose import choose
from rnn_migrate.checkpoint.declared import with_spaces
from rnn_migrate.checkpoint.saved import SAVER, SavedCheckpoint
from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.delivery.config_file import write_config
from rnn_migrate.delivery.deliver import Delivery, Parcel, Target, deliver
from rnn_migrate.delivery.staging import publish, staged
from rnn_migrate.delivery.training_check.compare import TrainingCheck
from rnn_migrate.delivery.training_check.trainee import trainee_of
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.results import Finding
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.proof.runners.original import Original
from rnn_migrate.runtime.arrays import save_arrays
from rnn_migrate.runtime.filter_files import save_filter
from rnn_migrate.training.settings import Training

ACCOUNT_FORMAT = 1
_NO_PARAMS = (
    "There is no params.json, so every setting that the scenario leaves out is taken to be old "
    "RLlib's default. Weights do not show an activation, action clipping or a filter."
)


@dataclass(frozen=True)
class Mapped:
    name: str  # the legacy variable's
    saved_as: str  # its name in the checkpoint, or its place in the flat vector
    size: int
    into: list[str]


@dataclass
class PolicyResult:
    parcel: Parcel
    delivery: Delivery
    mapped: list[Mapped] = field(default_factory=list)
    unused: list[Unused] = field(default_factory=list)
    fresh: list[str] = field(default_factory=list)  # new variables that nothing was saved for
    training: Training | None = None  # of the whole trial, once it is written
    check: TrainingCheck | None = None
    learning: Finding | None = None  # what that check found

    @property
    def policy_id(self) -> str:
        return self.parcel.policy_id

    def account(self) -> dict[str, Any]:
        return {
            "mapped": [asdict(item) for item in self.mapped],
            "unused": [asdict(item) for item in self.unused],
            "initialised_afresh": self.fresh,
            "notes": self.delivery.notes,
        }


@dataclass(frozen=True)
class Destination:
    folder: Path
    target: Target = "tf"
    native: bool = False  # also write what `Policy.from_checkpoint` opens
    check_training: bool = False  # needs a prover with real old Ray


def convert(
    saved: SavedCheckpoint,
    subjects: Sequence[Subject],
    prover: Prover,
    out: Destination,
    from_ray: RayVersion | None = None,
) -> list[PolicyResult]:
    """Writes `out` only if every policy is proven. Empties `saved.policies` to free its memory."""
    plans = {}
    for policy_id in saved.policies:
        with _about(saved, policy_id):
            plans[policy_id] = choose(saved, policy_id, subjects, from_ray)
    with staged(out.folder) as folder:
        prover.warm_up()
        conversion, results = _Conversion(saved, prover, out.target, folder), []
        for policy_id, (subject, trial) in plans.items():
            with _about(saved, policy_id):
                results.append(conversion.convert_policy(policy_id, subject, trial))
        if all(result.delivery.proof.verdict == "equivalent" for result in results):
            trials = {policy_id: trial for policy_id, (_, trial) in plans.items()}
            training = _training(results, trials, saved, out.target)
            _finish(results, training, saved, prover, out, folder)
            publish(folder, out.folder)
            for result in results if out.check_training else ():
                params = trials[result.policy_id].params
                trainee = trainee_of(result.parcel, result.delivery, training, params)
                result.check = TrainingCheck(prover.pool, trainee)
                result.learning = result.check.judge(out.folder, out.target)
    return results


def _training(
    results: Sequence[PolicyResult], trials: dict[str, Trial], saved: SavedCheckpoint, target: str
) -> Training:
    setups = [result.parcel.original.setup for result in results]
    actions = [setup.action for setup in setups]
    training = training_for(saved.params, trials, setups[0].ray, "tf", target, actions)
    for result in results:
        result.training = training
        result.delivery.proof.warnings += [*result.delivery.notes, *training.notes]
    return training


@contextmanager
def _about(saved: SavedCheckpoint, policy_id: str) -> Iterator[None]:
    try:
        yield
    except MigrateError as error:
        message = f"cannot convert policy {policy_id!r} of {saved.path}: {error}"
        raise MigrateError(message.removesuffix(".") + ".") from None


def _check_filter(saved: SavedCheckpoint, policy_id: str, subject: Subject, target: Target) -> None:
    statistics, observation = saved.policies[policy_id].filter, subject.scenarios[0].observation
    if statistics and observation:
        filters.check_filter(statistics, observation, new_stack=target == "rlmodule")
    wanted = (saved.params or {}).get("observation_filter", "NoFilter")
    if not statistics and wanted != "NoFilter" and saved.layout is SAVER:
        raise MigrateError(
            f"params.json names the {wanted}, whose statistics tf.train.Saver does not keep. "
            "Convert Ray's own checkpoint instead"
        )


@dataclass
class _Conversion:
    saved: SavedCheckpoint
    prover: Prover
    target: Target
    folder: Path
    earlier: list[tuple[str, np.ndarray]] = field(default_factory=list)  # what may be shared

    def convert_policy(self, policy_id: str, subject: Subject, trial: Trial) -> PolicyResult:
        subject, notes = with_spaces(subject, lambda tried: self._assign(policy_id, tried, trial))
        _check_filter(self.saved, policy_id, subject, self.target)
        parcel, account = self._pack(policy_id, subject, trial)
        delivery = deliver(self.prover, parcel, self.target, self.folder)
        delivery.notes += [*notes, *account.notes, *parcel.behaviour.notes]
        delivery.notes += [_NO_PARAMS] if self.saved.params is None else []
        return _settle(parcel, account, delivery, self.target)

    def _assign(self, policy_id: str, subject: Subject, trial: Trial) -> tuple[Original, Account]:
        original, policy = self.prover.describe(subject), self.saved.policies[policy_id]
        return original, assign(policy, self.saved.layout, original.variables, trial, self.earlier)

    def _pack(self, policy_id: str, subject: Subject, trial: Trial) -> tuple[Parcel, Account]:
        """Moves a policy's numbers from memory to files."""
        original, account = self._assign(policy_id, subject, trial)
        policy = self.saved.policies.pop(policy_id)
        weights = self.folder.with_name(f"{policy_id}.legacy.npz")
        save_arrays(weights, account.arrays.items())
        if self.saved.policies and isinstance(policy.weights, np.ndarray):
            self.earlier += account.arrays.items()
        account.arrays.clear()
        filter_file = None
        if policy.filter:
            filter_file = f"{policy_id}.filter.npz"
            save_filter(filters.for_today(policy.filter), self.folder / filter_file)
            account.notes += filters.notes_on(policy.filter)
        setup, words = original.setup, subject.model.words
        behaviour = behaviour_of(
            trial, setup.observation, setup.config, words, self.target, bool(filter_file)
        )
        return Parcel(policy_id, subject, original, behaviour, weights, filter_file), account


def _settle(parcel: Parcel, account: Account, delivery: Delivery, target: Target) -> PolicyResult:
    """Says of each of the legacy model's variables where it went."""
    result = PolicyResult(parcel, delivery, unused=account.unused)
    for variable in parcel.original.variables:
        name, size = variable.name, math.prod(variable.shape)
        into = delivery.sources.get(name, [])
        if name not in account.saved_as:
            result.fresh += into
        elif into:
            result.mapped.append(Mapped(name, account.saved_as[name], size, into))
        elif variable.reached_by != ("loss",):
            result.unused.append(Unused(name, size, DEAD))
        elif target == "tf" and delivery.proof.verdict == "equivalent":
            raise MigrateError(f"custom_loss trained {name}, which has no place in the new model")
        else:
            result.unused.append(Unused(name, size, LOSS_ONLY))
    return result


def _finish(
    results: Sequence[PolicyResult],
    training: Training,
    saved: SavedCheckpoint,
    prover: Prover,
    out: Destination,
    folder: Path,
) -> None:
    account = {
        "format": ACCOUNT_FORMAT,
        "checkpoint": str(saved.path),
        "params": saved.params_file and str(saved.params_file),
        "layout": saved.layout.description,
        "policies": {result.policy_id: result.account() for result in results},
    }
    (folder / "account.json").write_text(json.dumps(account, indent=2) + "\n", "utf-8")
    entries = {result.policy_id: result.delivery.entry for result in results}
    write_config(folder, out.target, entries, training)
    if out.native:
        for result in results:
            prover.run_on_port(
                result.parcel.subject,
                result.delivery.proof.runs[0],
                "rnn_migrate.delivery.jobs:write_native",
                folder=str(folder),
                policy_id=result.policy_id,
            )
        write_config(folder, out.target, entries, training)  # lists the new folders too
