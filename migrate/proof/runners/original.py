"""The first stage of a proof: find setups in which the original runs, and record it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.proof import coverage
from rnn_migrate.proof.infer import candidates
from rnn_migrate.proof.infer.search import search
from rnn_migrate.proof.records.recording import Recording, Take
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.proof.runners.process import JobFailure
from rnn_migrate.proof.runners.worker_pool import WorkerPool
from rnn_migrate.proof.worker.records import LOSSES, Description
from rnn_migrate.scenario.record import Scenario
from rnn_migrate.weights.variables import Variable, variables_from_json

TODAYS_LAYERS = "RLlib's own layers and preprocessors were as in the installed Ray's old API stack."


@dataclass(frozen=True)
class Original:
    """The legacy model as built in one setup."""

    setup: Setup
    variables: Sequence[Variable]  # in creation order
    state_shapes: Sequence[tuple[int, ...]]
    assumed: Sequence[str]
    unasked: Sequence[str] = ()  # as in its Description


class Recorder:
    def __init__(self, pool: WorkerPool, subject: Subject) -> None:
        self.pool, self.subject = pool, subject
        self.worker = pool.for_original(subject.framework)
        self.scenarios = subject.scenarios or [Scenario(subject.model.name)]

    def describe(self, scenario: Scenario) -> Original:
        """Raises JobFailure if the original does not build."""
        setup, found, assumed = self._settle(scenario)
        found = found or Description.from_json(self._call("describe", setup))
        setup = _with_state_shape(setup, found, assumed)
        shapes = [tuple(shape) for shape in found.state_shapes]
        return Original(setup, variables_from_json(found.variables), shapes, assumed, found.unasked)

    def record(self, settings: Thoroughness) -> Recording:
        old = self.subject.old
        recording = Recording(old.relative(old.path), old.name)
        self.worker.wait_until_ready()
        recording.runtime, recording.versions = self.pool.runtime, self.worker.versions
        for number, scenario in enumerate(self.scenarios, 1):
            label = f"scenario {number}" if self.subject.scenarios else "inferred scenario"
            try:
                recording.takes.append(self._main_take(label, scenario, settings, recording))
            except JobFailure as failure:
                recording.problem = old.without_root(f"the original does not build: {failure}")
                break
        if settings.variations and settings.seeds and not recording.problem:
            for take, scenario in list(zip(recording.takes, self.scenarios, strict=True)):
                self._add_variations(take, scenario, settings, recording)
        files = {name for take in recording.takes for name in take.original.files}
        recording.sources = {name: old.read(old.root / name) for name in sorted(files)}
        if recording.takes:
            ran = {(name, n) for take in recording.takes for name, n in take.original.lines}
            recording.unrun_lines = coverage.unrun_lines(self.subject, ran)
            if methods := coverage.uncalled_methods(self.subject, ran):
                recording.not_checked.append(
                    f"Methods that RLlib never calls: {', '.join(methods)}."
                )
        return recording

    def _settle(self, scenario: Scenario) -> tuple[Setup, Description | None, list[str]]:
        """The setup, the original as built if that had to be tried, and what is assumed."""
        setup, guesser, assumed = candidates.setup_of(self.subject, scenario, self._real_ray())
        assumed += self._assumed_tensorflow(setup)
        original = None
        if guesser:
            found = search(guesser, lambda guess: self._call("try_out", guess), self.pool.timeout)
            setup, original, assumed = found.setup, found.original, found.assumed + assumed
        if "vf_share_layers" not in scenario.config:
            assumed.append(f"vf_share_layers is {str(setup.config['vf_share_layers']).lower()}.")
        return setup, original, assumed

    def _main_take(
        self, label: str, scenario: Scenario, settings: Thoroughness, recording: Recording
    ) -> Take:
        trained, rollouts = settings.weights, []
        if scenario.checkpoint and settings.load_checkpoint and not trained:
            original, trained = self.describe(scenario), self.pool.new_path()
            setup, assumed = original.setup, list(original.assumed)
            settings.load_checkpoint(scenario.checkpoint, setup, original.variables, trained)
        else:
            setup, _, assumed = self._settle(scenario)
        for path in scenario.rollouts:
            from rnn_migrate.proof.rollouts import convert_rollout

            rollouts.append(self.pool.new_path())
            steps = convert_rollout(path, setup, rollouts[-1])
            assumed.append(f"Rollout {len(rollouts)} is the first {steps} steps of {path.name}.")
        take = self._take(label, setup, settings, False, trained, rollouts)
        take.setup = _with_state_shape(setup, take.original, assumed)
        recording.assumed += [text for text in assumed if text not in recording.assumed]
        return take

    def _add_variations(
        self, base: Take, scenario: Scenario, settings: Thoroughness, recording: Recording
    ) -> None:
        if not scenario.branches:
            recording.not_checked.append(f"Other configs than that of {base.label}.")
            return
        for change, setup in candidates.variations(self.subject, base.setup, not scenario.action):
            if any(_same(take.setup, setup) for take in recording.takes):
                continue
            label = f"{base.label} with {change}"
            try:
                take = self._take(label, setup, settings, True, None, ())
            except JobFailure as failure:
                problem = f"the original does not build ({failure})"
            else:
                if "values" in {*base.original.outputs} - {*take.original.outputs}:
                    continue  # The class is only a trunk, which the algorithm could not use alone.
                if not take.too_weak and LOSSES not in take.original.failures:
                    recording.takes.append(take)
                    continue
                problem = take.too_weak or "the original's custom_loss does not build"
            note = f"{label[0].upper()}{label[1:]}: {problem}."
            recording.not_checked.append(self.subject.old.without_root(note))

    def _take(
        self,
        label: str,
        setup: Setup,
        settings: Thoroughness,
        variation: bool,
        trained: Path | None,
        rollouts: Sequence[Path],
    ) -> Take:
        recurrent = self.subject.model.recurrent or bool(setup.config.get("use_lstm"))
        trials = settings.trials(recurrent, variation, bool(trained), rollouts)
        if not trials:
            raise MigrateError("a proof needs at least one seed, or trained weights.")
        out, port = self.pool.new_path(), self.subject.new
        # An RLModule's learner never looks at what comes of padding.
        masks = setup.framework == "torch" or bool(port and port.is_rlmodule())
        original = Description.from_json(
            self._call(
                "record", setup, plan=trials, trained=trained, out=out, real_steps_only=masks
            )
        )
        for trial in trials:  # The user asked for these, so they may not be skipped.
            if trial.rollout and trial.key in original.failures:
                raise JobFailure(original.failures[trial.key])
        return Take(label, setup, trials, original, out, trained, variation)

    def _call(self, job: str, setup: Setup, **arguments: Any) -> dict[str, Any]:
        arguments |= {"target": self.subject.old.for_worker(setup), "setup": setup.for_original()}
        found = self.worker.call(f"recorder:{job}", self.pool.timeout, **arguments)
        return dict(self.subject.old.without_root(found))

    def _assumed_tensorflow(self, setup: Setup) -> list[str]:
        """Keras's defaults follow from it, so a wrong guess is a likely cause of `different`."""
        major = setup.tensorflow_major
        if setup.is_modelv2:
            return [TODAYS_LAYERS] if self.pool.embedded else []
        if self.pool.embedded:
            return ["A plain `import tensorflow` is TensorFlow 2."] if major == 2 else []
        installed = self.worker.versions["tensorflow"]
        if installed.startswith(f"{major}."):
            return []
        return [
            f"The model seems to be from TensorFlow {major}, but ran on the installed {installed}."
        ]

    def _real_ray(self) -> RayVersion | None:
        if self.pool.embedded:
            return None
        self.worker.wait_until_ready()
        major, minor, patch = map(int, re.findall(r"\d+", self.worker.versions["ray"])[:3])
        return major, minor, patch


def _with_state_shape(setup: Setup, found: Description, assumed: list[str]) -> Setup:
    if not found.state_shape or setup.config.get("state_shape"):
        return setup
    assumed.append(f"state_shape is {found.state_shape}, as the class's own state_init has it.")
    return setup.with_config(state_shape=found.state_shape)


def _same(first: Setup, second: Setup) -> bool:
    """A switch that is false and one that is left out are the same."""
    a, b = ({k: v for k, v in s.config.items() if v is not False} for s in (first, second))
    return (first.observation, first.action, a) == (second.observation, second.action, b)
