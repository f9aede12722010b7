"""The jobs of the two workers that run the port: build it, and repeat the original's trials.

Unlike its neighbours, this module and `current.py` run only on today's Python.
"""

import contextlib
import importlib
import pkgutil
import platform
import sys
from typing import Any, Callable, Dict, List, Optional, Sequence

import numpy as np

from rnn_migrate.proof.worker import (
    current,
    importability,
    kept_layers,
    probes,
    project,
    randomness,
    trials,
)
from rnn_migrate.proof.worker.failures import describe_failure
from rnn_migrate.weights.mapping import Link, link_from_json

Json = Dict[str, Any]


class PortSession:
    """The worker's state: its framework, and the port that was built last."""

    tf: Any
    port_class: Any
    port: Any = None
    target: Json
    setup: Json
    original: Json
    pinned = False  # whether random draws are


def start(framework: str) -> Dict[str, str]:
    import tensorflow as tf

    if framework == "tf":
        tf.compat.v1.disable_v2_behavior()
        tf.compat.v1.enable_resource_variables()
    tf.config.threading.set_inter_op_parallelism_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.debugging.disable_traceback_filtering()  # It slows every op.
    _skip_gpu_kernels()
    import ray
    from ray.rllib.models import preprocessors

    preprocessors.Preprocessor.check_shape = lambda *_: None
    probes.replace_cluster(ray)
    probes.watch_callbacks()
    PortSession.tf, PortSession.port_class = (
        tf,
        current.GraphPort if framework == "tf" else current.EagerPort,
    )
    return {
        "python": platform.python_version(),
        "tensorflow": tf.__version__,
        "ray": ray.__version__,
    }


def _skip_gpu_kernels() -> None:
    """Keras also traces each LSTM and GRU for cuDNN, which takes longer than all the rest."""
    with contextlib.suppress(ImportError):
        recurrent: Any = importlib.import_module("tf_keras.src.layers.rnn.gru_lstm_utils")
        recurrent.function_register = lambda *_, **__: None


def build(target: Json, setup: Json, original: Any = None, pinned: bool = False) -> Json:
    if PortSession.port is not None:
        PortSession.port.close()
    PortSession.port, PortSession.target, PortSession.setup, PortSession.original = (
        None,
        target,
        setup,
        original,
    )
    PortSession.pinned = pinned
    probes.pin_noise(PortSession.tf, pinned, pinned and original.get("flat_noise"))
    probes.reset_keras(PortSession.tf)
    PortSession.port = port = PortSession.port_class(PortSession.tf, target, setup)
    shapes = [list(np.shape(part)) for part in port.initial_state()]
    if port.framework == "tf2":
        examiner = trials.Examiner(port, setup, {"variables": [], "state_shapes": shapes}, None)
        port.warm_up(examiner.inputs({"case": "ragged", "seed": 0}))
    return {
        "variables": port.describe(),
        "state_shapes": shapes,
        "views": port.views(),
        "listed_twice": port.listed_twice(),
        "files": sorted(project.files),
    }


def failing_imports() -> List[Json]:
    return importability.failing_imports(
        sys.modules[PortSession.port.model_class.__module__], set()
    )


def keeps_layers() -> bool:
    return kept_layers.keeps_layers(PortSession.port.model_class, PortSession.port.project)


def shared_variables() -> List[int]:
    return list(PortSession.port.shared_with_another_policy())


def replay(
    plan: List[Json],
    trained: Optional[str],
    out: str,
    fresh: bool,
    plugin: Optional[Json],
    **wiring: Any,
) -> Json:
    """Run the trials, and return those that failed. `wiring` is what `Translated` takes."""
    examiner = _examiner(trained, wiring)
    groups, failures = {}, {}
    if fresh:
        groups["fresh"] = examiner.fresh_weights()
    if fresh and PortSession.original.get("randomness"):
        as_then = PortSession.original | {
            "gain": 1,
            "at_bounds": False,
        }  # The original chose them later.
        unscaled = trials.Examiner(examiner.side, PortSession.setup, as_then, trained)
        with contextlib.suppress(Exception):  # The trials will meet the same error.
            groups["draws"] = randomness.of_port(
                unscaled, plan[0], PortSession.original["randomness"]
            )
    if PortSession.original["pinned"] and not PortSession.pinned:
        build(PortSession.target, PortSession.setup, PortSession.original, pinned=True)
        examiner = _examiner(trained, wiring)
    if any(trial["case"] == "training" for trial in plan):
        try:
            PortSession.port.build_losses()
        except Exception as error:
            failures["custom_loss"] = describe_failure(error)
    if plugin:
        examiner.side = Plugged(examiner.side, plugin)
        examiner.load(plan[0])
    groups["start"] = trials.initial_state_arrays(examiner.side.initial_state())
    for trial in plan:
        try:
            groups[trial["key"]] = examiner.run(trial)
        except Exception as error:
            failures[trial["key"]] = describe_failure(error)
    trials.save(out, groups)
    return failures


