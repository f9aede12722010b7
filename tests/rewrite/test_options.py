"""An option is settled only where every run of the project had one value for it."""

import pytest

from rnn_migrate.analysis.models.survey import Survey
from rnn_migrate.analysis.request import Request
from rnn_migrate.project.tree import open_tree
from rnn_migrate.scenario.record import Scenario
from tests.rewrite.helpers import HEADER, early_source, migrate_files, model_source, write_files

NET = HEADER + model_source("") + 'register_custom_model("mine", Net)\n'
OFF = {"free_log_std": False, "lstm_use_prev_action_reward": False, "use_lstm": False}
MINE = 'c = {"model": {"custom_model": "mine"}}\n'
WITH_LSTM = 'c = {"model": {"custom_model": "mine", "use_lstm": True}}\n'


def without(key):
    return {name: value for name, value in OFF.items() if name != key}


def settled(folder, files, **options):
    write_files(folder, {"net.py": NET, **files})
    tree = open_tree([folder])
    return Survey(tree, Request(tree.requested, **options)).models[0].settled


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("", {}),
        (MINE, OFF),
        (MINE + 'run("PPO", c)', OFF | {"vf_share_layers": False}),
        (MINE + "ImpalaTrainer(c)", OFF | {"vf_share_layers": True}),
        (MINE + 'run("PPO" if a else "A3C", c)', OFF),
        (MINE + 'add_argument("--run", default="PPO")', OFF),
        (MINE + 'c["vf_share_layers"] = True', OFF | {"vf_share_layers": True}),
        (MINE + 'if a:\n    c["vf_share_layers"] = True\nPPOTrainer(c)', OFF),
        ('PPOTrainer({"model": {"custom_model": "mine", "vf_share_layers": True}})', OFF),
        (WITH_LSTM, OFF | {"use_lstm": True}),
        (WITH_LSTM + MINE.replace("c =", "d ="), without("use_lstm")),
        (MINE + 'run(c)\nc["model"]["use_lstm"] = True\nrun(c)', without("use_lstm")),
        (MINE + 'other["use_lstm"] = True', without("use_lstm")),
        (WITH_LSTM.replace("True", "grid_search([True, False])"), without("use_lstm")),
        (WITH_LSTM.replace("True", "args.lstm"), without("use_lstm")),
        (MINE + 'add_argument("--free-log-std")', without("free_log_std")),
        (MINE + 'c["model"].setdefault("free_log_std", True)', without("free_log_std")),
        (MINE + "c.update(json.loads(args.config))", {}),
        (MINE + 'c["model"][key] = value', {}),
        (MINE + "run(merge_dicts(c, overrides))", {}),
        ('c = {"model": {"custom_model": "mine", **extra}}', {}),
        ('c = yaml.load(file)\nc["model"]["custom_model"] = "mine"', {}),
        ('c = DEFAULT_CONFIG.copy()\nc["model"]["custom_model"] = "mine"', OFF),
        (MINE + 'd = {"model": {"custom_model": "theirs", "use_lstm": True}}', OFF),
        (
            'd = {"model": {"custom_model": "theirs", "use_lstm": True}}\n'
            'c = deepcopy(d)\nc["model"]["custom_model"] = "mine"',
            without("use_lstm"),
        ),
    ],
)
def test_python_configs(tmp_path, script, expected):
    assert settled(tmp_path, {"run.py": script}) == expected


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.yaml",
            "a:\n  run: PPO\n  config:\n    model: {custom_model: mine, use_lstm: yes}\n",
            OFF | {"use_lstm": True, "vf_share_layers": False},
        ),
        (
            "a.yaml",
            "model:\n  custom_model: mine\n  free_log_std:\n    grid_search: [true, false]\n",
            without("free_log_std"),
        ),
        ("a.yaml", "a: &a [*a]\nmodel: {custom_model: mine}\n", OFF),
        (
            "params.json",
            '{"vf_share_layers": true, "model": {"custom_model": "mine"}}',
            OFF | {"vf_share_layers": True},
        ),
    ],
)
def test_data_files(tmp_path, name, text, expected):
    assert settled(tmp_path, {name: text}) == expected


def test_a_file_that_cannot_be_parsed_leaves_its_switches_open(tmp_path):
    files = {"run.py": MINE, "a.yaml": "model: {{ use_lstm: ["}
    assert settled(tmp_path, files) == without("use_lstm")


def test_a_scenario_adds_to_the_project_s_runs(tmp_path):
    scenario = Scenario("Net", config={"use_lstm": True, "vf_share_layers": True})
    found = settled(tmp_path, {"run.py": MINE + "PPOTrainer(c)"}, scenarios=[scenario])
    assert found == without("use_lstm")


def test_only_the_form_that_ran_is_written_and_others_are_refused(tmp_path):
    text = migrate_files(tmp_path, {"net.py": NET, "run.py": MINE + "PPOTrainer(c)"}).files[
        "net.py"
    ]
    assert 'needed = {"free_log_std": False, "use_lstm": False, "vf_share_layers": False}' in text
    assert not any(word in text for word in ("AppendLogStd", "is None", "unpack_observation"))


