"""What became of one policy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from rnn_migrate.checkpoint.account import DEAD, LOSS_ONLY, Account, Unused
from rnn_migrate.checkpoint.stock.deliver import StockDelivery
from rnn_migrate.delivery.deliver import Delivery, Parcel
from rnn_migrate.delivery.training_check.compare import TrainingCheck
from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.records.results import Finding
from rnn_migrate.training.settings import Training
from rnn_migrate.weights.variables import Variable


@dataclass(frozen=True)
class Mapped:
    name: str  # the legacy variable's
    saved_as: str  # its name in the checkpoint, or its place in the flat vector
    size: int
    into: list[str]


@dataclass
class PolicyResult:
    policy_id: str
    delivery: Delivery
    parcel: Parcel | None = None  # of a custom model
    stock: StockDelivery | None = None  # of one of RLlib's own networks
    comparison: Finding | None = None  # of one of RLlib's own, in place of a proof's runs
    mapped: list[Mapped] = field(default_factory=list)
    unused: list[Unused] = field(default_factory=list)
    resumed: list[str] = field(default_factory=list)  # the training state that is carried over
    fresh: list[str] = field(default_factory=list)  # new variables that nothing was saved for
    training: Training | None = None  # of the whole trial, once it is written
    check: TrainingCheck | None = None
    learning: Finding | None = None  # what that check found

    def account(self) -> dict[str, Any]:
        return {
            "mapped": [asdict(item) for item in self.mapped],
            "resumed": self.resumed,
            "unused": [asdict(item) for item in self.unused],
            "initialised_afresh": self.fresh,
            "notes": self.delivery.notes,
        }

    def settle(self, variables: Sequence[Variable], account: Account, target: str) -> None:
        """Says of each of the legacy model's variables where it went."""
        self.unused, self.resumed = account.unused, account.resumed
        for variable in variables:
            name, size = variable.name, math.prod(variable.shape)
            into = self.delivery.sources.get(name, [])
            if name not in account.saved_as:
                self.fresh += into
            elif into:
                self.mapped.append(Mapped(name, account.saved_as[name], size, into))
            elif variable.reached_by != ("loss",):
                self.unused.append(Unused(name, size, DEAD))
            elif target == "tf" and self.delivery.proof.verdict == "equivalent":
                raise MigrateError(
                    f"custom_loss trained {name}, which has no place in the new model"
                )
            else:
                self.unused.append(Unused(name, size, LOSS_ONLY))
