"""The legacy worker's jobs: describe the original, and record what it computes."""

import contextlib
from typing import Any, Dict, List, Optional, Set, Tuple

import numpy as np

from rnn_migrate.proof.worker import (
    draws,
    graph,
    measure,
    op_order,
    plausibility,
    probes,
    project,
    randomness,
    runtimes,
    tracing,
    trials,
)
from rnn_migrate.proof.worker.failures import describe_failure
from rnn_migrate.proof.worker.old_policy import OldPolicy

Json = Dict[str, Any]
GAINS = (1.0, 1.5, 0.5, 2.0, 0.2, 0.05, 0.01)  # scales of random weights, tried in this order
ROUNDING = 1.2e-7  # one unit in float32's last place
NUDGE, MOVING = 0.01, 0.1  # Weights that change by 1% should move a tenth of an output.
TELLING = 10 * measure.TOLERANCE  # An output that moves less than this hides faults.
CHAOTIC = 0.1  # One rounding step that moves an output this far has tipped a gate over.
MOST_TRACED_WEIGHTS = 10 * 1000 * 1000

_runtime: Any = None
_policies: List[OldPolicy] = []


def start(embedded: bool) -> Dict[str, str]:
    global _runtime
    _runtime = runtimes.EmbeddedRuntime() if embedded else runtimes.RealRuntime()
    _runtime.tf.logging.set_verbosity(_runtime.tf.logging.ERROR)
    probes.watch_callbacks()
    tracing.follow_autograph()
    return dict(_runtime.versions())


def describe(target: Json, setup: Json) -> Json:
    return _describe(_build(target, setup, pinned=False), losses=True)


def try_out(target: Json, setup: Json) -> Json:
    """For a guessed setup: the "original", or the "failure" and how far the code got.

    It gives all three if only the loss fails.
    """
    lines: Set[Tuple[str, int]] = set()
    stages = 0
    try:
        policy = _build(target, setup, pinned=False, lines=lines)
        original = _describe(policy, losses=True)
        stages = 1
        for _ in plausibility.checks(policy, trials.Examiner(policy, setup, original, None)):
            stages += 1
    except (Exception, SystemExit) as error:
        return {"failure": describe_failure(error), "progress": len(lines) + stages}
    if "custom_loss" in original["failures"]:
        failure = original["failures"]["custom_loss"]
        return {"original": original, "failure": failure, "progress": len(lines) + stages}
    return {"original": original}


def record(target: Json, setup: Json, plan: List[Json], trained: Optional[str], out: str) -> Json:
    training = any(trial["case"] == "training" for trial in plan)
    policy = _build(target, setup, pinned=False)
    original = _describe(policy, losses=training)
    examiner = trials.Examiner(policy, setup, original, trained)
    groups = {"start": trials.initial_state_arrays(policy.initial_state())}
    if training:
        groups["fresh"] = examiner.fresh_weights()
    if training and original["pinned"]:
        with contextlib.suppress(Exception):  # The trials will meet the same error, and report it.
            groups["draws"] = original["randomness"] = randomness.of_original(examiner, plan[0])
    if original["pinned"]:
        policy = _build(target, setup, pinned=True, flat=original["flat_noise"])
        _describe(policy, losses=training)
        examiner = trials.Examiner(policy, setup, original, trained)

    original["weak"] = _choose_gain(examiner, plan[0])
    for trial in plan:
        try:
            groups[trial["key"]] = _run(examiner, trial)
        except Exception as error:
            original["failures"][trial["key"]] = describe_failure(error)
    for trial in (trial for trial in plan if trial["key"] in groups):
        original["noise"][trial["key"]] = _noise(examiner, trial, groups[trial["key"]])
    if sum(np.prod(v["shape"]) for v in original["variables"]) < MOST_TRACED_WEIGHTS:
        examiner.load(plan[0])
        groups["trace"] = {"tensors": policy.fingerprints(examiner.inputs(plan[0]), False)}
    trials.save(out, groups)
    original["lines"] = sorted(policy.lines.union(original["lines"]))  # with callbacks' lines
    is_outside = any(not v["name"].startswith("default_policy/") for v in original["variables"])
    original["private"] = training and not is_outside and not policy.keeps_layers()
    if training and not original["private"]:
        try:
            original["shared"] = policy.shared_with_another_policy()
        except Exception as error:
            original["failures"]["second policy"] = describe_failure(error)
    policy.session.close()  # Frees the weights before the port's worker loads its own.
    return original


def _build(
    target: Json, setup: Json, pinned: bool, flat: bool = False, lines: Any = None
) -> OldPolicy:
    while _policies:
        _policies.pop().session.close()
    probes.pin_noise(_runtime.tf, pinned, flat)
    _policies.append(OldPolicy(_runtime, target, setup, set() if lines is None else lines))
    return _policies[0]


