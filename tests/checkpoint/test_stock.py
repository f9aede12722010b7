"""RLlib's own networks give the answers that they gave on each real release, on every target."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from rnn_migrate.checkpoint.readers.read import read_checkpoint
from rnn_migrate.checkpoint.stock.deliver import StockWorkers
from rnn_migrate.runtime.filter_files import load_filter
from rnn_migrate.runtime.folder import exported_module
from tests.checkpoint.cases import DATA
from tests.checkpoint.stock_cases import CASES, convert_stock, unpack

WITH_ANSWERS = [case for case in CASES if "recall" not in case]
# One of each way to print a network, since Keras takes a second to build each.
FOR_KERAS = (
    *("0.6.6/tf-dense", "0.7.7/tf-convlstm", "0.8.6/torch-conv", "0.8.7/tf-lstm"),
    *("1.1.0/torch-shared", "1.13.0/torch-widelstm", "1.13.0/tf2-lstm", "2.9.3/torch-dqnconv"),
    *("1.13.0/torch-swish", "2.9.3/torch-wideparts", "1.13.0/torch-nested"),
)


def numbers_in(policy):
    weights = policy.weights.values() if isinstance(policy.weights, dict) else [policy.weights]
    return sum(array.size for array in (*weights, *policy.optimizer.values()))


@pytest.mark.parametrize(
    ("target", "cases"),
    [
        ("rlmodule", WITH_ANSWERS),
        ("torch", WITH_ANSWERS[::3]),
        ("tf", FOR_KERAS),
        pytest.param("torch", WITH_ANSWERS, marks=pytest.mark.slow),
        pytest.param("tf", WITH_ANSWERS, marks=pytest.mark.slow),
    ],
)
def test_what_is_written_gives_the_recorded_answers(target, cases, stock_workers, tmp_path):
    trials = [unpack(case, tmp_path) for case in cases]
    for trial in trials:
        policy = read_checkpoint(trial).policies["default_policy"]
        result = convert_stock(trial, target, stock_workers)
        assert result.delivery.proof.verdict == "equivalent", (trial, result.delivery.proof.reason)
        resumed = sum(policy.optimizer.get(name, np.ones(1)).size for name in result.resumed)
        listed = sum(item.size for item in (*result.mapped, *result.unused))
        assert listed + resumed == numbers_in(policy), trial
        assert ("adam" in result.delivery.entry["progress"]) == bool(policy.optimizer), trial
    command = [sys.executable, DATA.with_name("stock_answers.py"), target, *trials]
    environment = {**os.environ, "TF_USE_LEGACY_KERAS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    errors = json.loads(done.stdout.splitlines()[-1])
    assert len(errors) == len(cases) and all("logits" in found for found in errors.values())
    assert {trial: found for trial, found in errors.items() if max(found.values()) > 1e-5} == {}
    sources = [source for trial in trials for source in (trial / "out").glob(f"*_{target}.py")]
    assert not any("rnn_migrate" in source.read_text() for source in sources)
    lint = [sys.executable, "-m", "ruff", "check", "--isolated", "-n", "--select=F", *sources]
    done = subprocess.run(lint, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("case", [case for case in CASES if "-filter" in case])
def test_a_filter_scales_as_it_did(case, stock_workers, tmp_path):
    trial = unpack(case, tmp_path)
    convert_stock(trial, "rlmodule", stock_workers)
    sums = load_filter(trial / "out/default_policy.filter.npz")
    today = (1 - sums.mean) / (np.sqrt(sums.squares / (sums.count - 1)) + 1e-6)
    np.testing.assert_allclose(today, np.load(trial / "expected.npz")["filtered_ones"], rtol=3e-7)


@pytest.mark.parametrize("case", ["1.13.0/torch-whole", "2.9.3/torch-clipped"])
def test_a_filter_rounds_and_clips_as_it_did(case, stock_workers, tmp_path):
    from gymnasium.spaces import Box
    from ray.rllib.env.single_agent_episode import SingleAgentEpisode

    trial = unpack(case, tmp_path)
    entry = convert_stock(trial, "rlmodule", stock_workers).delivery.entry
    (step,) = exported_module(trial / "out", entry["configure"].partition(":")[0]).connectors()
    expected, step.update_stats = np.load(trial / "expected.npz"), False
    step.input_observation_space = Box(0, 99, (4,), expected["unfiltered"].dtype)
    episode = SingleAgentEpisode(observations=[expected["unfiltered"]])
    step(rl_module=None, batch={}, episodes=[episode])
    np.testing.assert_allclose(episode.get_observations(-1), expected["filtered"], rtol=3e-7)


@pytest.mark.slow  # The command's own test runs the first.
@pytest.mark.parametrize("case", ["0.7.7/tf-lstm", "0.6.6/tf-dense", "0.7.3/tf-dueling"])
def test_the_users_own_old_ray_can_prove_it(case, stock_workers, legacy_python, tmp_path):
    with StockWorkers(legacy_python(case[:5])) as with_old_ray:
        stock_workers.legacy = with_old_ray.legacy
        try:
            result = convert_stock(unpack(case, tmp_path), "torch", stock_workers)
        finally:
            stock_workers.legacy = None
    assert result.comparison.verdict == "equivalent"
    checked = {row[0] for row in result.comparison.table if row[1] == f"real Ray {case[:5]}"}
    assert {"logits", "values"} <= checked and "real Ray" in result.comparison.details[0]
