"""A port as built in one worker, and the ways to run it against a take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rnn_migrate.proof.checks.compare import Comparison, Results, load_results
from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.settings import Plugin, Trial
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.proof.records.subjects import ClassRef
from rnn_migrate.proof.runners.worker_pool import WorkerPool
from rnn_migrate.weights.mapping import Link
from rnn_migrate.weights.variables import variables_from_json


@dataclass(frozen=True)
class PortLayout:
    """How the original's weights and states reach the port."""

    links: Sequence[Link]
    state_in: Sequence[int]  # the port's index for each legacy state tensor
    state_out: Sequence[int]


def port_arguments(port: ClassRef, setup: Setup) -> dict[str, Any]:
    chosen = port.for_setup(setup)
    # With no recurrent class of its own, a port relies on today's `use_lstm`.
    wrapped = bool(setup.config.get("use_lstm")) and not chosen.carries_state()
    today = setup.for_worker() | {"config": setup.todays_config(wrapped)}
    return {"target": chosen.for_worker(setup), "setup": today}


class BuiltPort:
    """Valid while its worker's lock is held."""

    def __init__(
        self, pool: WorkerPool, framework: str, port: ClassRef, take: Take, old: Results
    ) -> None:
        self.pool, self.framework, self.port = pool, framework, port
        self.take, self.old = take, old
        arguments = port_arguments(port, take.setup)
        built = self.call("build", original=take.original, **arguments)
        self.variables = variables_from_json(built["variables"])
        self.state_shapes: list[list[int]] = built["state_shapes"]
        self.views: dict[str, str] = built["views"]
        self.listed_twice: list[int] = built["listed_twice"]
        self.files: list[str] = built["files"]

    def call(self, job: str, **arguments: Any) -> Any:
        worker = self.pool.ports[self.framework]
        return self.port.without_root(worker.call(f"replay:{job}", self.pool.timeout, **arguments))

    def replay(
        self,
        wiring: PortLayout,
        trials: Sequence[Trial],
        fresh: bool = False,
        plugin: Plugin | None = None,
    ) -> tuple[Comparison, dict[str, Any]]:
        """The comparison, and the trials in which the port raised."""
        out = self.pool.new_path()
        failures = self.call(
            "replay",
            plan=trials,
            trained=self.take.trained,
            out=out,
            fresh=fresh,
            plugin=plugin and asdict(plugin),
            **asdict(wiring),
        )
        new = load_results(out)
        out.unlink()
        name = plugin.name if plugin else self.framework
        return Comparison(self.take, self.old, new, name), failures

    def agrees(self, wiring: PortLayout) -> bool:
        """On the first trial alone: a quick test of a guess."""
        comparison, _ = self.replay(wiring, self.take.trials[:1])
        return outputs_agree(comparison)

    def trace(self, wiring: PortLayout) -> list[dict[str, Any]]:
        trial, trained = self.take.trials[0], self.take.trained
        return list(self.call("trace", trial=trial, trained=trained, **asdict(wiring)))


def outputs_agree(comparison: Comparison) -> bool:
    checks = comparison.of_trial(comparison.take.trials[0]["key"])
    outputs = comparison.take.original["outputs"]
    return not any(check.status == "failed" and check.output in outputs for check in checks)
