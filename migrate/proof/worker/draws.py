"""Inputs and weights from seeds, so that both sides get the same ones without a file.

NumPy keeps RandomState's streams the same in every release. Changing a draw here makes old
recordings meaningless, so raise the recording's format number with it.
"""

import zlib
from typing import Any, Callable, Dict, List, NamedTuple, Optional

import numpy as np

from rnn_migrate.proof.worker import spaces
from rnn_migrate.proof.worker.records import Description, Trial

# name: (sequence lengths, steps that each is padded to)
CASES = {
    "ragged": ([6, 2, 4, 1], 6),
    "over-padded": ([7, 3, 1, 5], 9),
    "length 1": ([1, 1, 1], 1),
    "batch 1": ([5], 5),
    "single step": ([1], 1),
    "bounds": ([4, 3, 4], 4),
    "long": ([1000], 1000),
    "step by step": ([12, 12], 12),
    "training": ([6, 2, 4, 5], 6),
    "large": ([2] * 12, 2),  # short, since large weights make a recurrence chaotic
    "larger": ([2] * 12, 2),
}
# Clips and caps act only on large values, so these cases magnify weights and unbounded inputs.
MAGNIFICATION = {"large": 8.0, "larger": 64.0}
# Sequences of whole numbers; a step with 0 is all zeros, as in padding and at an episode's start.
WHOLE_SEQUENCES = ([1, 1, 1, 1], [0, 1, 0, 1])
MOST_INPUT_VALUES = 30 * 1000 * 1000  # in one batch; 1,000 steps of 84x84x4 just fit


class Batch(NamedTuple):
    observations: List[Any]  # raw, one for each row
    columns: Dict[str, Any]  # prev_actions, prev_rewards, actions, seq_lens, state_in_N


def rng_for(*labels: Any) -> Any:
    return np.random.RandomState(zlib.crc32(" ".join(map(str, labels)).encode()))


def draw_batch(setup: Dict[str, Any], original: Description, trial: Trial) -> Batch:
    rng = rng_for(trial.case, trial.seed)
    given: Dict[str, Any] = {}
    scale = MAGNIFICATION.get(trial.case, 1.0)
    if trial.rollout:
        with np.load(trial.rollout) as file:
            given = dict(file)
        lengths = given["seq_lens"]
        observations = spaces.unflatten(setup["observation"], given.pop("obs"))
    else:
        lengths, steps = CASES[trial.case]
        if trial.case == "long":
            steps = min(steps, MOST_INPUT_VALUES // spaces.flat_size(setup["observation"]))
            lengths = [steps]
        if trial.whole_numbers:
            lengths = lengths + [steps] * len(WHOLE_SEQUENCES)
        at_bounds = trial.case == "bounds" or original.at_bounds
        observations = spaces.draw(
            setup["observation"], rng, len(lengths) * steps, at_bounds, scale
        )
    rows = len(observations)
    columns = {
        "seq_lens": np.array(lengths, np.int32),
        "prev_actions": spaces.draw_actions(setup["action"], rng, rows),
        "actions": spaces.draw_actions(setup["action"], rng, rows),
        "prev_rewards": (scale * rng.randn(rows)).astype(np.float32),
    }
    for index, shape in enumerate(original.state_shapes):
        state = 0.7 * scale * rng.randn(len(lengths), *shape)
        if index in original.whole_states:
            state = state > 0
        elif original.small_states:
            state = 0.1 * np.abs(np.tanh(state))
        columns["state_in_{}".format(index)] = state.astype(np.float32)
    for key in set(columns) & set(given):
        columns[key] = given[key].reshape(columns[key].shape).astype(columns[key].dtype)
    if trial.whole_numbers:
        _end_in_whole_numbers(setup["observation"], observations, columns)
    return Batch(observations, columns)


def _end_in_whole_numbers(space: Any, observations: List[Any], columns: Dict[str, Any]) -> None:
    """Real data sits on thresholds, such as a reward of exactly 0, and random data never does."""
    factors = [factor for sequence in WHOLE_SEQUENCES for factor in sequence]
    for row, factor in enumerate(factors, -len(factors)):
        observations[row] = spaces.rounded(space, observations[row], factor)
        columns["prev_rewards"][row] = np.round(columns["prev_rewards"][row]) if factor else 0
        if not factor:
            columns["prev_actions"][row] = 0
    for key in (key for key in columns if key.startswith("state_in")):
        columns[key][-1] = 0


def weight_source(
    original: Description, trial: Trial, trained: Optional[str]
) -> Callable[[int], Any]:
    """A function from a legacy variable's index to its value. Nothing is held in memory."""
    scale = MAGNIFICATION.get(trial.case, 1.0)

    def value(index: int) -> Any:
        variable = original.variables[index]
        if trained and trial.trained:
            with np.load(trained) as file:
                if variable["name"] in file.files:
                    return file[variable["name"]].reshape(variable["shape"])
        drawn = _draw_weight(variable, rng_for("weight", trial.seed, index), original.gain, scale)
        return np.asarray(drawn, variable["dtype"])

    return value


def _draw_weight(variable: Dict[str, Any], rng: Any, gain: float, scale: float) -> Any:
    shape, role = variable["shape"], variable["role"]
    if not variable["dtype"].startswith("float"):
        return np.zeros(shape)
    noise = rng.standard_normal(shape)
    if "variance" in role:
        return 0.5 + 0.5 * np.abs(noise)
    if "gamma" in role:
        return 1 + 0.2 * noise
    if len(shape) < 2 or role.startswith("embedding"):
        return 0.3 * scale * noise
    fan_in = np.prod(shape[:-2] if "depthwise" in role else shape[:-1])
    if variable.get("outputs_first"):
        fan_in = np.prod(shape[1:])
    return gain * scale * noise / np.sqrt(max(fan_in, 2))


def sample(array: Any, limit: int) -> Any:
    """At most `limit` entries, from the same scattered places in every array of this size."""
    flat = np.ravel(array)
    if flat.size <= limit:
        return flat.copy()
    return flat[np.arange(limit, dtype=np.int64) * 2147483647 % flat.size]
