"""Proves ports equivalent to their originals, keeping the worker processes between models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.records.recording import Recording, Take
from rnn_migrate.proof.records.results import Proof, Run, worst
from rnn_migrate.proof.records.settings import DEFAULT_TIMEOUT, Thoroughness
from rnn_migrate.proof.records.subjects import ClassRef, Subject
from rnn_migrate.proof.runners.original import Original, Recorder
from rnn_migrate.proof.runners.process import JobFailure
from rnn_migrate.proof.runners.worker_pool import WorkerPool, require_verify_extra
from rnn_migrate.proof.sources import add_sources

THOROUGH = Thoroughness()
BRANCH_ADVICE = (
    "The port agrees under the config as given, and differs with a switch flipped. "
    "If it need not serve other configs, give its scenario `branches = false`."
)
_LARGE_WEIGHTS = 50_000_000  # bytes. Then memory counts for more than the seconds of a new start.
Item = TypeVar("Item")


class Prover:
    """A context manager. `timeout` is in seconds, for one side of one setup."""

    def __init__(
        self,
        legacy_python: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        progress: Callable[[str], None] | None = None,
        torch: bool = True,  # whether a plugin or a job may need PyTorch
    ) -> None:
        self.pool = WorkerPool(legacy_python, timeout)
        if not torch:
            self.pool.skip_torch("tf2")
        self._progress = progress or (lambda message: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()
        self._progress("")

    def warm_up(self, frameworks: Sequence[str] = ("tf2",), legacy: bool = True) -> None:
        """Start workers side by side, so that their imports overlap."""
        for framework in frameworks:
            require_verify_extra(framework)
        for worker in [self.pool.legacy] * legacy + [self.pool.ports[f] for f in frameworks]:
            if worker.lock.acquire(blocking=False):  # Otherwise it is at work already.
                try:
                    worker.launch()
                finally:
                    worker.lock.release()

    def describe(self, subject: Subject) -> Original:
        """The original as built in the subject's first scenario."""
        recorder = Recorder(self.pool, subject)
        try:
            return recorder.describe(recorder.scenarios[0])
        except JobFailure as failure:
            raise MigrateError(
                f"the original {subject.model.name} does not build: {failure}"
            ) from None

    def record(self, subject: Subject, settings: Thoroughness = THOROUGH) -> Recording:
        with self.pool.for_original(subject.framework).lock:
            self._progress(f"Running the original {subject.model.name}")
            return Recorder(self.pool, subject).record(settings)

    def prove(self, subject: Subject, settings: Thoroughness = THOROUGH) -> Proof:
        model, path = subject.model, subject.shown_as or subject.model.path
        if problem := _missing_port(subject.new, model.name):
            return Proof(path, model.name, "unproven", problem, has_port=False)
        assert subject.new
        frameworks = _frameworks(subject.new, subject.framework, settings.frameworks)
        self.warm_up(frameworks, legacy=not subject.framework)
        recording = self.record(subject, settings)
        if settings.weights and settings.weights.stat().st_size > _LARGE_WEIGHTS:
            self.pool.legacy.rest()
        proof = self.replay(recording, subject.new, settings)
        proof.path = path
        return proof

    def replay(
        self, recording: Recording, port: ClassRef | None, settings: Thoroughness = THOROUGH
    ) -> Proof:
        proof = Proof(port.path if port else Path(recording.path), recording.name)
        proof.assumed, proof.not_checked = list(recording.assumed), list(recording.not_checked)
        proof.unrun_lines = recording.unrun_lines
        missing = _missing_port(port, recording.name)
        proof.reason, proof.has_port = recording.problem or missing or "", not missing
        if port and not proof.reason:
            ran_on = recording.takes[0].setup.framework
            settings = replace(settings, frameworks=_frameworks(port, ran_on, settings.frameworks))
            self.warm_up(settings.frameworks, legacy=False)
            self._judge(proof, recording, port, settings)
        self._progress(f"{proof.name}: {proof.verdict}")
        return proof

    def in_parallel(self, work: Callable[[Item], Proof], items: Sequence[Item]) -> list[Proof]:
        """Each worker takes one model at a time, so three models keep all three busy."""
        threads = ThreadPoolExecutor(3)
        try:
            return list(threads.map(work, items))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def run_on_port(
        self, subject: Subject, run: Run, job: str, weights: Path | None = None, **arguments: Any
    ) -> Any:
        """Call `job(port, **arguments)` in its worker, on the port with these weights."""
        from rnn_migrate.proof.runners.port import port_arguments

        (framework,) = _frameworks(subject.port_for(run.setup), run.setup.framework, ("tf2",))
        worker, timeout = self.pool.ports[framework], self.pool.timeout
        assert subject.new
        links = [asdict(link) for link in run.links]
        try:
            with worker.lock:
                worker.call("replay:build", timeout, **port_arguments(subject.new, run.setup))
                terms = {"links": links, "trained": weights, "arguments": arguments}
                return worker.call("replay:run_job", timeout, job=job, **terms)
        except JobFailure as failure:
            raise MigrateError(f"{subject.model.name}: {failure}") from failure

    def _judge(
        self, proof: Proof, recording: Recording, port: ClassRef, settings: Thoroughness
    ) -> None:
        from rnn_migrate.proof.judge import Judge

        files = set()
        for take in recording.takes:
            self._progress(f"Comparing {proof.name}: {take.label}")
            judge = Judge(self.pool, take, port, settings)
            run = judge.decide()
            if take.is_branch and _is_refused(take, recording, port, judge.refusal):
                proof.not_checked.append(f"{take.title}: the port serves no such config.")
                continue
            proof.runs.append(run)
            files |= judge.files
            proof.not_checked += judge.not_checked()
            proof.warnings += judge.warnings()
            if run.verdict != "equivalent":
                proof.reason = (
                    run.reason if take is recording.takes[0] else f"in {take.label}, {run.reason}"
                )
                if run.verdict == "different" and take.is_branch:
                    proof.warnings.append(BRANCH_ADVICE)
                break
        proof.verdict = worst(run.verdict for run in proof.runs)
        proof.not_checked = list(dict.fromkeys(proof.not_checked))
        proof.warnings = list(dict.fromkeys(proof.warnings))
        add_sources(proof, recording, port, files)


def _frameworks(port: ClassRef, ran_on: str | None, of_keras: Sequence[str]) -> Sequence[str]:
    """Those that the port runs under. An eager original says nothing of graph mode."""
    if port.is_rlmodule():
        return ("rlmodule",)
    return (ran_on,) if ran_on in ("torch", "tf2") else of_keras


def _missing_port(port: ClassRef | None, name: str) -> str | None:
    if port is None:
        return f"the new code has no class {name}; name a renamed one as new_model in the scenario"
    methods = set(port.methods())
    if methods & {"_build_layers", "_build_layers_v2"} and not methods & {"forward", "forward_rnn"}:
        return "the class has not been migrated"
    return None


def _is_refused(branch: Take, recording: Recording, port: ClassRef, refusal: str) -> bool:
    """A port may serve only what its project sets, provided that it refuses the rest by name."""
    config, flipped = branch.setup.todays_config(), set()
    for take in (take for take in recording.takes if not take.is_branch):
        given = take.setup.todays_config()
        flipped |= {key for key in config | given if bool(config.get(key)) != bool(given.get(key))}
        if take.setup.config.get("use_lstm") and not branch.original.state_shapes:
            if port.for_setup(branch.setup).carries_state():
                return True  # The LSTM that `use_lstm` stacked has become part of the class.
    return any(key in refusal for key in flipped)
