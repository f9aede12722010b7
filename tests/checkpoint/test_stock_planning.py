"""What the files answer, what is asked for, and what is refused. No framework is needed."""

import contextlib
import io
import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from rnn_migrate import unpickle
from rnn_migrate.checkpoint.assign import assign
from rnn_migrate.checkpoint.behaviour import behaviour_of, keep_action_scale
from rnn_migrate.checkpoint.convert import Destination, convert
from rnn_migrate.checkpoint.evidence import algorithm_for
from rnn_migrate.checkpoint.filters import notes_on_type
from rnn_migrate.checkpoint.progress import progress_of
from rnn_migrate.checkpoint.readers.read import read_checkpoint
from rnn_migrate.checkpoint.readers.values import plain, table
from rnn_migrate.checkpoint.stock.catalog import variables_of
from rnn_migrate.checkpoint.stock.plan import plan
from rnn_migrate.checkpoint.trial import params_for
from rnn_migrate.delivery.behaviour import Behaviour
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_algorithms import CONVERTIBLE, algorithm_of_config
from rnn_migrate.knowledge.old_defaults import old_defaults
from rnn_migrate.scenario.load import load_scenarios
from rnn_migrate.scenario.record import Scenario
from rnn_migrate.scenario.spaces import parse_space
from rnn_migrate.training.settings import training_of
from tests.checkpoint.cases import DATA
from tests.checkpoint.stock_cases import CASES, unpack

POLICY = "default_policy"
DAMAGES = 60  # single bytes, in each file


def without_metadata(case, folder):
    trial = unpack(case, folder)
    for file in trial.rglob("*tune_metadata"):
        file.unlink()
    return trial


def planned(trial, params=None, **changes):
    """`params` are added to the trial's, and `changes` alter the scenario that would be right."""
    saved, (scenario,) = read_checkpoint(trial), load_scenarios(trial / "scenario.toml")
    if params:
        model = {**saved.params["model"], **params.get("model", {})}
        saved = replace(saved, params={**saved.params, **params, "model": model})
    return plan(saved, POLICY, [replace(scenario, **changes)], None)


@pytest.mark.parametrize("case", CASES)
def test_with_no_version_it_finds_the_same_network_or_asks(case, tmp_path):
    exact = planned(unpack(case, tmp_path / "exact"))
    try:
        inferred = planned(without_metadata(case, tmp_path), ray=None)
    except MigrateError as error:
        assert "Give the Ray version" in str(error) or "--from-ray" in str(error)
    else:
        assert inferred.network == exact.network
        assert exact.trial.releases[0][:2] in [release[:2] for release in inferred.trial.releases]


@pytest.mark.parametrize(
    ("case", "first", "last"),
    [
        ("0.7.3/tf-dense", (0, 7, 3), (0, 7, 3)),  # by its scalars, and its free log-std
        ("1.2.0/torch-shared", (1, 2, 0), (1, 4, 0)),  # by its one-hot MultiDiscrete
        ("1.6.0/tf-filter", (1, 6, 0), (1, 9, 0)),
        ("1.13.0/tf-dense", (1, 12, 0), (1, 13, 0)),
        ("2.0.0/torch-dense", (2, 0, 0), (2, 0, 0)),
    ],
)
def test_the_layout_narrows_the_release(case, first, last, tmp_path):
    releases = planned(without_metadata(case, tmp_path), ray=None).trial.releases
    assert (releases[0], releases[-1]) == (first, last)


def test_a_release_that_changes_the_answers_is_asked_for(tmp_path):
    with pytest.raises(MigrateError, match=r"0\.8\.7 to 1\.4\.0, which computed different things"):
        planned(without_metadata("0.8.7/torch-conv", tmp_path), ray=None)


def test_the_version_of_tensorflow_is_asked_for_where_no_name_shows_it(tmp_path):
    with pytest.raises(MigrateError, match=r'tensorflow = "1\.15"'):
        planned(unpack("1.1.0/tf-lstm", tmp_path), tensorflow=None)
    assert not planned(tmp_path / "1.1.0/tf-lstm", tensorflow=(2, 1)).network.memory.hard_gates
    early = planned(unpack("0.8.7/tf-lstm", tmp_path), tensorflow=None)
    assert early.network.memory.hard_gates and "TensorFlow 1" in early.notes[0]
    assert not planned(unpack("1.0.0/tf-lstm", tmp_path), tensorflow=None).network.memory.hard_gates


