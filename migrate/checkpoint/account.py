"""Where every number of a checkpoint went."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.weights.variables import Variable

SCALAR = "a scalar of the algorithm"
OPTIMIZER = "optimizer state"
DEAD = "in a layer that no output uses"
TARGET = "in the target network, which starts again as a copy"
LOSS_ONLY = "used only by custom_loss, which is not exported"
USUAL_CAUSES = (
    "The usual causes are a wrong Ray version, algorithm, observation or action space, "
    "vf_share_layers or model option in the scenario"
)


@dataclass(frozen=True)
class Unused:
    name: str
    size: int
    reason: str


@dataclass
class Account:
    """The legacy model's variables, filled from one saved policy."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # by the legacy variable's name
    saved_as: dict[str, str] = field(default_factory=dict)  # likewise
    unused: list[Unused] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    kl_coeff: float | None = None  # where it was saved among the weights
    resumed: list[str] = field(default_factory=list)  # the optimizer's arrays that are carried over


def was_trained(variable: Variable, trial: Trial) -> bool:
    """Whether the algorithm's loss reached a variable. A checkpoint holds all that it did."""
    reached = set(variable.reached_by)
    return bool(reached & {"logits", "loss"} or ("values" in reached and trial.trained_values))
