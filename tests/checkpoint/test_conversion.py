"""Whole conversions: what is written, what is reported, and what is left alone."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from rnn_migrate.checkpoint import filters
from rnn_migrate.checkpoint.behaviour import behaviour_of
from rnn_migrate.checkpoint.choose import choose, keep_only
from rnn_migrate.checkpoint.convert import Destination, convert
from rnn_migrate.checkpoint.readers.read import read_checkpoint
from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.runtime.arrays import is_key_of
from rnn_migrate.runtime.environment import check_filterable, check_key_order
from rnn_migrate.scenario.load import load_scenarios
from rnn_migrate.scenario.spaces import parse_space
from tests.checkpoint.cases import DATA, GOLDEN, convert_case, inputs_for, ported

RECORDED = sorted(path.parent.name for path in GOLDEN.glob("*/expected.npz"))
ONE_PER_ERA = ("own_value_function", "slim_conv_masked", "use_lstm_separate_value")


@pytest.mark.parametrize(
    "case", [c if c in ONE_PER_ERA else pytest.param(c, marks=pytest.mark.slow) for c in RECORDED]
)
def test_the_written_weights_give_the_answers_recorded_on_old_ray(case, prover, tmp_path):
    folder, out = GOLDEN / case, tmp_path / "out"
    scenarios = load_scenarios(folder / "scenario.toml")
    new = shutil.copytree(folder / "after", tmp_path / "new")
    shutil.copy(DATA.with_name("answers.py"), new)
    subjects = find_subjects(folder / "before", new, scenarios)
    (result,) = convert(read_checkpoint(folder / "checkpoint"), subjects, prover, Destination(out))
    errors = prover.run_on_port(
        result.parcel.subject,
        result.delivery.proof.runs[0],
        "answers:errors",
        converted=str(out / "default_policy.npz"),
        recorded=str(folder / "expected.npz"),
    )
    assert {"logits", "values"} <= set(errors) and max(errors.values()) < 1e-5
    config = json.loads((out / "config.json").read_text())
    assert config["verdict"] == "equivalent"
    assert (config["clip_actions"], config["normalize_actions"]) == (True, False)
    assert not {"custom_options", "state_shape", "lstm_use_prev_action_reward"} & set(
        config["model"]
    )


@pytest.mark.parametrize("case", ["0.6.6-impala", "0.7.3-a2c", "0.8.7-ppo"])
def test_other_algorithms_and_releases_convert(case, prover, tmp_path):
    (result,) = convert_case(prover, case, tmp_path / "out")
    held = np.load(DATA / case / "expected.npz").values()
    assert sum(item.size for item in result.mapped) == sum(x.size for x in held if x.ndim)
    assert result.delivery.proof.verdict == "equivalent"


def test_a_value_head_that_was_never_built_is_initialised_afresh_and_reported(prover, tmp_path):
    convert_case(prover, "0.7.7-pg", tmp_path)
    account = json.loads((tmp_path / "account.json").read_text())["policies"]["default_policy"]
    kernel, bias = (name.removesuffix(":0") for name in account["initialised_afresh"])
    saved = np.load(tmp_path / "default_policy.npz")
    assert np.linalg.norm(saved[kernel]) == pytest.approx(1) and not saved[bias].any()


@pytest.mark.parametrize("case", ["0.7.7-two_policies", "0.7.7-two_keras_policies"])
def test_each_policy_is_written_with_its_own_options(case, prover, tmp_path):
    convert_case(prover, case, tmp_path)
    held = np.load(DATA / case / "expected.npz")
    for policy_id in ("left", "right"):
        written = {array.tobytes() for array in np.load(tmp_path / f"{policy_id}.npz").values()}
        assert written <= {x.tobytes() for name, x in held.items() if name.startswith(policy_id)}
        assert len(written) >= 8


def test_weights_that_custom_loss_made_reach_a_port_by_hand(prover, tmp_path):
    convert_case(prover, "0.6.6-own_loss", tmp_path)
    held = np.load(DATA / "0.6.6-own_loss/expected.npz")
    written = dict(np.load(tmp_path / "default_policy.npz"))
    assert len(written) == 10
    np.testing.assert_equal(written, {key: held[f"default_policy/{key}"] for key in written})


def test_settings_that_old_ray_ignored_do_not_reach_todays(prover, tmp_path):
    from ray.rllib.models import MODEL_DEFAULTS

    saved, subjects = inputs_for("0.7.7-two_keras_policies")
    keep_only(saved, ["left"])
    saved.params["model"] |= {"use_lstm": True, "squash_to_range": False}
    (result,) = convert(saved, subjects, prover, Destination(tmp_path))
    written = result.delivery.entry["model"]
    assert not written["use_lstm"] and written.keys() <= MODEL_DEFAULTS.keys()


def test_a_port_that_differs_writes_nothing(prover, tmp_path):
    saved, (subject,) = inputs_for("0.7.7-ppo")
    wrong = subject.new.read(subject.new.path).replace("tf.nn.tanh", "tf.nn.relu")
    subject = replace(subject, new=replace(subject.new, overlay={str(subject.new.path): wrong}))
    (result,) = convert(saved, [subject], prover, Destination(tmp_path / "deep/out"))
    assert result.delivery.proof.verdict == "different"
    assert not list(tmp_path.iterdir())


def test_a_second_run_replaces_its_own_files_and_no_others(prover, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    convert_case(prover, "0.7.7-ppo", tmp_path)
    convert_case(prover, "0.7.7-ppo", tmp_path, "torch")
    names = {
        "notes.txt",
        "config.json",
        "account.json",
        "classic_algorithms.py",
        "default_policy.pt",
        "memory_policy_torch.py",
    }
    assert {path.name for path in tmp_path.iterdir()} == names
    with (tmp_path / "memory_policy_torch.py").open("a") as source:
        source.write("# my edit\n")
    with pytest.raises(MigrateError, match="was edited"):
        convert_case(prover, "0.7.7-ppo", tmp_path, "torch")
    (tmp_path / "config.json").write_text('{"someone": "else"}')
    with pytest.raises(MigrateError, match=r"config\.json is in the way"):
        convert_case(prover, "0.7.7-ppo", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == names


@pytest.mark.parametrize(
    ("space", "named"),
    [
        ("MultiDiscrete([2, 2, 2, 2, 2, 5])", r"make the observation Box\(0, 4, \(6,\)\)"),
        ("Box(0, 255, (6,), uint8)", "whole numbers"),
        ("Box(0, 1, (5,))", "covers 6 numbers"),
    ],
)
def test_a_filter_that_cannot_be_carried_over_is_refused(space, named, prover, tmp_path):
    with pytest.raises(MigrateError, match=named):
        convert_case(prover, "0.7.7-memory", tmp_path, observation=parse_space(space))


@pytest.mark.parametrize(
    ("case", "given", "target", "written"),
    [
        ("0.7.7-ppo", True, "tf", False),  # This model reads the previous reward.
        ("0.7.7-ppo", True, "rlmodule", True),
        ("0.7.3-ppo_no_gae", 5, "tf", True),  # That release took the sign, whatever the number.
        ("0.8.7-ppo", 5, "rlmodule", 5.0),
    ],
)
def test_clipping_never_reaches_the_previous_reward(case, given, target, written, prover):
    saved, subjects = inputs_for(case)
    saved.params["clip_rewards"] = given
    subject, trial = choose(saved, "default_policy", subjects, None)
    setup = prover.describe(subject).setup
    found = behaviour_of(trial, setup.observation, setup.config, subject.model.words, target, False)
    assert repr(found.clip_rewards) == repr(written) and bool(found.notes) == (not written)


@pytest.mark.parametrize(("case", "clips"), [("0.7.7-two_policies", True), ("0.7.7-ppo", False)])
def test_only_a_real_read_of_the_reward_turns_clipping_off(case, clips, prover, tmp_path):
    saved, (subject, *_) = inputs_for(case)
    keep_only(saved, list(saved.policies)[:1])
    saved.params["clip_rewards"] = True
    # The word is in the code that does not read the input, and not in the code that does.
    model = replace(subject.model, words=subject.model.words ^ {"prev_rewards"})
    (result,) = convert(saved, [replace(subject, model=model)], prover, Destination(tmp_path))
    assert result.delivery.entry["clip_rewards"] is clips


@pytest.mark.parametrize(("value", "reads"), [("0", False), ("batch['prev_rewards']", True)])
def test_a_local_name_in_a_modelv2_is_no_read_of_the_reward(value, reads, tmp_path):
    (tmp_path / "net.py").write_text(
        "from ray.rllib.models.torch.torch_modelv2 import TorchModelV2\n"
        "class Net(TorchModelV2):\n    def forward(self, batch, state, seq_lens):\n"
        f"        prev_rewards = {value}\n        return prev_rewards, state\n"
    )
    (subject,) = find_subjects(tmp_path, None)
    assert ("prev_rewards" in subject.model.words) is reads


def convert_with_declared(prover, folder, *shapes):
    """With no scenario, from a project that declares these observations."""
    old = shutil.copytree(GOLDEN / "separate_value/before", folder / "old")
    lines = [f"observation_space = gym.spaces.Box({shape})" for shape in shapes]
    lines += ["action_space = gym.spaces.Discrete(3)", "act_space = gym.spaces.Discrete(4)"]
    (old / "env.py").write_text("\n".join(["import gym", *lines]))
    subjects = find_subjects(old, ported("separate_value"))
    saved = read_checkpoint(DATA / "0.7.7-two_policies")
    keep_only(saved, ["left"])
    return convert(saved, subjects, prover, Destination(folder / "out"))


def test_spaces_that_the_project_declares_are_taken_if_the_weights_confirm_them(prover, tmp_path):
    (result,) = convert_with_declared(prover, tmp_path, "-1, 1, (5,)", "-1, 1, (6,)")
    assert result.delivery.entry["action_space"] == "Discrete(3)"
    assert "Box(-1, 1, (6,)) at env.py:3" in result.delivery.notes[0]


@pytest.mark.parametrize(
    ("shapes", "named"),
    [
        ([], "does not record its observation space"),
        (["-1, 1, (5,)"], r"no spaces that --old declares fit it.*has shape \(6, 9\)"),
        (["-1, 1, (6,)", "0, 9, (6,)"], r"env\.py:2.*and also.*env\.py:3"),
    ],
)
def test_spaces_are_not_guessed(shapes, named, prover, tmp_path):
    with pytest.raises(MigrateError, match=named):
        convert_with_declared(prover, tmp_path, *shapes)


def test_an_environment_that_would_be_fed_otherwise_is_refused():
    from gymnasium import spaces

    box, byte = spaces.Box(0, 1, (2,)), spaces.Box(0, 9, (2,), np.uint8)
    fine = spaces.Tuple([spaces.Dict({"b": byte, "a": spaces.Discrete(2)}), box])
    check_key_order(fine)
    check_filterable(fine)
    with pytest.raises(MigrateError, match="not sorted"):
        check_key_order(spaces.Tuple([spaces.Dict(b=box, a=box)]))
    for space in (byte, spaces.MultiBinary(2), spaces.Dict(a=spaces.MultiDiscrete([2]))):
        with pytest.raises(MigrateError, match="cannot scale"):
            check_filterable(space)


def test_under_a_filter_an_export_keeps_the_bounds_that_the_model_reads(prover, tmp_path):
    def scaled(side, text, by):
        source = side.read(side.path)
        assert source.count(text) == 1
        return replace(side, overlay={str(side.path): source.replace(text, f"{text} / {by}")})

    saved, (subject,) = inputs_for("0.7.7-memory", observation=parse_space("Box(-7, 7, (6,))"))
    old = scaled(subject.old, 'input_dict["obs"]', "self.obs_space.high")
    new = scaled(subject.new, 'name="encoder")(obs', "self.obs_space.high")
    convert(saved, [replace(subject, old=old, new=new)], prover, Destination(tmp_path, "torch"))
    assert str([7.0] * 6) in (tmp_path / "memory_policy_torch.py").read_text()


@pytest.mark.parametrize(
    ("built", "fits"),
    [
        ("left/updating_batch_normalization_5/gamma:0", True),
        ("updating_batch_normalization/gamma_1:0", True),
        ("updating_batch_normalization_1/beta:0", False),
        ("my_updating_batch_normalization_1/gamma:0", False),
    ],
)
def test_the_loader_allows_for_scopes_and_numbering_only(built, fits):
    assert is_key_of("updating_batch_normalization_1/gamma", SimpleNamespace(name=built)) == fits


def test_todays_filter_scales_observations_as_the_real_old_one_did(legacy_python):
    from ray.rllib.utils.filter import MeanStdFilter

    from tests.checkpoint.data.memory_task import Recall

    observations = np.array([Recall(seed).reset() for seed in range(20)])
    script = (
        "import json, pickle, sys\n"
        "worker = pickle.loads(pickle.load(open(sys.argv[1], 'rb'))['worker'])\n"
        "print(worker['filters']['default_policy'](json.loads(sys.argv[2]), False).tolist())"
    )
    path = DATA / "0.7.7-memory/checkpoint-1"
    command = [legacy_python("0.7.7"), "-c", script, path, json.dumps(observations.tolist())]
    old = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    carried = filters.for_today(read_checkpoint(path).policies["default_policy"].filter, (0, 7, 7))
    today = MeanStdFilter(np.array([6]), clip=None)
    running = today.running_stats
    running.num_pushes, running.mean_array = carried.count, carried.mean
    running.sum_sq_diff_array = carried.squares
    np.testing.assert_allclose(today(observations, update=False), old, rtol=1e-6, atol=1e-7)


def test_the_command_reports_as_json_and_leaves_its_input_alone(tmp_path):
    case = shutil.copytree(GOLDEN / "separate_value", tmp_path / "case")
    before = {path: path.read_bytes() for path in case.rglob("*") if path.is_file()}

    def run(*arguments):
        trees = ["--old", "case/before", "--new", "case/after", "--scenario", "case/scenario.toml"]
        command = [sys.executable, "-m", "rnn_migrate", "checkpoint", *arguments, *trees]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    done = run("case/checkpoint", "--out", "out", "--format", "json", "--report", "report")
    (model,) = json.loads(done.stdout)["models"]
    assert (done.returncode, model["verdict"]) == (0, "equivalent")
    assert [item["name"] for item in model["unused"]] == ["entropy_coeff"]
    assert model["resumed"] == ["kl_coeff"]
    assert (tmp_path / "report/report.html").is_file()
    assert before == {path: path.read_bytes() for path in case.rglob("*") if path.is_file()}
    for arguments, named in [
        (["case/scenario.toml"], "not a pickle"),
        (["case/checkpoint", "--report", "case/scenario.toml/report"], "not a folder"),
        (["case/checkpoint", "--policy", "default_polcy"], "Did you mean 'default_policy'"),
    ]:
        done = run(*arguments, "--out", "never")
        assert done.returncode == 2 and named in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "never").exists()