@pytest.mark.parametrize(
    ("case", "params", "changes", "named"),
    [
        ("0.7.3/tf-dueling", {"dueling": False}, {}, "are left over"),
        ("0.7.7/tf-dense", {}, {"action": parse_space("Box(0, 3, (2,), int32)")}, "real numbers"),
        ("0.7.7/tf-dueling", {"noisy": True}, {}, "noisy DQN"),
        ("0.7.7/tf-dueling", {"num_atoms": 51}, {}, "distributional DQN"),
        ("0.7.7/tf-dueling", {"dueling": False}, {}, "state_value/dense/kernel is left over"),
        ("0.7.7/tf-dueling", {}, {"algorithm": "A3C"}, "DQN wrote it, but the scenario says A3C"),
        ("0.7.7/tf-dueling", {}, {"algorithm": "APEX"}, "its algorithm is APEX"),
        ("0.7.7/tf-dense", {}, {"observation": None}, "no file gives its observation space"),
        ("0.7.7/tf-dense", {}, {"ray": (0, 8, 7)}, r"Ray 0\.7\.7 wrote it"),
        ("0.7.7/tf-dense", {}, {"framework": "torch"}, "it ran on tf"),
        ("0.7.7/tf-dense", {"model": {"fcnet_hiddens": [5]}}, {}, "fc_2/kernel is left over"),
        ("0.7.7/tf-dense", {"model": {"fcnet_hiddens": "wide"}}, {}, "fcnet_hiddens is 'wide'"),
        ("0.7.7/tf-dense", {"model": {"fcnet_activation": "crelu"}}, {}, "is 'crelu'"),
        ("0.7.7/tf-dense", {"model": {"custom_action_dist": "beta"}}, {}, "action distribution"),
        ("1.13.0/torch-dense", {"model": {"use_attention": True}}, {}, "attention network"),
        ("1.13.0/torch-dense", {"model": {"fcnet_activation": "swish"}}, {}, "_beta is missing"),
        ("0.7.7/tf-dueling", {"parameter_noise": True}, {}, "parameter-noise DQN"),
        ("1.13.0/torch-dense", {}, {"action": parse_space("Discrete(4)")}, "the scenario says"),
    ],
)
def test_what_is_not_established_is_refused_by_name(case, params, changes, named, tmp_path):
    with pytest.raises(MigrateError, match=named):
        planned(unpack(case, tmp_path), params, **changes)


def test_whole_actions_that_were_counted_from_zero_are_refused(tmp_path):
    with pytest.raises(MigrateError, match="from zero"):
        planned(without_metadata("1.13.0/torch-whole", tmp_path), ray=(1, 12, 0))


def test_integers_under_a_box_of_floats_get_a_note_where_the_filter_would_differ(tmp_path):
    def notes(case, keeps_type, new_stack):
        old = read_checkpoint(unpack(case, tmp_path)).policies[POLICY].filter
        floats = parse_space("Box(0, 9, (4,))")
        return "".join(notes_on_type(replace(old, keeps_type=keeps_type), floats, new_stack))

    assert "declare an integer Box" in notes("1.13.0/torch-whole", True, True)
    assert "return floats" in notes("1.13.0/torch-whole", False, False)
    assert notes("1.13.0/torch-whole", True, False) + notes("1.13.0/torch-filter", True, True) == ""


def test_a_network_whose_layers_ray_did_not_save_is_refused(tmp_path):
    saved = read_checkpoint(unpack("1.13.0/torch-dense", tmp_path))
    policy = saved.policies[POLICY]
    spaces = replace(policy.spaces, observation=parse_space("Box(0, 1, (2, 2))"))
    saved.policies[POLICY] = replace(policy, spaces=spaces)
    with pytest.raises(MigrateError, match="neither trained nor saved"):
        plan(saved, POLICY, [], None)


class OldDefaults(dict):
    """As Ray 2.0's `DEFAULT_CONFIG` is, and so each config that was made from it."""


def test_a_config_may_be_a_subclass_of_dict():
    pickled = pickle.dumps({"policy_config": OldDefaults(model=OldDefaults(use_lstm=True))})
    config = table(unpickle.load(io.BytesIO(pickled)), "policy_config")
    assert plain(config) == {"model": {"use_lstm": True}}


def test_a_config_that_no_file_holds_is_asked_for(tmp_path):
    trial = unpack("1.13.0/torch-dense", tmp_path)
    for file in trial.glob("params.*"):
        file.unlink()
    with pytest.raises(MigrateError, match="no file holds its config"):
        plan(read_checkpoint(trial), POLICY, [], None)


