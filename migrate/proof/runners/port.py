"""A port as built in one worker, and the ways to run it against a take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rnn_migrate.proof.comparison import Comparison, Results, load_results
from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.settings import Plugin
from rnn_migrate.proof.records.setup import Setup, with_parsed_spaces
from rnn_migrate.proof.records.subjects import ClassRef
from rnn_migrate.proof.runners.worker_pool import WorkerPool
from rnn_migrate.proof.worker.records import Description, Trial, failures_from_json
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
    today = setup.for_worker() | {"config": with_parsed_spaces(setup.todays_config(wrapped))}
    return {"target": chosen.for_worker(setup), "setup": today}


class BuiltPort:
    """Valid while its worker's lock is held."""

    def __init__(
        self, pool: WorkerPool, framework: str, port: ClassRef, take: Take, old: Results
    ) -> None:
        self.pool, self.framework, self.port = pool, framework, port
        self.take, self.old = take, old
        self.described = Description.from_json(
            self.call("build", **port_arguments(port, take.setup))
        )
        self.variables = variables_from_json(self.described.variables)

    def call(self, job: str, **arguments: Any) -> Any:
        worker = self.pool.ports[self.framework]
        return self.port.without_root(worker.call(f"replay:{job}", self.pool.timeout, **arguments))

    def ask(self, method: str) -> Any:
        return self.call("ask", method=method)

    def replay(
        self,
        layout: PortLayout,
        trials: Sequence[Trial],
        fresh: bool = False,
        plugin: Plugin | None = None,
    ) -> Comparison:
        out, terms = self.pool.new_path(), self._terms(layout, plugin)
        failures = failures_from_json(
            self.call("replay", plan=trials, out=out, fresh=fresh, **terms)
        )
        new = load_results(out)
        out.unlink()
        name = plugin.name if plugin else self.framework
        return Comparison(self.take, self.old, new, name, trials, failures, bool(plugin))

    def agrees(self, layout: PortLayout) -> bool:
        return self.replay(layout, self.take.trials[:1]).outputs_agree()

    def trace(self, layout: PortLayout) -> list[dict[str, Any]]:
        return list(self.call("trace", trial=self.take.trials[0], **self._terms(layout)))

    def _terms(self, layout: PortLayout, plugin: Plugin | None = None) -> dict[str, Any]:
        terms = {"original": self.take.original, "trained": self.take.trained}
        return terms | asdict(layout) | {"plugin": plugin and asdict(plugin)}
