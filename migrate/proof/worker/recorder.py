"""The jobs that run an original: describe it, and record what it computes."""

import contextlib
from typing import Any, Dict, List, Optional

import numpy as np

from rnn_migrate.proof.worker import draws, measure, plausibility, randomness, runtimes, tracing
from rnn_migrate.proof.worker.failures import describe_failure, noting_failure
from rnn_migrate.proof.worker.records import (
    GRADIENTS,
    IGNORES_OBSERVATION,
    LOSSES,
    SECOND_POLICY,
    Description,
    Failure,
    Json,
    Trial,
)
from rnn_migrate.proof.worker.trials import Examiner, save

GAINS = (1.0, 1.5, 0.5, 2.0, 0.2, 0.05, 0.01)  # scales of random weights, tried in this order
ROUNDING = 1.2e-7  # one unit in float32's last place
NUDGE, MOVING = 0.01, 0.1  # Weights that change by 1% should move a tenth of an output.
TELLING = 10 * measure.TOLERANCE  # An output that moves less than this hides faults.
CHAOTIC = 0.1  # One rounding step that moves an output this far has tipped a gate over.
MOST_TRACED_WEIGHTS = 10 * 1000 * 1000


def describe(
    target: Json, setup: Json, losses: bool = True, pinned_as: Optional[Description] = None
) -> Description:
    runner = runtimes.active.build(target, setup, pinned_as)
    failures: Dict[str, Failure] = {}
    if losses:
        with noting_failure(failures, LOSSES):
            runner.build_losses()
    return runtimes.active.describe()._replace(failures=failures)


def try_out(target: Json, setup: Json) -> Json:
    """For a guessed setup: the "original" if it runs, any "failure", and how far the code got."""
    stages = 0
    outcome: Json = {}
    with noting_failure(outcome, "failure"):
        original = describe(target, setup)
        stages, runner = 1, runtimes.active.runner
        for _ in plausibility.checks(runner, Examiner(runner, setup, original)):
            stages += 1
        outcome.update(original=original, failure=original.failures.get(LOSSES))
    return dict(outcome, progress=len(tracing.lines) + stages)


def record(
    target: Json,
    setup: Json,
    plan: List[Json],
    trained: Optional[str],
    out: str,
    real_steps_only: bool,
) -> Description:
    trials = [Trial(**trial) for trial in plan]
    training = any(trial.case == "training" for trial in trials)
    original = describe(target, setup, training)._replace(
        with_constraints=True, real_steps_only=real_steps_only
    )
    failures = dict(original.failures)
    examiner = Examiner(runtimes.active.runner, setup, original, trained)
    groups = {}
    if training:
        groups["fresh"] = examiner.fresh_weights()
    if training and original.pinned:
        with contextlib.suppress(Exception):  # The trials will meet the same error, and report it.
            groups["draws"] = randomness.of_original(examiner, trials[0])
    if original.pinned:
        describe(target, setup, training, pinned_as=original)
        examiner = Examiner(runtimes.active.runner, setup, original, trained)

    runner, weak = examiner.side, _choose_gain(examiner, trials[0])
    groups["start"] = examiner.initial_state(trials[0])
    for trial in trials:
        with noting_failure(failures, trial.key):
            groups[trial.key] = _run(examiner, trial, failures)
    noise = {t.key: _noise(examiner, t, groups[t.key]) for t in trials if t.key in groups}
    if sum(np.prod(v["shape"]) for v in original.variables) < MOST_TRACED_WEIGHTS:
        examiner.load(trials[0])
        groups["trace"] = runner.fingerprints(examiner.inputs(trials[0]))
    save(out, groups)
    original = examiner.original._replace(
        failures=failures,
        noise=noise,
        weak=weak,
        randomness=groups.get("draws", {}),
        lines=sorted(tracing.lines.union(original.lines)),  # with callbacks' lines
        private=training and not runner.keeps_layers(),
    )
    if training and not original.private:
        with noting_failure(failures, SECOND_POLICY):
            original = original._replace(shared=runner.shared_with_another_policy())
    runner.close()  # before the port's worker loads its own weights
    return original


def _run(examiner: Examiner, trial: Trial, failures: Dict[str, Failure]) -> Json:
    try:
        return examiner.run(trial)
    except Exception as error:
        if trial.case != "training" or not examiner.original.differentiable:
            raise
        examiner.original = examiner.original._replace(differentiable=False)
        failures[GRADIENTS] = describe_failure(error)
        return examiner.run(trial)


def _noise(examiner: Examiner, trial: Trial, exact: Json) -> Dict[str, float]:
    """How far one rounding step of the weights moves each output."""
    noise = _distances(exact, examiner.run(trial, ROUNDING))
    if trial.case not in draws.MAGNIFICATION or max(noise.values()) < CHAOTIC:
        return noise
    # Saturated gates move in jumps, so one step that spares an output says nothing of the next.
    steps = measure.LARGE_NOISE_MARGIN
    far = _distances(exact, examiner.run(trial, steps * ROUNDING))
    return {name: max(noise[name], far[name] / steps) for name in noise}


def _choose_gain(examiner: Examiner, trial: Trial) -> Dict[str, str]:
    """Scale the random weights until the outputs can tell. Returns those that still cannot."""
    attempts: List[Any] = []
    # A mask that is a Box of floats drowns the logits unless it is exactly 1, on its bound.
    # A state may hold shares or counts, of which the model takes a root or a logarithm.
    styles = [(False, False), (True, False)] + [(False, True)] * bool(
        examiner.original.state_shapes
    )
    for at_bounds, small_states in styles:
        for gain in GAINS[:1] if trial.trained else GAINS:
            choice = examiner.original._replace(at_bounds=at_bounds, small_states=small_states)
            examiner.original = choice = choice._replace(gain=gain)
            weak, noisy = _weaknesses(examiner, trial)
            attempts.append(("logits" in weak, len(weak) + noisy, len(attempts), choice, weak))
            if not weak and not noisy:
                break
        logits_are_weak, _, _, choice, weak = min(attempts)
        if not logits_are_weak:
            break
    examiner.original = choice
    return weak


def _weaknesses(examiner: Examiner, trial: Trial) -> Any:
    exact, names = examiner.run(trial), examiner.original.outputs
    inputs = examiner.inputs(trial)
    inputs["obs"] = examiner.inputs(trial._replace(seed=trial.seed + 1))["obs"]
    by_observation = _distances(exact, examiner.forward(inputs))
    nudged = examiner.run(trial, NUDGE)
    by_rounding = _distances(exact, examiner.run(trial, ROUNDING))
    weak = {}
    for name in names:
        values = np.atleast_1d(exact[name])
        is_constant = measure.largest_error(name, values, np.roll(values, 1, 0)) < TELLING
        if not np.isfinite(values).any() or np.isnan(values).any():
            weak[name] = "is not finite"
        elif is_constant and examiner.side.depends_on_inputs(name):  # not by design
            weak[name] = "is constant"
        elif examiner.learned and np.mean(measure.errors(values, nudged[name]) > ROUNDING) < MOVING:
            weak[name] = "is saturated"
        elif by_observation[name] < TELLING:
            weak[name] = IGNORES_OBSERVATION
    return weak, any(by_rounding[name] > measure.TOLERANCE / 4 for name in names)


def _distances(first: Json, second: Json) -> Dict[str, float]:
    names = set(first) & set(second)
    return {name: measure.largest_error(name, first[name], second[name]) for name in names}
