"""An option is settled only where every run of the project had one value for it."""

import pytest

from rnn_migrate.analysis.inventory import Request
from rnn_migrate.analysis.models.survey import Survey
from rnn_migrate.project.tree import open_tree
from rnn_migrate.scenario.record import Scenario
from tests.rewrite.helpers import HEADER, migrate_files, model_source, write_files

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