def test_actions_are_scaled_as_the_old_wrapper_did_or_refused():
    def normalizes(action, ray=(0, 8, 7)):
        found = Behaviour(clip_actions=True, normalize_actions=True, clip_rewards=None)
        keep_action_scale(found, parse_space(action), ray)
        return found.normalize_actions

    assert normalizes("Box(-2, 2, (1,))") and normalizes("Box(0, 1, (1,))", (1, 5, 0))
    assert not normalizes("Tuple(Box(0, 10, (1,)), Discrete(2))")
    with pytest.raises(MigrateError, match="clipped each action"):
        normalizes("Box(0, 1, (1,))")


@pytest.mark.parametrize(("release", "was_obeyed"), [("1.13.0", False), ("2.9.3", True)])
def test_a_policys_own_action_settings_count_where_they_did(release, was_obeyed, tmp_path):
    saved = read_checkpoint(unpack(f"{release}/torch-filter", tmp_path))
    saved.policies[POLICY].config["clip_actions"] = True
    assert params_for(saved, POLICY).get("clip_actions", False) == was_obeyed


def test_rays_mark_for_an_unset_key_is_no_choice(tmp_path):
    unset = {"parameter_noise": -1, "monitor": -1}
    assert planned(unpack("0.7.7/tf-dueling", tmp_path), unset).network.dueling
    assert training_of("PPO", (0, 8, 7), "tf", "torch", unset).notes == []


@pytest.mark.parametrize("algorithm", CONVERTIBLE)
def test_a_whole_config_shows_its_algorithm(algorithm):
    assert algorithm_of_config(old_defaults(algorithm, (0, 8, 7))) == algorithm


def test_an_algorithm_that_no_file_names_is_noted(tmp_path):
    trial = unpack("0.7.7/torch-a2c", tmp_path)
    assert "goes on as PPO" in planned(trial, algorithm="PPO").notes[0]
    chosen = planned(trial.rename(tmp_path / "A2C"), algorithm="PPO")
    assert (chosen.trial.algorithm, chosen.notes) == ("A2C", [])


@pytest.mark.parametrize(("is_async", "algorithm"), [(True, "A3C"), (False, "A2C")])
def test_the_config_tells_a2c_from_a3c_whose_policy_it_has(is_async, algorithm, tmp_path):
    saved = read_checkpoint(unpack("1.13.0/torch-dense", tmp_path))
    saved.policies[POLICY] = replace(saved.policies[POLICY], algorithm="A3C")
    saved = replace(saved, params=old_defaults("A3C", (1, 13, 0)) | {"sample_async": is_async})
    assert algorithm_for(saved, POLICY, Scenario()) == (algorithm, True)


def test_a_trials_folder_and_its_environment_answer_what_they_can(tmp_path):
    trial = unpack("0.7.7/torch-a2c", tmp_path).rename(tmp_path / "A2C_X_0_2019-12-01_10-00-00ab")
    (trial / "params.json").unlink()
    params = pickle.loads((trial / "params.pkl").read_bytes())
    (trial / "params.pkl").write_bytes(pickle.dumps({**params, "env": "CartPole-v0"}))
    (scenario,) = load_scenarios(trial / "scenario.toml")
    only_action = replace(scenario, observation=None, algorithm="PPO", ray=None)
    chosen = plan(read_checkpoint(trial), POLICY, [only_action], None)
    assert (chosen.trial.algorithm, chosen.network.observation.shape) == ("A2C", (4,))


def test_params_pkl_gives_the_spaces_of_several_policies(tmp_path):
    from gymnasium import spaces

    shutil.copytree(DATA / "0.7.7-two_policies", tmp_path, dirs_exist_ok=True)
    sorted_keys = spaces.Dict({"a": spaces.MultiBinary(2), "b": spaces.Box(0, 9, (1,), np.uint8)})
    policies = {
        "left": (None, sorted_keys, spaces.Tuple([spaces.Discrete(2)]), {}),
        "right": (None, spaces.Dict(b=sorted_keys, a=sorted_keys), spaces.Discrete(2, start=1), {}),
    }
    (tmp_path / "params.pkl").write_bytes(pickle.dumps({"multiagent": {"policies": policies}}))
    found = read_checkpoint(tmp_path).trial_spaces
    assert (
        str(found["left"].observation) == "Dict(a=MultiBinary(2), b=Box(0, 9, (1,), dtype='uint8'))"
    )
    assert str(found["left"].action) == "Tuple(Discrete(2))"
    assert "not sorted" in found["right"].problem and "start at zero" in found["right"].problem