def trace(trial: Json, trained: Optional[str], **wiring: Any) -> List[Json]:
    examiner = _examiner(trained, wiring)
    examiner.load(trial)
    return list(PortSession.port.trace_layers(examiner.side.port_inputs(examiner.inputs(trial))))


def run_job(job: str, links: List[Json], trained: Optional[str], arguments: Json) -> Any:
    if trained:
        side = Translated(PortSession.port, [], links, [], [])
        names = {piece.index: piece.source for link in side.links for piece in link.pieces}
        with np.load(trained) as file:
            given = [index for index, name in names.items() if name in file.files]
            side.write(given, lambda index: file[names[index]])
    return pkgutil.resolve_name(job)(PortSession.port, **arguments)


def _examiner(trained: Optional[str], wiring: Json) -> trials.Examiner:
    side = Translated(PortSession.port, PortSession.original["variables"], **wiring)
    return trials.Examiner(side, PortSession.setup, PortSession.original, trained)


class Translated:
    """A port seen in the legacy model's terms: its variables, its layouts, its state order.

    `state_in` and `state_out` hold the port's index for each legacy state tensor.
    """

    def __init__(
        self,
        port: Any,
        variables: List[Json],
        links: List[Json],
        state_in: List[int],
        state_out: List[int],
    ) -> None:
        self.port, self.variables = port, variables
        self.links: List[Link] = [link_from_json(link) for link in links]
        self.state_in, self.state_out = state_in, state_out
        self.preprocess, self.initialize = port.preprocess, port.initialize

    def initial_state(self) -> List[Any]:
        state = self.port.initial_state()
        return [state[index] for index in self.state_in]

    def write(self, indices: Sequence[int], value_of: Callable[[int], Any]) -> None:
        links = self._links_of(indices)
        self.port.write(list(links), lambda index: links[index].assemble(value_of))

    def read(self, indices: Sequence[int]) -> List[Any]:
        targets = list(self._links_of(indices))
        values = self._in_legacy_layout(dict(zip(targets, self.port.read(targets))), True)
        return [values[index] for index in indices]

    def port_inputs(self, inputs: Json) -> Json:
        states = {
            f"state_in_{new}": inputs[f"state_in_{old}"] for old, new in enumerate(self.state_in)
        }
        return {**inputs, **states}

    def legacy_outputs(self, outputs: Json) -> Json:
        names = {f"state_out_{new}": f"state_out_{old}" for old, new in enumerate(self.state_out)}
        return {names.get(name, name): value for name, value in outputs.items()}

    def forward(self, inputs: Json, training: bool = False) -> Json:
        return self.legacy_outputs(self.port.forward(self.port_inputs(inputs), training))

    def gradients(self, inputs: Json, weights: Json) -> Dict[int, Any]:
        names = {f"state_out_{old}": f"state_out_{new}" for old, new in enumerate(self.state_out)}
        weights = {names.get(name, name): value for name, value in weights.items()}
        return self._in_legacy_layout(self.port.gradients(self.port_inputs(inputs), weights), False)

    def constrained(self) -> Dict[int, Any]:
        return self._in_legacy_layout(self.port.constrained(), True)

    def _links_of(self, indices: Sequence[int]) -> Dict[int, Link]:
        wanted = set(indices)
        return {link.index: link for link in self.links if link.sources & wanted}

    def _in_legacy_layout(self, values: Dict[int, Any], are_weights: bool) -> Dict[int, Any]:
        arrays: Dict[int, Any] = {}
        for link in (link for link in self.links if link.index in values):
            for index in link.sources - set(arrays):
                variable = self.variables[index]
                arrays[index] = np.zeros(variable["shape"], variable["dtype"])
            link.scatter(values[link.index], arrays, are_weights)
        return arrays


class Plugged:
    """A further port, such as PyTorch's, made from the Keras one for each set of weights."""

    def __init__(self, keras_side: Translated, plugin: Json) -> None:
        self.keras_side, self.plugin = keras_side, plugin
        self.preprocess, self.read = keras_side.preprocess, keras_side.read
        self.side: Any = None

    def write(self, indices: Sequence[int], value_of: Callable[[int], Any]) -> None:
        self.keras_side.write(indices, value_of)
        if len(indices) == len(self.keras_side.variables):
            make = pkgutil.resolve_name(self.plugin["factory"])
            self.side = make(self.keras_side.port, **self.plugin["arguments"])

    def initial_state(self) -> List[Any]:
        state = self.side.initial_state()
        return [state[index] for index in self.keras_side.state_in]

    def forward(self, inputs: Json, training: bool = False) -> Json:
        outputs = self.side.forward(self.keras_side.port_inputs(inputs))
        return self.keras_side.legacy_outputs(outputs)
