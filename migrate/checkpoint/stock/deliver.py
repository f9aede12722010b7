"""Writes one of RLlib's own networks with its weights, and checks what was written."""

from __future__ import annotations

import contextlib
import json
import pickle
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from rnn_migrate.checkpoint.account import Account
from rnn_migrate.checkpoint.saved import Arrays, SavedPolicy
from rnn_migrate.checkpoint.stock import catalog, layouts, reference
from rnn_migrate.checkpoint.stock.job import StockJob
from rnn_migrate.checkpoint.stock.plan import StockPlan
from rnn_migrate.checkpoint.stock.verdict import Expected, judge, real_ray_config
from rnn_migrate.delivery.behaviour import Behaviour
from rnn_migrate.delivery.config_file import policy_entry
from rnn_migrate.delivery.deliver import Delivery, Target, as_filtered, export_order
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge import stock_networks as known
from rnn_migrate.knowledge.checkpoint_formats import format_range
from rnn_migrate.proof.records.results import Finding, Proof
from rnn_migrate.proof.records.settings import DEFAULT_TIMEOUT
from rnn_migrate.proof.runners.process import JobFailure, Worker
from rnn_migrate.proof.worker.stock import draw_inputs
from rnn_migrate.runtime.arrays import save_arrays
from rnn_migrate.runtime.progress_files import Adam, Progress, save_progress


