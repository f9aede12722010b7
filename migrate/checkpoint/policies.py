"""Converts a checkpoint's policies one by one, and frees the memory of each before it is proven."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.checkpoint import filters
from rnn_migrate.checkpoint.account import Account
from rnn_migrate.checkpoint.assign import assign
from rnn_migrate.checkpoint.behaviour import behaviour_of, keep_action_scale
from rnn_migrate.checkpoint.declared import with_spaces
from rnn_migrate.checkpoint.evidence import notes_on_algorithm
from rnn_migrate.checkpoint.progress import progress_of
from rnn_migrate.checkpoint.result import PolicyResult
from rnn_migrate.checkpoint.saved import SavedCheckpoint
from rnn_migrate.checkpoint.stock import catalog
from rnn_migrate.checkpoint.stock.deliver import StockDelivery, StockWorkers
from rnn_migrate.checkpoint.stock.network import Network
from rnn_migrate.checkpoint.stock.plan import StockPlan
from rnn_migrate.checkpoint.trial import Trial, skips_preprocessors
from rnn_migrate.delivery.behaviour import Behaviour
from rnn_migrate.delivery.deliver import Parcel, Target, deliver
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_formats import SAVER
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.proof.worker.variables import LARGE
from rnn_migrate.runtime.arrays import save_arrays
from rnn_migrate.runtime.filter_files import save_filter
from rnn_migrate.scenario.spaces import Space
from rnn_migrate.weights.variables import Variable

_NO_PARAMS = (
    "There is no params.json, so every setting that the scenario leaves out is taken to be old "
    "RLlib's default. Weights do not show an activation, action clipping or a filter."
)


@contextmanager
def _without_large_initializers(
    prover: Prover, subject: Subject, variables: Sequence[Variable], account: Account
) -> Iterator[None]:
    """To save memory, where the checkpoint fills every large variable of a Keras port."""
    large = {variable.name for variable in variables if np.prod(variable.shape) > LARGE}
    compares_initial_weights = any(variable.reached_by == ("loss",) for variable in variables)
    is_filled = large and large <= account.saved_as.keys()
    if subject.framework or compares_initial_weights or not is_filled:
        yield
        return
    port, job = prover.pool.ports["tf2"], "variables:skip_large_initializers"
    port.call(job, prover.pool.timeout, skips=True)
    try:
        yield
    finally:
        port.call(job, prover.pool.timeout, skips=False)


@dataclass
class Conversion:
    saved: SavedCheckpoint
    target: Target
    folder: Path
    earlier: list[tuple[str, np.ndarray]] = field(default_factory=list)  # what may be shared

    def of_class(
        self, policy_id: str, subject: Subject, trial: Trial, prover: Prover
    ) -> PolicyResult:
        subject, notes = with_spaces(
            subject, lambda tried: self._assign(policy_id, prover.describe(tried).variables, trial)
        )
        (scenario,) = subject.scenarios
        assert scenario.observation
        notes += notes_on_algorithm(self.saved, policy_id, scenario)
        filter_file = self._carry_filter(policy_id, scenario.observation, trial, notes)
        original = prover.describe(subject)
        setup, variables = original.setup, original.variables
        account = self._assign(policy_id, variables, trial)
        progress = progress_of(
            self.saved, self.saved.policies[policy_id], trial, variables, account
        )
        weights = self.folder.with_name(f"{policy_id}.legacy.npz")
        save_arrays(weights, account.arrays.items())
        self._release(policy_id, account)
        words = subject.model.words
        if not setup.is_modelv2:  # Its graph shows what it really reads.
            words = words - {"prev_rewards"} | set(original.unasked)
        behaviour = self._behaviour(trial, setup, setup.config, words, filter_file)
        parcel = Parcel(policy_id, subject, original, behaviour, weights, filter_file, progress)
        with _without_large_initializers(prover, subject, variables, account):
            delivery = deliver(prover, parcel, self.target, self.folder)
        result = PolicyResult(policy_id, delivery, parcel)
        result.delivery.notes += [*notes, *account.notes, *behaviour.notes]
        result.settle(variables, account, self.target)
        return result

    def of_stock(self, policy_id: str, plan: StockPlan, workers: StockWorkers) -> PolicyResult:
        trial, observation, notes = plan.trial, plan.network.observation, list(plan.notes)
        filter_file = self._carry_filter(policy_id, observation, trial, notes)
        variables = catalog.variables_of(plan.network)
        account = self._assign(policy_id, variables, trial)
        steps = StockDelivery(plan, self.saved.path, policy_id, self.folder, workers)
        steps.take(
            self.saved.policies[policy_id],
            account,
            progress_of(self.saved, self.saved.policies[policy_id], trial, variables, account),
        )
        self._release(policy_id, account)
        model = plan.options.model if plan.network.memory else {}
        behaviour = self._behaviour(trial, plan.network, model, {"obs_flat"}, filter_file)
        delivery, comparison = steps.write(self.target, behaviour, filter_file)
        delivery.notes += [*notes, *account.notes, *behaviour.notes]
        result = PolicyResult(policy_id, delivery, stock=steps, comparison=comparison)
        result.settle(variables, account, self.target)
        return result

    def _assign(self, policy_id: str, variables: Sequence[Variable], trial: Trial) -> Account:
        policy = self.saved.policies[policy_id]
        return assign(policy, self.saved.layout, variables, trial, self.earlier)

    def _release(self, policy_id: str, account: Account) -> None:
        is_flat = isinstance(self.saved.policies.pop(policy_id).weights, np.ndarray)
        if self.saved.policies and is_flat:
            self.earlier += account.arrays.items()
        account.arrays.clear()

    def _behaviour(
        self,
        trial: Trial,
        spaces: Setup | Network,
        model: Mapping[str, Any],
        words: Collection[str],
        filter_file: str | None,
    ) -> Behaviour:
        found = behaviour_of(
            trial, spaces.observation, model, words, self.target, bool(filter_file)
        )
        keep_action_scale(found, spaces.action, trial.releases[-1])
        if self.saved.params is None and "model" not in trial.params:
            found.notes.append(_NO_PARAMS)
        return found

    def _carry_filter(
        self, policy_id: str, observation: Space, trial: Trial, notes: list[str]
    ) -> str | None:
        statistics, release = self.saved.policies[policy_id].filter, trial.releases[-1]
        wanted = trial.params.get("observation_filter", "NoFilter")
        if not statistics and wanted != "NoFilter" and self.saved.layout is SAVER:
            raise MigrateError(
                f"params.json names the {wanted}, whose statistics tf.train.Saver does not keep. "
                "Convert Ray's own checkpoint instead"
            )
        if not statistics and wanted != "NoFilter" and self.saved.path.is_dir():
            raise MigrateError(
                f"its config names the {wanted}, whose statistics this folder does not hold. "
                "Convert the whole algorithm's checkpoint instead"
            )
        if not statistics:
            return None
        if observation.kind != "Box" and skips_preprocessors(trial, release):
            raise MigrateError(f"its MeanStdFilter ran over {observation} without a preprocessor")
        filters.check_filter(statistics, observation, release, new_stack=self.target == "rlmodule")
        name = f"{policy_id}.filter.npz"
        statistics = replace(statistics, keeps_type=filters.keeps_type(observation, release))
        save_filter(filters.for_today(statistics, release), self.folder / name)
        notes += filters.notes_on_type(statistics, observation, self.target == "rlmodule")
        notes += filters.notes_on(statistics, release)
        return name