def _describe(policy: OldPolicy, losses: bool) -> Json:
    failures = {}
    if losses:
        try:
            policy.build_losses()
        except Exception as error:
            failures["custom_loss"] = describe_failure(error)
    ends = {
        "logits": [policy.outputs["logits"]],
        "values": [t for name, t in policy.outputs.items() if name == "values"],
        "state": [t for name, t in policy.outputs.items() if name.startswith("state")],
        "loss": list(policy.losses.values()) if policy.has_custom_loss else [],
    }
    reach = {name: graph.ancestors(tensors) for name, tensors in ends.items()}
    variables = policy.log.describe()
    for index, (described, variable) in enumerate(zip(variables, policy.log.variables)):
        described["name"] = _runtime.name_in_checkpoints(described)
        described["value_branch"] = index in policy.value_branch
        described["reached_by"] = [name for name in ends if variable.op in reach[name]]
    noise = [
        op.outputs[0] for ops in reach.values() for op in ops if op.type in probes.PINNABLE_OPS
    ]
    fetches = [*policy.outputs.values(), *policy.losses.values(), *policy.updates]
    return {
        "variables": variables,
        "racing": op_order.racing_variables(fetches, policy.log.variables),
        "outputs": sorted(policy.outputs),
        "state_shapes": [list(np.shape(part)) for part in policy.initial_state()],
        "state_shape": policy.config.get("state_shape"),
        "custom_loss": policy.has_custom_loss,
        "pinned": bool(noise),
        "flat_noise": any(t.shape.ndims == 1 and not t.shape.is_fully_defined() for t in noise),
        "lines": sorted(policy.lines),
        "files": sorted(project.files),
        "differentiable": True,
        "with_constraints": True,  # Not every recording has their results.
        "gain": GAINS[0],
        "failures": failures,
        "noise": {},
        "weak": {},
    }


def _run(examiner: trials.Examiner, trial: Json) -> Json:
    original = examiner.original
    try:
        return examiner.run(trial)
    except Exception as error:
        if trial["case"] != "training" or not original["differentiable"]:
            raise
        original["differentiable"] = False
        original["failures"]["gradients"] = describe_failure(error)
        return examiner.run(trial)


def _noise(examiner: trials.Examiner, trial: Json, exact: Json) -> Dict[str, float]:
    """How far one rounding step of the weights moves each output."""
    noise = _distances(exact, examiner.run(trial, ROUNDING))
    if trial["case"] not in draws.MAGNIFICATION or max(noise.values()) < CHAOTIC:
        return noise
    # Saturated gates move in jumps, so one step that spares an output says nothing of the next.
    steps = measure.LARGE_NOISE_MARGIN
    far = _distances(exact, examiner.run(trial, steps * ROUNDING))
    return {name: max(noise[name], far[name] / steps) for name in noise}


def _choose_gain(examiner: trials.Examiner, trial: Json) -> Dict[str, str]:
    """Scale the random weights until the outputs can tell. Returns those that still cannot."""
    attempts: List[Any] = []
    # A mask that is a Box of floats drowns the logits unless it is exactly 1, on its bound.
    for at_bounds in (False, True):
        for gain in GAINS[:1] if trial["trained"] else GAINS:
            choice = {"gain": gain, "at_bounds": at_bounds}
            examiner.original.update(choice)
            weak, noisy = _weaknesses(examiner, trial)
            attempts.append(("logits" in weak, len(weak) + noisy, len(attempts), choice, weak))
            if not weak and not noisy:
                break
        logits_are_weak, _, _, choice, weak = min(attempts)
        if not logits_are_weak:
            break
    examiner.original.update(choice)
    return weak


def _weaknesses(examiner: trials.Examiner, trial: Json) -> Any:
    exact, names = examiner.run(trial), examiner.original["outputs"]
    inputs = examiner.inputs(trial)
    inputs["obs"] = examiner.inputs(dict(trial, seed=trial["seed"] + 1))["obs"]
    by_observation = _distances(exact, examiner.side.forward(inputs))
    nudged = examiner.run(trial, NUDGE)
    by_rounding = _distances(exact, examiner.run(trial, ROUNDING))
    weak = {}
    for name in names:
        values = np.atleast_1d(exact[name])
        is_constant = measure.largest_error(name, values, np.roll(values, 1, 0)) < TELLING
        if not np.isfinite(values).any() or np.isnan(values).any():
            weak[name] = "is not finite"
        elif is_constant and _reads_inputs(examiner.side, name):
            weak[name] = "is constant"
        elif examiner.learned and np.mean(measure.errors(values, nudged[name]) > ROUNDING) < MOVING:
            weak[name] = "is saturated"
        elif by_observation[name] < TELLING:
            weak[name] = "hardly depends on the observation"
    return weak, any(by_rounding[name] > measure.TOLERANCE / 4 for name in names)


def _reads_inputs(policy: OldPolicy, output: str) -> bool:
    """An output that is only its weights is constant by design, and hides nothing."""
    sources = graph.ancestors([policy.outputs[output]], not_through=("Shape", "ZerosLike"))
    return any(op.type == "Placeholder" for op in sources)


def _distances(first: Json, second: Json) -> Dict[str, float]:
    names = set(first) & set(second)
    return {name: measure.largest_error(name, first[name], second[name]) for name in names}
