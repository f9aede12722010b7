"""Converted folders against the real loss and optimizer of old Ray."""

import json
import shutil

import pytest

from rnn_migrate.checkpoint.convert import Destination, convert
from rnn_migrate.checkpoint.stock.deliver import StockWorkers
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.scenario.load import load_scenarios
from tests.checkpoint.cases import GOLDEN, inputs_for, read_checkpoint
from tests.checkpoint.stock_cases import unpack
from tests.proof.cases import legacy_python_for

TARGETS = ("tf", "torch", "rlmodule")
RECORDED = sorted(path.parent.name for path in GOLDEN.glob("*/expected.npz"))
RELEASES = ("0.6.6", "0.7.3", "0.7.7", "0.8.7")
# Nothing is at a default, and the schedule is one that Ray 0.7.3 ignored.
TUNED_PPO = {
    "vf_clip_param": 2.0,
    "grad_clip": 0.5,
    "entropy_coeff": 0.02,
    "lambda": 0.9,
    "gamma": 0.95,
    "clip_param": 0.1,
    "kl_coeff": 0.5,
    "vf_loss_coeff": 0.3,
    "lr": 3e-4,
    "lr_schedule": [[0, 1e-3], [9000, 0]],
}
RMSPROP = {"opt_type": "rmsprop", "momentum": 0.5, "lr_schedule": [[0, 1e-2], [9000, 0]]}
# With PPO's below, each loss on each target.
QUICK = {(f"0.7.7-{name}", target) for name in ("impala", "a3c", "pg") for target in TARGETS}


def cases(names, quick=()):
    pairs = [(name, target) for name in names for target in TARGETS]
    return [pytest.param(*pair, marks=() if pair in quick else pytest.mark.slow) for pair in pairs]


def recorded(case):
    folder = GOLDEN / case
    scenarios = load_scenarios(folder / "scenario.toml")
    subjects = find_subjects(folder / "before", folder / "after", scenarios)
    return read_checkpoint(folder / "checkpoint"), subjects


@pytest.fixture(scope="module")
def checked(real_prover):
    def run(inputs, target, out, params=()):
        saved, subjects = inputs
        saved.params.update(params)
        ray = next(subject.scenarios[0].ray for subject in subjects if subject.scenarios)
        prover = real_prover(".".join(map(str, ray)))
        return convert(saved, subjects, prover, Destination(out, target, check_training=True))

    return run


def assert_same(results):
    for result in results:
        found = result.learning
        assert found, result.delivery.proof.reason
        assert found.verdict == "equivalent", (found.summary, found.details)
        compared = {row[2] for row in found.table}
        assert "total_loss" in compared and any("the update to" in what for what in compared)


@pytest.mark.parametrize(("case", "target"), cases(RECORDED))
def test_the_recorded_cases_train_as_they_did(case, target, checked, tmp_path):
    assert_same(checked(recorded(case), target, tmp_path))


@pytest.mark.parametrize(
    ("case", "target"),
    cases([f"{ray}-{name}" for ray in RELEASES for name in ("impala", "a3c", "pg")], QUICK),
)
def test_the_other_algorithms_do(case, target, checked, tmp_path):
    assert_same(checked(inputs_for(case), target, tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "target", "params"),
    [
        ("0.7.3-impala", "tf", RMSPROP),
        ("0.7.7-impala", "rlmodule", RMSPROP | {"entropy_coeff_schedule": 6000}),
        ("0.7.7-ppo", "tf", TUNED_PPO | {"entropy_coeff": 0}),
        ("0.8.7-ppo", "rlmodule", TUNED_PPO),
        ("0.7.3-ppo_no_gae", "torch", {}),
        ("0.7.3-ppo_no_gae", "rlmodule", {}),
        ("0.6.6-own_loss", "tf", {}),
        ("0.7.7-two_filters", "rlmodule", {}),
    ],
)
def test_less_usual_settings_do(case, target, params, checked, tmp_path):
    assert_same(checked(inputs_for(case), target, tmp_path, params))


@pytest.mark.parametrize("target", TARGETS)
def test_a_setting_left_at_todays_default_is_noticed(target, checked, tmp_path):
    """This case has Gaussian actions, whose entropy old Ray computed in another way."""
    (result,) = checked(recorded("separate_value"), target, tmp_path / "out", TUNED_PPO)
    assert_same([result])
    written = json.loads((tmp_path / "out/config.json").read_text())
    spoiled = {
        key: {"training": {k: v for k, v in written["training"].items() if k != key}}
        for key in ("vf_clip_param", "grad_clip", "entropy_coeff")
    }
    spoiled["today's loss"] = {"algorithm_class": None}
    folder = shutil.copytree(tmp_path / "out", tmp_path / "spoiled")
    for name, change in spoiled.items():
        (folder / "config.json").write_text(json.dumps(written | change))
        found = result.check.judge(folder, target)
        assert found.verdict == "different" and " and was " in found.summary, (name, found.summary)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "target"),
    [
        ("0.7.7/tf-lstm", "rlmodule"),
        ("2.9.3/tf-lstm", "tf"),
        ("2.9.3/tf-impala", "rlmodule"),
        ("2.9.3/tf-impaladense", "rlmodule"),
        ("2.9.3/tf-impaladense", "torch"),
    ],
)
def test_rllibs_own_networks_do(case, target, legacy_python, tmp_path):
    release, trial = case.partition("/")[0], unpack(case, tmp_path)
    older_target = legacy_python_for(release).parents[1] / "older-target/python"
    python = older_target if release == "2.9.3" else legacy_python(release)
    saved, out = read_checkpoint(trial), Destination(trial / "out", target, check_training=True)
    has_spaces = saved.policies["default_policy"].spaces.observation
    scenarios = [] if has_spaces else load_scenarios(trial / "scenario.toml")
    with StockWorkers(str(python)) as workers:
        assert_same(convert(saved, [], None, out, scenarios=scenarios, workers=workers))