def test_a_class_that_ran_only_under_the_lstm_stays_one_class(tmp_path):
    result = migrate_files(tmp_path, {"net.py": NET, "run.py": WITH_LSTM})
    text = result.files["net.py"]
    assert "class Net(RecurrentNetwork)" in text
    assert "NetLSTM" not in text and "prev_actions" not in text
    assert result.plan.outcomes[0].lstm_class == "Net"


def test_all_options_gives_the_general_form(tmp_path):
    files = {"net.py": NET, "run.py": WITH_LSTM}
    text = migrate_files(tmp_path, files, all_options=True).files["net.py"]
    assert "class NetLSTM(RecurrentNetwork, Net)" in text
    assert "AppendLogStd" in text and "if num_outputs is None" in text and "needed" not in text


def migrated(folder, body, script):
    source = HEADER + model_source(body) + 'register_custom_model("mine", Net)\n'
    return migrate_files(folder, {"net.py": source, "run.py": script}).files["net.py"]


def test_a_comment_names_no_algorithm(tmp_path):
    found = settled(tmp_path, {"run.py": MINE + "A3CTrainer(c)  # or PPO"})
    assert found == OFF | {"vf_share_layers": True}


@pytest.mark.parametrize(
    ("body", "script", "present", "absent"),
    [
        ("x = slim.flatten(slim.conv2d(x, 2, 3))", MINE, [], ["MultiDiscrete", "obs_flat"]),
        ('x = x["board"]', MINE, ['(input_dict["obs_flat"])'], ["self.obs_space.shape"]),
        ("", MINE + "action_space = MultiDiscrete([2])", [], ["unpack_observation"]),
        ("", MINE + "observation_space = MultiDiscrete([2])", ["unpack_observation"], []),
        (
            'input_dict["obs"] = x["board"]\nx = slim.conv2d(input_dict["obs"], 2, 3)',
            MINE,
            ["restore_original_dimensions", "MultiDiscrete"],
            [],
        ),
    ],
)
def test_the_hook_shows_what_its_observation_is(tmp_path, body, script, present, absent):
    text = migrated(tmp_path, body, script)
    assert all(part in text for part in present) and not any(part in text for part in absent)


def test_a_nested_network_has_no_log_std_that_nothing_sets(tmp_path):
    body = "x = FullyConnectedNetwork(input_dict, None, None, 4, options).outputs"
    text = migrated(tmp_path, body, MINE)
    assert not any(word in text for word in ("AppendLogStd", "numbered", "nested_network"))
    assert "AppendLogStd" in migrated(tmp_path, body.replace("options", 'options["inner"]'), MINE)


def test_a_class_with_an_lstm_twin_refuses_today_s_wrapper(tmp_path):
    text = migrated(tmp_path, "", WITH_LSTM + "c.update(json.loads(args.config))")
    assert "class NetLSTM(" in text and "num_outputs is None" not in text
    assert "In place of use_lstm, make NetLSTM the custom_model." in text


def test_a_value_network_that_could_never_be_built_is_left_out(tmp_path):
    source = HEADER + model_source("x = slim.flatten(slim.conv2d(x, 2, 3))")
    files = {"net.py": source + 'register_custom_model("mine", Net)\n', "run.py": WITH_LSTM}
    text = migrate_files(tmp_path, files, from_ray=(0, 7, 7)).files["net.py"]
    assert '"vf_share_layers": True' in text and "value_function/" not in text


def test_a_class_that_the_project_never_names_gets_no_other_model_s_lstm(tmp_path):
    script = WITH_LSTM + "register_custom_model(name, Theirs)"
    files = {"net.py": HEADER + model_source(""), "run.py": script}
    assert "LSTM" not in migrate_files(tmp_path, files).files["net.py"]


@pytest.mark.parametrize(("space", "notes"), [("observation_space", 1), ("action_space", 0)])
def test_an_early_class_is_warned_of_one_hot_observations(tmp_path, space, notes):
    files = {"net.py": early_source(), "env.py": f"{space} = MultiDiscrete([2])"}
    assert migrate_files(tmp_path, files).report.count("one-hots") == notes


@pytest.mark.parametrize(
    ("space", "is_refused"), [("Box(0, 1, (4,))", False), ("env.observation_space  # Box(", True)]
)
def test_multi_discrete_is_refused_where_the_environment_is_out_of_sight(
    tmp_path, space, is_refused
):
    source = HEADER + model_source("") + 'register_custom_model("mine", Net)\n'
    files = {"net.py": source, "run.py": MINE, "env.py": f"self.observation_space = {space}"}
    result = migrate_files(tmp_path, files)
    assert ("MultiDiscrete" in result.files["net.py"]) == is_refused
    assert ("MultiDiscrete" in result.report) != is_refused


@pytest.mark.parametrize(
    ("init", "is_cast"),
    [("first = obs_space.original_space[0]", False), ("if x:\n    obs_space.original_space", True)],
)
def test_the_parts_of_a_tuple_are_floats_already(tmp_path, init, is_cast):
    source = early_source(init, 'x = x + input_dict["obs"][0]')
    assert ("as_floats" in migrate_files(tmp_path, {"net.py": source}).files["net.py"]) == is_cast


