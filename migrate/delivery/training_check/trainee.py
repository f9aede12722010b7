"""Describes a delivered policy to the training check."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rnn_migrate.delivery.deliver import Delivery, Parcel
from rnn_migrate.delivery.training_check.compare import Trainee
from rnn_migrate.delivery.training_check.lesson import lesson_for
from rnn_migrate.proof.runners.port import port_arguments
from rnn_migrate.training.settings import Training

# What params.json holds of these is only the text of a function or a path.
_NOT_FOR_A_POLICY = ("callbacks", "multiagent", "env", "input", "output", "model")


def trainee_of(
    parcel: Parcel, delivery: Delivery, training: Training, params: Mapping[str, Any]
) -> Trainee:
    """`params` is the old trainer's config, with this policy's overrides."""
    subject, setup, entry = parcel.subject, parcel.original.setup, delivery.entry
    assert parcel.weights and subject.new and training.recipe
    settings = training.settings | training.per_policy.get(parcel.policy_id, {})
    sequence = setup.config.get("max_seq_len", 20) if parcel.original.state_shapes else None
    is_port = training.recipe.target == "tf"
    return Trainee(
        parcel.policy_id,
        lesson_for(training, settings, entry, sequence),
        setup.for_worker() | {"algorithm": training.recipe.algorithm},
        {key: value for key, value in params.items() if key not in _NOT_FOR_A_POLICY},
        parcel.weights,
        delivery.layout.carry,
        subject.old.for_worker(setup),
        port_arguments(subject.new, setup)["target"] if is_port else None,
        delivery.proof.runs[0].state_order,
    )