class StockWorkers:
    """The processes that write networks, and the user's old Ray. Each starts when it is needed."""

    def __init__(self, legacy_python: str | None = None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="rnn-migrate-")
        self.scratch = Path(self._scratch.name)
        stack = self.scratch / "stack.txt"
        self.legacy = Worker("bare", stack, legacy_python) if legacy_python else None
        self._keras, self._torch = Worker("bare", stack), Worker("bare", stack)
        # RLlib imports every framework that it finds, which takes seconds.
        self._keras.environment["RLLIB_TEST_NO_TORCH_IMPORT"] = "1"
        self._torch.environment["RLLIB_TEST_NO_TF_IMPORT"] = "1"

    def for_target(self, target: str) -> Worker:
        return self._keras if target == "tf" else self._torch

    def run(self, target: Target, name: str, argument: object) -> Any:
        """One of the functions in `job`."""
        request = self.scratch / "request.pkl"
        request.write_bytes(pickle.dumps(argument))
        worker = self.for_target(target)
        function = f"rnn_migrate.checkpoint.stock.job:{name}"
        with _failing("the new model cannot be written"):
            return worker.call(
                "stock:run", DEFAULT_TIMEOUT, function=function, argument=str(request)
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for worker in filter(None, (self.legacy, self._keras, self._torch)):
            worker.close()
        self._scratch.cleanup()


class StockDelivery:
    """In two steps, so that the checkpoint's numbers can leave memory between them."""

    _expected: Expected
    _progress: Progress  # whose moments are in files
    _moves: dict[str, layouts.Move]  # by key in the written weights

    def __init__(
        self, plan: StockPlan, checkpoint: Path, policy_id: str, folder: Path, workers: StockWorkers
    ) -> None:
        self.plan, self.network, self.checkpoint = plan, plan.network, checkpoint
        self.policy_id, self.folder, self.workers = policy_id, folder, workers

    def _aside(self, what: str) -> Path:
        return self.folder.with_name(f"{self.policy_id}.{what}.npz")

    def _by_saved_name(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        prefix = catalog.variable_name(self.network, "")
        return {name.removeprefix(prefix): array for name, array in arrays.items()}

    def take(self, policy: SavedPolicy, account: Account, progress: Progress) -> None:
        """Files the weights and moments, and finds what the old network makes of some inputs."""
        network, weights = self.network, self._by_saved_name(account.arrays)
        save_arrays(self._aside("legacy"), weights.items())
        if adam := progress.adam:
            for which, moments in (("first", adam.first), ("second", adam.second)):
                save_arrays(self._aside(which), self._by_saved_name(moments).items())
        self._progress = replace(progress, adam=adam and Adam(adam.steps, {}, {}))
        seen = as_filtered(network.observation) if policy.filter else network.observation
        spaces = {"observation": asdict(seen), "action": asdict(network.action)}
        state = [network.memory.units] * 2 if network.memory else []
        inputs, _ = draw_inputs(state_sizes=state, **spaces)
        save_arrays(self._aside("inputs"), inputs.items())
        computed = reference.answers(network, weights, inputs)
        # What rounding alone can do, seen by moving every input by its last bit.
        nudged = {**inputs, "obs": np.nextafter(inputs["obs"], np.float32(np.inf))}
        noise = reference.answers(network, weights, nudged)
        self._expected = Expected(computed, noise, *self._ask_old_ray(policy, spaces))

    def _ask_old_ray(self, policy: SavedPolicy, spaces: dict[str, Any]) -> tuple[Arrays, str]:
        if not self.workers.legacy:
            return {}, ""
        held = policy.weights if isinstance(policy.weights, Mapping) else {"flat": policy.weights}
        save_arrays(self._aside("saved"), held.items())
        files = {"weights": str(self._aside("saved")), "out": str(self._aside("real"))}
        config = real_ray_config(self.plan)
        with _failing("old Ray cannot run it"):
            release = self.workers.legacy.call(
                "stock:record",
                DEFAULT_TIMEOUT,
                algorithm=self.plan.trial.algorithm,
                config=config,
                policy_id=policy.id,
                **spaces,
                **files,
            )
        with np.load(files["out"]) as answers:
            return dict(answers), release

    def write(
        self, target: Target, behaviour: Behaviour, filter_file: str | None
    ) -> tuple[Delivery, Finding]:
        network, options, checkpoint = self.network, self.plan.options, self.checkpoint
        usual = dict.fromkeys(known.PREVIOUS_STEP_KEYS, False) | known.DEFAULTS
        chosen = {
            key: value for key, value in options.model.items() if usual.get(key, value) != value
        }
        lines = [
            f"Ray: {format_range(self.plan.trial.releases)}, whose own network this is",
            f"Observation: {network.observation}",
            f"Action: {network.action}",
            f"Options: {json.dumps({**chosen, 'vf_share_layers': options.shares_layers})}",
            "Note: built afresh, it starts from the framework's initializers, not RLlib's.",
        ]
        order = export_order(
            self.policy_id, network.name, target, self.folder, lines, behaviour, bool(filter_file)
        )
        # RLlib prepares an Atari game's frames by the last two.
        kept = ("max_seq_len", "dim", "framestack")
        model = {key: options.model[key] for key in kept if key in options.model}
        files = map(self._aside, ("legacy", "inputs", "answers"))
        keys = self.workers.run(target, "write", StockJob(network, order, model, *files))
        with np.load(self._aside("answers")) as answers:
            finding, error = judge(self.plan, self._expected, dict(answers), checkpoint)
        name = f"RLlib's own {network.name}"
        delivery = Delivery(Proof(checkpoint, name, finding.verdict, finding.summary))
        moves = list(layouts.moves(network, to_torch=target != "tf"))
        self._moves = {keys.get(move.key, move.key): move for move in moves}
        for move in moves:
            for source in move.sources:
                into = delivery.sources.setdefault(catalog.variable_name(network, source), [])
                into.append(keys.get(move.key, move.key))
        spaces, model_class = (network.observation, network.action), f"{order.module}:{order.name}"
        delivery.entry = {
            **policy_entry(model_class, model, behaviour, spaces, order.weights.name, filter_file),
            "verdict": finding.verdict,
            "largest_error": error,
            **({"configure": f"{order.module}:configure"} if target == "rlmodule" else {}),
            "progress": self._save_progress(moves, keys),
        }
        return delivery, replace(finding, name=f"{self.policy_id} ({name})")

    def weights_by_variable(self) -> Path:
        """The old weights, under the names that the old policy's variables have."""
        with np.load(self._aside("legacy")) as saved:
            named = ((catalog.variable_name(self.network, key), x) for key, x in saved.items())
            save_arrays(self._aside("named"), named)
        return self._aside("named")

    def carry(self, changes: Arrays) -> dict[str, np.ndarray]:
        """Changes to those variables, as changes to the written weights."""
        saved = self._by_saved_name(changes)
        moves = (item for item in self._moves.items() if saved.keys() >= set(item[1].sources))
        return {key: move.moment(saved) for key, move in moves}

    def _save_progress(self, moves: list[layouts.Move], keys: dict[str, str]) -> Any:
        def laid_out(which: str) -> Iterator[tuple[str, np.ndarray]]:
            with np.load(self._aside(which)) as saved:
                held = (move for move in moves if move.sources[0] in saved.files)
                yield from ((keys[move.key], move.moment(saved)) for move in held)

        return save_progress(self._progress, self.folder, self.policy_id, laid_out)


@contextlib.contextmanager
def _failing(what: str) -> Iterator[None]:
    try:
        yield
    except JobFailure as failure:
        raise MigrateError(f"{what}: {failure}") from None
