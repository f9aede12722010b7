"""The jobs that run a port: build it, and repeat the original's trials.

Unlike most of its neighbours, this module runs only on today's Python.
"""

import contextlib
import pkgutil
import sys
from typing import Any, Callable, Dict, List, Optional, Sequence

import numpy as np

from rnn_migrate.proof.worker import importability, randomness, runtimes
from rnn_migrate.proof.worker.failures import noting_failure
from rnn_migrate.proof.worker.records import LOSSES, Description, Failure, Json, Trial
from rnn_migrate.proof.worker.runner import Runner
from rnn_migrate.proof.worker.trials import Examiner, save
from rnn_migrate.weights.mapping import Link, link_from_json


def build(target: Json, setup: Json) -> Description:
    runtimes.active.build(target, setup)
    return runtimes.active.describe()


def ask(method: str) -> Any:
    """Call a method of the runner that needs no inputs."""
    return getattr(runtimes.active.runner, method)()


def failing_imports() -> List[str]:
    module = sys.modules[runtimes.active.runner.model_class.__module__]
    return [str(failure) for failure in importability.failing_imports(module, set())]


def replay(plan: List[Json], out: str, fresh: bool, **terms: Any) -> Dict[str, Failure]:
    """Run the trials, and return those that failed. `terms` is what `_examiner` takes."""
    runtime, examiner = runtimes.active, _examiner(**terms)
    trials, original = [Trial(**trial) for trial in plan], examiner.original
    groups: Dict[str, Json] = {}
    failures: Dict[str, Failure] = {}
    if fresh:
        groups["fresh"] = examiner.fresh_weights()
    if fresh and original.randomness:
        as_then = original._replace(gain=1, at_bounds=False, small_states=False)  # chosen later
        unscaled = Examiner(examiner.side, runtime.setup, as_then, examiner.trained)
        with contextlib.suppress(Exception):  # The trials will meet the same error.
            groups["draws"] = randomness.of_port(unscaled, trials[0], original.randomness)
    if original.pinned and not runtime.pinned:
        runtime.build(runtime.target, runtime.setup, pinned_as=original)
        runtime.describe()  # It notes the variables that another policy made.
        examiner = _examiner(**terms)
    if any(trial.case == "training" for trial in trials):
        with noting_failure(failures, LOSSES):
            runtime.runner.build_losses()
    if terms["plugin"]:
        examiner.load(trials[0])  # An export that is refused fails the job, and is no difference.
    with noting_failure(failures, "start"):
        groups["start"] = examiner.initial_state(trials[0])
    for trial in trials:
        with noting_failure(failures, trial.key):
            groups[trial.key] = examiner.run(trial)
    save(out, groups)
    return failures


def trace(trial: Json, **terms: Any) -> List[Json]:
    examiner = _examiner(**terms)
    examiner.load(Trial(**trial))
    assert isinstance(examiner.side, Translated)
    inputs = examiner.side.port_inputs(examiner.inputs(Trial(**trial)))
    return list(runtimes.active.runner.trace_layers(inputs))


def run_job(job: str, links: List[Json], trained: Optional[str], arguments: Json) -> Any:
    port = runtimes.active.runner
    if trained:
        side = Translated(port, [], links)
        names = {piece.index: piece.source for link in side.links for piece in link.pieces}
        with np.load(trained) as file:
            given = [index for index, name in names.items() if name in file.files]
            side.write(given, lambda index: file[names[index]])
    return pkgutil.resolve_name(job)(port, **arguments)


def _examiner(original: Json, trained: Optional[str], **layout: Any) -> Examiner:
    described = Description.from_json(original)
    side = Translated(runtimes.active.runner, described.variables, **layout)
    return Examiner(side, runtimes.active.setup, described, trained)


class Translated(Runner):
    """A port seen in the original's terms: its variables, its layouts, its state order.

    `state_in` and `state_out` hold the port's index for each of the original's state tensors.
    A `plugin` makes a further runner from the port for each set of weights, to act in its place.
    """

    def __init__(
        self,
        port: Runner,
        variables: Sequence[Json],
        links: List[Json],
        state_in: Sequence[int] = (),
        state_out: Sequence[int] = (),
        plugin: Optional[Json] = None,
    ) -> None:
        self.port = self.acting = port
        self.variables, self.plugin, self.preprocess = variables, plugin, port.preprocess
        self.links = [link_from_json(link) for link in links]
        self.state_in, self.state_out = state_in, state_out

    def initialize(self) -> None:
        self.port.initialize()

    def initial_state(self) -> List[Any]:
        state = self.acting.initial_state()
        return [state[index] for index in self.state_in]

    def write(self, indices: Sequence[int], value_of: Callable[[int], Any]) -> None:
        links = self._links_of(indices)
        self.port.write(list(links), lambda index: links[index].assemble(value_of))
        if self.plugin and len(indices) == len(self.variables):
            make = pkgutil.resolve_name(self.plugin["factory"])
            self.acting = make(self.port, **self.plugin["arguments"])

    def read(self, indices: Sequence[int]) -> List[Any]:
        targets = list(self._links_of(indices))
        values = self._in_original_layout(dict(zip(targets, self.port.read(targets))), True)
        return [values[index] for index in indices]

    def port_inputs(self, inputs: Json) -> Json:
        states = {
            f"state_in_{new}": inputs[f"state_in_{old}"] for old, new in enumerate(self.state_in)
        }
        return {**inputs, **states}

    def forward(self, inputs: Json, training: bool = False) -> Json:
        return self._renumbered(self.acting.forward(self.port_inputs(inputs), training))

    def act(self, inputs: Json, explore: bool = False) -> Json:
        return self._renumbered(self.acting.act(self.port_inputs(inputs), explore))

    def _renumbered(self, outputs: Json) -> Json:
        names = {f"state_out_{new}": f"state_out_{old}" for old, new in enumerate(self.state_out)}
        return {names.get(name, name): value for name, value in outputs.items()}

    def gradients(self, inputs: Json, weights: Json) -> Dict[int, Any]:
        names = {f"state_out_{old}": f"state_out_{new}" for old, new in enumerate(self.state_out)}
        weights = {names.get(name, name): value for name, value in weights.items()}
        return self._in_original_layout(
            self.port.gradients(self.port_inputs(inputs), weights), False
        )

    def constrained(self) -> Dict[int, Any]:
        return self._in_original_layout(self.port.constrained(), True)

    def _links_of(self, indices: Sequence[int]) -> Dict[int, Link]:
        wanted = set(indices)
        return {link.index: link for link in self.links if link.sources & wanted}

    def _in_original_layout(self, values: Dict[int, Any], are_weights: bool) -> Dict[int, Any]:
        arrays: Dict[int, Any] = {}
        for link in (link for link in self.links if link.index in values):
            for index in link.sources - set(arrays):
                variable = self.variables[index]
                arrays[index] = np.zeros(variable["shape"], variable["dtype"])
            link.scatter(values[link.index], arrays, are_weights)
        return arrays