def progress(trial):
    saved, chosen = read_checkpoint(trial), planned(trial)
    policy, variables = saved.policies[POLICY], variables_of(chosen.network)
    account = assign(policy, saved.layout, variables, chosen.trial)
    return progress_of(saved, policy, chosen.trial, variables, account), account.notes


# Ray 1.13 saved only the policy's own count, to which the recorded play had added.
@pytest.mark.parametrize(
    ("case", "played"), [("1.13.0/torch-recall", 1000), ("2.9.3/tf-recall", 0)]
)
def test_the_counters_are_those_of_the_iterations_that_ran(case, played, tmp_path):
    found, _ = progress(unpack(case, tmp_path))
    assert found.timesteps == 600 * found.iterations + played
    assert found.adam.steps == found.iterations * 8 * 3  # epochs, and minibatches in each
    assert found.kl_coeff != pytest.approx(0.3)


def test_a_kl_coeff_that_was_not_saved_comes_from_the_trials_log(tmp_path):
    trial = unpack("0.7.7/tf-recall", tmp_path)
    found, notes = progress(trial)
    assert found.kl_coeff is None and "starts again" in notes[0]
    stats = {"learner": {POLICY: {"cur_kl_coeff": 0.4, "kl": 0.5}}}
    rows = [
        {"training_iteration": n, "info": stats} for n in (found.iterations, found.iterations * 10)
    ]
    (trial / "result.json").write_text("\n".join(map(json.dumps, rows)))
    assert progress(trial)[0].kl_coeff == pytest.approx(0.6)


@pytest.mark.parametrize(
    "case",
    ["0.8.6/torch-dense", "1.13.0/tf2-lstm", "2.9.3/torch-filter", "2.9.3/torch-filter-policy"],
)
def test_damage_to_any_file_gives_an_error_and_never_a_traceback(case, tmp_path):
    trial, rng = unpack(case, tmp_path), np.random.default_rng(0)
    for file in [path for path in (trial / "checkpoint_1").rglob("*") if path.is_file()]:
        whole = file.read_bytes()
        if len(whole) < 1000:
            continue
        file.write_bytes(whole[: len(whole) // 2])
        with pytest.raises(MigrateError, match="cut short"):
            convert(read_checkpoint(trial), [], None, Destination(trial / "out"))
        for place in rng.integers(len(whole), size=DAMAGES):
            file.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
            with contextlib.suppress(MigrateError):
                progress(trial)
        file.write_bytes(whole)
    assert not (trial / "out").exists()


def test_inspect_says_what_is_needed_and_imports_no_framework(tmp_path):
    script = (
        "import sys\n"
        "from rnn_migrate.cli.checkpoint import command\n"
        "for path in sys.argv[1:]:\n"
        "    command([path, '--inspect'], standalone_mode=False)\n"
        "assert not {'tensorflow', 'torch', 'ray'} & set(sys.modules)"
    )
    trials = [unpack(case, tmp_path) for case in ("2.9.3/tf2-lstmshared", "0.7.7/tf-dense")]
    command = [sys.executable, "-c", script, *trials, DATA / "0.7.7-ppo/saver"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    _, later, early, saver = done.stdout.split("Checkpoint: ")
    for text in ("Ray: 2.9.3", "algorithm: PPO", "lstm/lstm_cell/kernel", "convert: nothing more"):
        assert text in later
    assert "fc_value_1/kernel" in early and "no file gives its observation and action" in early
    assert "custom model: MemoryPolicy" in saver and "as --old and --new" in saver


def test_a_previous_reward_that_connectors_clipped_stays_clipped(tmp_path):
    chosen = planned(unpack("2.9.3/tf-lstm", tmp_path))
    trial = replace(chosen.trial, params={**chosen.trial.params, "clip_rewards": True})
    about = trial, chosen.network.observation, chosen.options.model, ()
    assert behaviour_of(*about, "torch", False).clip_rewards is True
    with pytest.raises(MigrateError, match="clipped previous reward"):
        behaviour_of(*about, "rlmodule", False)


def test_a_policy_class_that_is_not_rllibs_is_converted_only_when_a_scenario_asks(tmp_path):
    saved = read_checkpoint(trial := unpack("1.13.0/torch-dense", tmp_path))
    saved.policies[POLICY] = replace(saved.policies[POLICY], algorithm=None, own_class="Planner")
    with pytest.raises(MigrateError, match="'Planner', which is not RLlib's"):
        plan(saved, POLICY, [], None)
    assert (
        plan(saved, POLICY, load_scenarios(trial / "scenario.toml"), None).trial.algorithm == "PPO"
    )
