"""Converts a checkpoint: plan each policy, prove it with its weights, and write the result."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from rnn_migrate.checkpoint.behaviour import training_for
from rnn_migrate.checkpoint.choose import choose, has_own_class
from rnn_migrate.checkpoint.learning import check_training
from rnn_migrate.checkpoint.policies import Conversion
from rnn_migrate.checkpoint.result import PolicyResult
from rnn_migrate.checkpoint.saved import SavedCheckpoint
from rnn_migrate.checkpoint.stock.deliver import StockWorkers
from rnn_migrate.checkpoint.stock.plan import StockPlan, plan
from rnn_migrate.checkpoint.trial import ACTION_KEYS, Trial, merged
from rnn_migrate.delivery.config_file import write_config
from rnn_migrate.delivery.deliver import Target
from rnn_migrate.delivery.staging import publish, staged
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_formats import has_connectors
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.scenario.record import Scenario
from rnn_migrate.scenario.spaces import parse_space
from rnn_migrate.training.settings import Training

ACCOUNT_FORMAT = 1
# The written model holds DQN's heads and gives the Q-values, so RLlib must add none.
_NO_Q_HEADS = {"hiddens": [], "dueling": False}
Plan = StockPlan | tuple[Subject, Trial]


@dataclass(frozen=True)
class Destination:
    folder: Path
    target: Target = "tf"
    native: bool = False  # also write what `Policy.from_checkpoint` opens
    check_training: bool = False  # needs real old Ray


def convert(
    saved: SavedCheckpoint,
    subjects: Sequence[Subject],
    prover: Prover | None,
    out: Destination,
    from_ray: RayVersion | None = None,
    scenarios: Sequence[Scenario] = (),
    workers: StockWorkers | None = None,
) -> list[PolicyResult]:
    """Writes `out` only if every policy is proven. Empties `saved.policies` to free its memory.

    `subjects` need a prover. `scenarios` and `workers` serve RLlib's own networks.
    """
    own = [scenario for scenario in scenarios if not scenario.model]
    plans: dict[str, Plan] = {}
    for policy_id in saved.policies:
        with _about(saved, policy_id):
            if has_own_class(saved, policy_id, subjects, own):
                plans[policy_id] = choose(saved, policy_id, subjects, from_ray)
            else:
                plans[policy_id] = _checked(plan(saved, policy_id, own, from_ray), out)
    trials = {name: p.trial if isinstance(p, StockPlan) else p[1] for name, p in plans.items()}
    _check_one_algorithm(saved, trials)
    with (
        staged(out.folder) as folder,
        nullcontext(workers) if workers else StockWorkers() as workers,
    ):
        conversion, results = Conversion(saved, out.target, folder), []
        for policy_id, chosen in plans.items():
            with _about(saved, policy_id):
                if isinstance(chosen, StockPlan):
                    results.append(conversion.of_stock(policy_id, chosen, workers))
                else:
                    assert prover
                    if chosen[0].framework != "torch":
                        prover.warm_up()
                    results.append(conversion.of_class(policy_id, *chosen, prover))
        if any(result.delivery.proof.verdict != "equivalent" for result in results):
            return results
        _check_one_way_to_act(results, trials, out.target)
        training = _training(results, trials, saved, out.target)
        _write_account(results, saved, folder)
        entries = {result.policy_id: result.delivery.entry for result in results}
        write_config(folder, out.target, entries, training)
        if out.native:
            for result in results:
                _write_native(result, prover, workers, out.target, folder)
            write_config(folder, out.target, entries, training)  # lists the new folders too
        publish(folder, out.folder)
        for result in results if out.check_training else ():
            check_training(result, trials[result.policy_id], training, prover, out.folder)
    return results


@contextmanager
def _about(saved: SavedCheckpoint, policy_id: str) -> Iterator[None]:
    try:
        yield
    except MigrateError as error:
        message = f"cannot convert policy {policy_id!r} of {saved.path}: {error}"
        raise MigrateError(
            message if "\n" in message else message.removesuffix(".") + "."
        ) from None


def _checked(chosen: StockPlan, out: Destination) -> StockPlan:
    if out.native and chosen.network.is_q:
        raise MigrateError("--native writes a policy of PPO's, and this is one of DQN's")
    return chosen


def _check_one_algorithm(saved: SavedCheckpoint, trials: Mapping[str, Trial]) -> None:
    kinds = {trial.algorithm == "DQN": name for name, trial in trials.items()}
    if len(kinds) > 1:
        raise MigrateError(
            f"in {saved.path}, {kinds[True]!r} is a DQN and {kinds[False]!r} is not, so no one "
            "algorithm can train both. Convert them apart, with --policy."
        )


def _check_one_way_to_act(
    results: Sequence[PolicyResult], trials: Mapping[str, Trial], target: str
) -> None:
    """Only the old API stack's connectors clip and scale each policy's actions in its own way."""
    entries = [result.delivery.entry for result in results]
    with_box = [entry for entry in entries if "Box" in entry["action_space"]]
    ways = {tuple(entry[key] for key in ACTION_KEYS) for entry in with_box}
    had_connectors = all(has_connectors(trial.releases[-1]) for trial in trials.values())
    if len(ways) > 1 and (target == "rlmodule" or not had_connectors):
        advice = "--to torch" if had_connectors else "one at a time, with --policy"
        raise MigrateError(
            f"the policies differ in {' or '.join(ACTION_KEYS)}. Convert them {advice}."
        )


def _training(
    results: Sequence[PolicyResult], trials: dict[str, Trial], saved: SavedCheckpoint, target: str
) -> Training:
    first = trials[results[0].policy_id]
    ray = results[0].parcel.original.setup.ray if results[0].parcel else first.releases[-1]
    common = first.params if saved.params is None or saved.path.is_dir() else saved.params
    if first.algorithm == "DQN":
        common = merged(common, _NO_Q_HEADS)
        trials = {n: replace(t, params=merged(t.params, _NO_Q_HEADS)) for n, t in trials.items()}
    actions = [parse_space(result.delivery.entry["action_space"]) for result in results]
    training = training_for(common, trials, ray, first.framework, target, actions)
    training.notes.extend(f"{part.capitalize()} is not carried over." for part in saved.ignored)
    for result in results:
        result.training = training
        result.delivery.proof.warnings += [*result.delivery.notes, *training.notes]
    return training


def _write_account(results: Sequence[PolicyResult], saved: SavedCheckpoint, folder: Path) -> None:
    account = {
        "format": ACCOUNT_FORMAT,
        "checkpoint": str(saved.path),
        "params": saved.params_file and str(saved.params_file),
        "layout": saved.layout.description,
        "policies": {result.policy_id: result.account() for result in results},
    }
    (folder / "account.json").write_text(json.dumps(account, indent=2) + "\n", "utf-8")


def _write_native(
    result: PolicyResult, prover: Prover | None, workers: StockWorkers, target: Target, folder: Path
) -> None:
    if not (prover and result.parcel):
        workers.run(target, "write_native", (folder, result.policy_id))
        return
    prover.run_on_port(
        result.parcel.subject,
        result.delivery.proof.runs[0],
        "rnn_migrate.delivery.jobs:write_native",
        folder=str(folder),
        policy_id=result.policy_id,
    )
