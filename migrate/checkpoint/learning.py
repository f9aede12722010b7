"""Holds a converted policy's training to that of real old Ray."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

from rnn_migrate.checkpoint.result import PolicyResult
from rnn_migrate.checkpoint.stock.deliver import StockDelivery
from rnn_migrate.checkpoint.stock.verdict import real_ray_config
from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.delivery.training_check.compare import Trainee, TrainingCheck
from rnn_migrate.delivery.training_check.lesson import lesson_for
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.results import Finding
from rnn_migrate.proof.runners.port import port_arguments
from rnn_migrate.training.settings import Training, learning_params

_SEQUENCE = 20  # every release's default `max_seq_len`


def check_training(
    result: PolicyResult, trial: Trial, training: Training, prover: Prover | None, folder: Path
) -> None:
    """Fills in `result.check` and `result.learning`."""
    if not training.recipe or trial.framework == "tf2":
        what = "eager mode" if training.recipe else training.algorithm
        problem = f"the training check does not cover {what}"
        result.learning = Finding(result.policy_id, folder, "unproven", problem)
        return
    target = training.recipe.target
    if stock := result.stock:
        trainee, workers = _of_stock(result, stock, trial, training), stock.workers
        assert workers.legacy
        sides = workers.legacy, workers.for_target(target), workers.scratch
    else:
        assert prover
        trainee, pool = _of_class(result, trial, training), prover.pool
        sides = pool.legacy, pool.ports["tf2"], pool.folder
    result.check = TrainingCheck(trainee, *sides)
    result.learning = result.check.judge(folder, target)


def _of_class(result: PolicyResult, trial: Trial, training: Training) -> Trainee:
    parcel, delivery = result.parcel, result.delivery
    assert parcel and parcel.weights and parcel.subject.new and training.recipe
    subject, setup = parcel.subject, parcel.original.setup
    sequence = setup.config.get("max_seq_len", _SEQUENCE) if parcel.original.state_shapes else None
    is_port = training.recipe.target == "tf"
    return Trainee(
        result.policy_id,
        lesson_for(training, result.policy_id, delivery.entry, sequence),
        setup.for_worker() | {"algorithm": training.recipe.algorithm},
        learning_params(trial.params),
        parcel.weights,
        delivery.layout.carry,
        subject.old.for_worker(setup),
        port_arguments(parcel.subject.new, setup)["target"] if is_port else None,
        delivery.proof.runs[0].state_order,
    )


def _of_stock(
    result: PolicyResult, stock: StockDelivery, trial: Trial, training: Training
) -> Trainee:
    network, entry = stock.network, result.delivery.entry
    sequence = entry["model"]["max_seq_len"] if network.memory else None
    spaces = {"observation": asdict(network.observation), "action": asdict(network.action)}
    return Trainee(
        result.policy_id,
        lesson_for(training, result.policy_id, entry, sequence),
        {"algorithm": training.algorithm, **spaces},
        learning_params(trial.params) | real_ray_config(stock.plan),
        stock.weights_by_variable(),
        stock.carry,
    )