@pytest.mark.parametrize(
    "script",
    [
        'c = {"dueling": False, "model": {"custom_model": "mine"}}\nrun(args.run, c)',
        MINE + "\nfrom ray.rllib.agents.ppo import PPOTrainer\nA3CTrainer(c)",
    ],
)
def test_an_algorithm_that_cannot_be_meant_opens_no_option(tmp_path, script):
    assert settled(tmp_path, {"run.py": script}) == OFF | {"vf_share_layers": True}


@pytest.mark.parametrize(
    ("other", "name"), [("theirs", "mine_lstm"), ("mine_lstm", "mine_stacked_lstm")]
)
def test_an_lstm_twin_is_registered_under_a_name_that_is_free(tmp_path, other, name):
    source = HEADER + model_source("") + 'ModelCatalog.register_custom_model("mine", Net)\n'
    script = WITH_LSTM + f'c.update(json.loads(text))\nregister_custom_model("{other}", Theirs)'
    result = migrate_files(tmp_path, {"net.py": source, "run.py": script}, models_only=False)
    assert f'register_custom_model("{name}", NetLSTM)' in result.files["net.py"]


def test_a_class_that_nothing_names_gets_no_option_that_nothing_sets(tmp_path):
    script = 'c = {"model": {"custom_model": "theirs"}}\nregister_custom_model("theirs", Theirs)'
    result = migrate_files(tmp_path, {"net.py": HEADER + model_source(""), "run.py": script})
    assert "AppendLogStd" not in result.files["net.py"] and "no config names" in result.report


def test_a_network_of_a_fixed_width_is_checked_and_is_no_value_network(tmp_path):
    source = HEADER + model_source("").replace("dense(x, num_outputs)", "dense(x, 3)")
    files = {"net.py": source + 'register_custom_model("mine", Net)\n', "run.py": MINE}
    text = migrate_files(tmp_path, files).files["net.py"]
    assert '"vf_share_layers": True' in text and ".shape[-1] not in (num_outputs, None):" in text


@pytest.mark.parametrize(
    ("init", "is_listed"),
    [
        ("self.critic = tf.keras.Model(obs, tf.keras.layers.Dense(1)(obs))", False),
        ("x = tf.keras.layers.Dense(2)(x)\nself.trunk = tf.keras.Model(obs, x)", True),
        (
            "fc = tf.keras.layers.Dense(4)\nx = fc(x)\nself.other = tf.keras.Model(obs, fc(obs))",
            True,
        ),
    ],
)
def test_variables_are_listed_by_hand_only_where_two_models_may_share_one(
    tmp_path, init, is_listed
):
    text = migrate_files(tmp_path, {"net.py": early_source(init)}).files["net.py"]
    assert ("def variables(" in text) == is_listed


@pytest.mark.parametrize(("more", "is_listed"), [("", False), ("x = self.inner.net(x)[0]", True)])
def test_a_nested_model_answers_for_its_own_variables(tmp_path, more, is_listed):
    inner = early_source().replace("class Net", "class Inner")
    init = f'self.inner = Inner(obs_space, action_space, 3, model_config, "inner")\n{more}'
    text = migrate_files(tmp_path, {"net.py": inner + early_source(init, imports="")}).files
    assert ("def variables(" in text["net.py"]) == is_listed


def test_pins_beside_a_ray_that_lacks_the_model_s_imports_do_not_count(tmp_path):
    files = {
        "net.py": early_source("x = tf.keras.layers.LSTM(2)(x[:, None])"),
        "requirements.txt": "ray==0.6.1\ntensorflow==1.12.0\n",
        "environment.yml": "- ray==0.7.6\n- tensorflow==2.0.0\n",
    }
    assert "hard_sigmoid" not in migrate_files(tmp_path, files).changed["net.py"]


def test_code_that_picks_variables_by_name_is_pointed_out(tmp_path):
    files = {"net.py": HEADER + model_source(""), "freeze.py": "[v for v in a if 'fc' in v.name]"}
    assert "freeze.py picks variables by name" in migrate_files(tmp_path, files).report


def test_a_global_layer_is_pointed_out(tmp_path):
    source = early_source(
        "x = SHARED(x)", imports="import tensorflow as tf\nSHARED = tf.keras.layers.Dense(2)"
    )
    assert "RNN206" in migrate_files(tmp_path, {"net.py": source}).report


@pytest.mark.parametrize("other", ["", 'more = {"no_final_linear": True}'])
def test_rllibs_network_has_no_final_linear_only_if_the_project_does(tmp_path, other):
    body = 'x = FullyConnectedNetwork({"obs": x}, None, None, 4, options).outputs'
    source = "from ray.rllib.models.fcnet import FullyConnectedNetwork\n" + HEADER
    source += model_source(body) + 'register_custom_model("mine", Net)\n'
    files = {"net.py": source, "run.py": MINE, "other.py": other}
    assert ("no_final_linear" in migrate_files(tmp_path, files).files["net.py"]) == bool(other)
