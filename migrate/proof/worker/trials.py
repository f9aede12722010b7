"""Puts one side through a trial. Both sides run this same code, so their results line up."""

from typing import Any, Callable, Dict, List, Optional

import numpy as np

from rnn_migrate.proof.worker import draws, probes
from rnn_migrate.proof.worker.records import Description, Json, Trial
from rnn_migrate.proof.worker.runner import COLUMNS, Arrays, Runner, numbered, state_in

SAMPLED_VALUES = 100 * 1000  # over all variables, for gradients and initial weights
FEWEST_SAMPLED = 64


class Examiner:
    """Runs trials on a side, which speaks of variables and states as the original has them."""

    def __init__(
        self, side: Runner, setup: Json, original: Description, trained: Optional[str] = None
    ) -> None:
        self.side, self.setup, self.original, self.trained = side, setup, original, trained
        self.variables = original.variables
        self.limit = max(FEWEST_SAMPLED, SAMPLED_VALUES // max(len(self.variables), 1))
        self.live = live = [index for index, v in enumerate(self.variables) if v["reached_by"]]
        own = [index for index in live if not self.variables[index].get("of_policies")]
        self.learned = [index for index in own if self.variables[index]["trainable"]]
        self.statistics = [index for index in live if index not in self.learned]
        self._loaded: Any = None
        self._source: Callable[[int], Any]

    def fresh_weights(self) -> Arrays:
        self.side.initialize()
        self._loaded = None
        return self._sampled("initial", dict(zip(self.live, self.side.read(self.live))))

    def initial_state(self, trial: Trial) -> Arrays:
        self.load(trial)  # It may be one of the weights.
        return numbered("state_init", self.side.initial_state())

    def load(self, trial: Trial, jitter: float = 0.0) -> None:
        """Set the trial's weights, each moved by about `jitter` times its size."""
        scale = self.original.gain, draws.MAGNIFICATION.get(trial.case)
        key = (trial.seed, trial.trained, scale, jitter)
        if key == self._loaded:
            self.side.write(self.statistics, self._source)
            return
        exact = draws.weight_source(self.original, trial, self.trained)
        self._source = (lambda index: _jittered(exact(index), index, jitter)) if jitter else exact
        self.side.write(range(len(self.variables)), self._source)
        self._loaded = key

    def inputs(self, trial: Trial) -> Arrays:
        batch = draws.draw_batch(self.setup, self.original, trial)
        rows = [self.side.preprocess(observation) for observation in batch.observations]
        return dict(batch.columns, obs=np.array(rows, np.float32))

    def run(self, trial: Trial, jitter: float = 0.0) -> Arrays:
        self.load(trial, jitter)
        inputs = self.inputs(trial)
        probes.take_callbacks()
        if trial.case == "step by step":
            return dict(self._step_by_step(inputs), seq_lens=inputs["seq_lens"])
        training = trial.case == "training"
        results = dict(self.forward(inputs, training), seq_lens=inputs["seq_lens"])
        if trial.case == "ragged":
            results.update(probes.take_callbacks())
        if trial.case in ("ragged", "training"):
            results.update(self._updates())
        if trial.case in ("training", "large") and self.original.with_constraints:
            found = self.side.constrained()
            results.update(
                self._sampled("constrained", {i: found[i] for i in self.learned if i in found})
            )
        if training and self.original.differentiable:
            results.update(self._gradients(trial, inputs, results))
        return results

    def forward(self, inputs: Arrays, training: bool = False) -> Arrays:
        outputs = self.side.forward(inputs, training)
        for name, real in self._real_rows(inputs, outputs).items():
            # Zeros in place of logits would hide that those are constant.
            filler = outputs[name][0] * (not name.startswith("state_out"))
            outputs[name] = np.where(real, outputs[name], filler)
        return outputs

    def _real_rows(self, inputs: Arrays, outputs: Arrays) -> Arrays:
        """Masks for the steps before the padding, and the states of sequences that have none."""
        if not (self.original.real_steps_only and self.original.state_shapes):
            return {}
        lengths = inputs["seq_lens"]
        by_step = np.arange(len(inputs["obs"]) // len(lengths)) < lengths[:, None]
        masks = {}
        for name in set(self.original.outputs) & set(outputs):
            real = by_step[:, -1] if name.startswith("state_out") else by_step.ravel()
            if np.shape(outputs[name])[:1] == real.shape:
                masks[name] = real.reshape((-1,) + (1,) * (np.ndim(outputs[name]) - 1))
        return masks

    def _updates(self) -> Arrays:
        """The statistics after a pass. Where the original's updates race, only whether they ran."""
        after = dict(zip(self.statistics, self.side.read(self.statistics)))
        results = {}
        for index in set(self.original.racing) & set(after):
            moved = not np.array_equal(after.pop(index), self._source(index))
            results["updated at all: {}".format(index)] = np.array(moved)
        return dict(results, **self._sampled("updated", after))

    def _gradients(self, trial: Trial, inputs: Arrays, outputs: Arrays) -> Arrays:
        weights = {}
        for name in self.original.outputs:
            if name in outputs:
                rng, shape = draws.rng_for(name, trial.seed), np.shape(outputs[name])
                weights[name] = rng.standard_normal(shape).astype(np.float32)
        for name, real in self._real_rows(inputs, outputs).items():
            weights[name] *= real
        targets = {"gradient": weights}
        if self.original.custom_loss and "custom_loss" in outputs:
            targets["loss gradient"] = {"custom_loss": np.float32(1)}
        results = {}
        for label, target in targets.items():
            self.side.write(self.statistics, self._source)
            found = self.side.gradients(inputs, target)
            for index in self.learned:
                if index not in found:
                    found[index] = np.zeros(self.variables[index]["shape"], np.float32)
            results.update(self._sampled(label, {index: found[index] for index in self.learned}))
        return results

    def _step_by_step(self, inputs: Arrays) -> Arrays:
        """Act as a rollout does: from the side's own initial state, feeding its state back."""
        count = len(inputs["seq_lens"])
        steps = len(inputs["obs"]) // count
        state = [
            np.stack([part] * count).real.astype(np.float32) for part in self.side.initial_state()
        ]
        history: List[Arrays] = []
        for step in range(steps):
            now = {key: inputs[key][step::steps] for key in COLUMNS}
            now.update(numbered("state_in", state), seq_lens=np.ones(count, np.int32))
            history.append(self.side.act(now, explore=step % 2 == 1))
            state = state_in(history[-1], "state_out")
        results = dict(history[-1])
        for name in {"logits", "values"} & set(results):
            by_step = np.stack([outputs[name] for outputs in history], 1)
            results[name] = by_step.reshape((-1,) + by_step.shape[2:])
        return results

    def _sampled(self, label: str, values: Dict[int, Any]) -> Arrays:
        return {
            "{}: {}".format(label, index): draws.sample(value, self.limit)
            for index, value in values.items()
        }


def sample_inputs(runner: Runner, setup: Json, case: str = "ragged") -> Arrays:
    described = Description([], runner.state_shapes(), whole_states=runner.whole_states())
    return Examiner(runner, setup, described).inputs(Trial(case))


def save(path: str, groups: Dict[str, Arrays]) -> None:
    """One npz for all trials, keyed "TRIAL|OUTPUT"."""
    arrays = {
        "{}|{}".format(group, name): _real(np.asarray(array))
        for group, results in groups.items()
        for name, array in results.items()
    }
    numeric: Arrays = {key: array for key, array in arrays.items() if array.dtype.kind in "biuf"}
    np.savez(path, **numeric)


def _real(array: Any) -> Any:
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def _jittered(value: Any, index: int, jitter: float) -> Any:
    if value.dtype.kind != "f":
        return value
    # A short cycle of factors serves as well as one for each entry, and is cheaper.
    signs = draws.rng_for("jitter", index).choice([-1.0, 1.0], 251)
    factors, moved = (1 + jitter * signs).astype(value.dtype), value.reshape(-1)
    whole = value.size - value.size % len(factors)  # In place, since each value is drawn afresh.
    moved[:whole].reshape(-1, len(factors))[...] *= factors
    moved[whole:] *= factors[: value.size - whole]
    return moved.reshape(value.shape)
