import json
import sys

import pytest

from rnn_migrate import __version__

from .support import DECLINED, GOLDEN, LEGACY, commit_all, run, snapshot


def statuses(result):
    return {model["name"]: model["status"] for model in json.loads(result.stdout)["models"]}


def test_rewrite_then_nothing_is_left(cli, write):
    path = write("model.py", LEGACY)
    result = cli(".")
    assert result.exit_code == 0
    assert "migrated MemoryPolicy  model.py:9" in result.stdout
    assert "TF_USE_LEGACY_KERAS=1" in result.stdout
    assert "class MemoryPolicy(RecurrentNetwork)" in path.read_text()
    again = cli(".", "--check")
    assert (again.exit_code, again.stdout) == (0, "No legacy models in 1 file.\n")


def test_check_finds_work_and_writes_nothing(cli, write):
    path = write("model.py", LEGACY)
    result = cli("--check", "--format", "json", ".")
    assert result.exit_code == 1
    found = json.loads(result.stdout)
    assert found["schema"] == 1
    assert found["models"] == [
        {"path": "model.py", "line": 9, "name": "MemoryPolicy", "status": "migrated"}
    ]
    assert path.read_text() == LEGACY


def test_a_declined_class_is_untouched_and_exits_1(cli, write):
    write("good.py", LEGACY)
    path = write("exotic.py", DECLINED)
    result = cli(".", "--format", "json")
    assert result.exit_code == 1
    assert statuses(result) == {"Exotic": "declined", "MemoryPolicy": "migrated"}
    (reason,) = [d for d in json.loads(result.stdout)["diagnostics"] if d["severity"] == "decline"]
    assert (reason["path"], reason["line"]) == ("exotic.py", 7)
    assert path.read_text() == DECLINED
    assert reason["advice"] in cli("explain", reason["code"].lower()).stdout

    path.write_text(DECLINED.replace('"])\n', f'"])  # rnn-migrate: ignore[{reason["code"]}]\n'))
    assert cli(".").exit_code == 0


@pytest.mark.parametrize(
    "content, code, line",
    [
        ("x = 1\nprint 'python 2'\n", "RNN002", 2),
        ("import ray.rllib\ndef broken(:\n", "RNN002", 2),
        (b"x = 1\0", "RNN002", 1),
        (b"x = 1\n\n# caf\xe9\n", "RNN001", 3),
        ("x = 1".encode("utf-16"), "RNN001", 1),
        ("# coding: klingon\n", "RNN001", 1),
        ("#" * 5_000_001, "RNN001", 1),
        ("import ray.rllib\nx = " + "+".join(["1"] * 50_000), "RNN001", None),
        (LEGACY + "x = " + "+".join(["1"] * 600), "RNN001", None),
        (LEGACY + "#" * 1_000_000, "RNN001", 1),
    ],
    ids=lambda value: str(value)[-12:],
)
def test_a_bad_file_is_reported_and_the_run_goes_on(cli, write, content, code, line):
    write("bad.py", content)
    write("good.py", LEGACY)
    result = cli(".", "--format", "json")
    assert result.exit_code == 2
    (error,) = [d for d in json.loads(result.stdout)["diagnostics"] if d["severity"] == "error"]
    assert (error["path"], error["code"]) == ("bad.py", code)
    assert line in (None, error["line"])
    assert statuses(result) == {"MemoryPolicy": "migrated"}


def test_long_chains_below_the_limit_are_migrated(cli, write):
    write("model.py", LEGACY + "x = " + " + ".join(["1"] * 250) + "\n")
    assert statuses(cli(".", "--format", "json")) == {"MemoryPolicy": "migrated"}


def test_files_that_cannot_all_be_written_all_stay(cli, golden, tmp_path):
    golden("across_files")
    before = snapshot(tmp_path)
    (tmp_path / "parts.py").chmod(0o444)
    result = cli(".", "--format", "json")
    assert result.exit_code == 2
    assert set(statuses(result).values()) == {"declined"}
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("named", ["model.py", "parts.py"])
def test_one_named_file_leaves_no_project_half_migrated(cli, golden, named):
    whole, part = golden("across_files", "whole"), golden("across_files", "part")
    assert cli(whole).exit_code == cli(part / named).exit_code == 0
    assert snapshot(part) == snapshot(whole) != snapshot(GOLDEN / "across_files/before")


def test_a_helper_brings_its_model_along(cli, write):
    layer = 'tf.layers.dense(input_dict["obs"], 10, tf.nn.tanh, name="encoder")'
    model = write(
        "model.py", "from blocks import encode\n" + LEGACY.replace(layer, "encode(input_dict)")
    )
    write(
        "blocks.py", f"import tensorflow as tf\n\n\ndef encode(input_dict):\n    return {layer}\n"
    )
    assert statuses(cli("blocks.py", "--format", "json")) == {"MemoryPolicy": "migrated"}
    assert "def forward_rnn" in model.read_text()


@pytest.mark.parametrize(
    "base",
    [
        "from ray.rllib.models.tf.tf_modelv2 import TFModelV2 as Base",
        "from ray.rllib.models.tf import tf_modelv2\nBase = tf_modelv2.TFModelV2",
        "from common import TFModelV2 as Base",
    ],
)
def test_a_model_is_found_under_an_alias_of_its_base(cli, write, base):
    write("common.py", "from ray.rllib.models.tf.tf_modelv2 import TFModelV2\n")
    model = """
class Net(Base):
    def __init__(self, *args):
        super().__init__(*args)
        self.net = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=[3])])
        self.register_variables(self.net.variables)
"""
    write("model.py", f"import tensorflow as tf\n{base}\n{model}")
    assert statuses(cli("model.py", "--format", "json")) == {"Net": "migrated"}


def test_out_writes_a_copy_and_leaves_the_original(cli, golden, write, tmp_path):
    golden("across_files", "old")
    write("old/data/level.bin", b"\0\1")
    write("old/.venv/pyvenv.cfg")
    (tmp_path / "old/parts.py").rename(tmp_path / "outside.py")
    (tmp_path / "old/parts.py").symlink_to("../outside.py")
    before = snapshot(tmp_path / "old")
    assert cli("old", "--out", "new").exit_code == 0
    assert snapshot(tmp_path / "old") == before

    assert cli(golden("across_files", "in place")).exit_code == 0
    assert snapshot(tmp_path / "new") == {
        **snapshot(tmp_path / "in place"),
        "data/level.bin": b"\0\1",
    }
    again = cli("old", "--out", "new")
    assert (again.exit_code, "not an empty folder" in again.stderr) == (2, True)


def test_out_may_lie_inside_the_tree(cli, write, tmp_path):
    write("model.py", LEGACY)
    assert cli(".", "--out", "new").exit_code == 0
    assert sorted(snapshot(tmp_path)) == ["model.py", "new/model.py"]


@pytest.mark.parametrize("folder", [".", "sub"])
def test_the_diff_applies_with_git_and_equals_the_rewrite(
    cli, golden, write, tmp_path, monkeypatch, folder
):
    for copy in ("repo", "expected"):
        golden("across_files", f"{copy}/sub/my modèls")
        latin = "# coding: latin-1\n# café\n" + LEGACY.rstrip()
        write(f'{copy}/sub/"odd".py', latin.replace("\n", "\r\n").encode("latin-1"))
    commit_all(tmp_path / "repo")
    assert cli("expected").exit_code == 0
    monkeypatch.chdir(tmp_path / "repo" / folder)
    result = cli(".", "--diff")
    assert result.exit_code == 1
    run("git", "apply", write("change.patch", result.stdout_bytes))
    assert snapshot(tmp_path / "repo") == snapshot(tmp_path / "expected")


def test_stdin(cli, write, tmp_path):
    result = cli("-", input=LEGACY)
    assert (result.exit_code, snapshot(tmp_path)) == (0, {})
    path = write("model.py", LEGACY)
    cli(path)
    assert result.stdout == path.read_text()
    assert cli("-", input="x  = 1").stdout == "x  = 1"
    assert cli("-", "--check", "--stdin-filename", "model.py", input=LEGACY).exit_code == 1
    broken = cli("-", input="def f(:")
    assert (broken.exit_code, broken.stdout) == (2, "def f(:")


def test_stdin_refuses_half_a_migration(cli, golden):
    text = (golden("across_files") / "model.py").read_text()
    result = cli("-", "--stdin-filename", "model.py", input=text)
    assert (result.exit_code, result.stdout) == (2, text)
    assert "parts.py must change" in result.stderr


def test_sarif_places_work_and_declines(cli, write):
    write("my model.py", LEGACY)
    write("exotic.py", DECLINED)
    log = json.loads(cli(".", "--check", "--format", "sarif").stdout)
    (scan,) = log["runs"]
    places = [
        r["locations"][0]["physicalLocation"] for r in scan["results"] if r["level"] == "warning"
    ]
    assert log["version"] == "2.1.0"
    assert {(p["artifactLocation"]["uri"], p["region"]["startLine"]) for p in places} == {
        ("exotic.py", 7),
        ("my%20model.py", 9),
    }
    assert {r["ruleId"] for r in scan["results"]} == {
        r["id"] for r in scan["tool"]["driver"]["rules"]
    }
    assert all(rule["fullDescription"]["text"] for rule in scan["tool"]["driver"]["rules"])


@pytest.mark.parametrize(
    "case, flags, setting",
    [
        ("use_lstm_shared_value", ["--use-lstm"], "use-lstm = true"),
        ("own_value_function", ["--from-ray", "0.7.7"], 'from-ray = "0.7.7"'),
        ("ignored_value_function", ["--port-value-function"], "port-value-function = true"),
    ],
)
def test_a_flag_and_its_setting_change_the_output_alike(cli, golden, write, case, flags, setting):
    plain, flagged, configured = (golden(case, name) / "model.py" for name in "abc")
    write("c/pyproject.toml", f"[tool.rnn-migrate]\n{setting}")
    for arguments in ([plain], [flagged, *flags], [configured]):
        assert cli(*arguments).exit_code == 0
    assert configured.read_text() == flagged.read_text() != plain.read_text()


def test_notes_can_be_hidden_by_setting(cli, golden, write):
    golden("ignored_value_function")
    notes = json.loads(cli(".", "--check", "--format", "json").stdout)["diagnostics"]
    assert notes
    write("pyproject.toml", f"[tool.rnn-migrate]\nignore = {[note['code'] for note in notes]}")
    assert json.loads(cli(".", "--check", "--format", "json").stdout)["diagnostics"] == []


@pytest.mark.parametrize("command", [["."], ["verify", ".", "."]])
def test_a_mistyped_class_in_a_scenario_stops_the_run(cli, write, command):
    path = write("model.py", LEGACY)
    result = cli(*command, "--scenario", write("s.toml", '[[scenario]]\nmodel = "MemoryPolcy"'))
    assert result.exit_code == 2
    assert "Did you mean 'MemoryPolicy'" in result.stderr
    assert path.read_text() == LEGACY


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "Missing argument"),
        (["missing"], "missing does not exist"),
        (["verfy", "a", "b"], "Did you mean 'verify'"),
        ([".", "--check", "--out", "x"], "cannot go with --check"),
        ([".", "--report", "x"], "need --verify"),
        ([".", "--from-ray", "0.7"], "not a Ray version"),
        ([".", "--scenario", "missing.toml"], "cannot read missing.toml"),
        (["explain", "RNN0002"], "Did you mean 'RNN002'"),
    ],
)
def test_bad_usage_exits_2(cli, arguments, message):
    result = cli(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_explain_lists_and_shows_every_rule(cli):
    from rnn_migrate.rules.registry import load

    index = cli("explain").stdout
    assert "RNN001" in index
    for rule in load():
        assert rule.name in index
        page = cli("explain", rule.name).stdout
        assert all(line.strip() in page for line in f"{rule.before}\n{rule.after}".splitlines())


def test_a_crash_does_not_exit_like_a_finished_run(cli, monkeypatch):
    monkeypatch.setattr("rnn_migrate.cli.rewrite.plan_migration", lambda *_: 1 / 0)
    result = cli(".")
    assert (result.exit_code, "ZeroDivisionError" in result.stderr) == (2, True)


def test_version(cli):
    assert cli("--version").stdout == f"rnn-migrate {__version__}\n"


def test_colour_is_for_terminals_and_honours_no_color(cli):
    assert "\x1b[" not in cli(".").stdout
    assert "\x1b[" in cli(".", color=True).stdout
    assert "\x1b[" not in cli(".", color=True, env={"NO_COLOR": "1"}).stdout


@pytest.mark.parametrize(
    "content, heavy",
    [
        ("from helper import Base\nclass Env(Base): ...\n", "[]"),
        (
            "import tensorflow\nfrom ray.rllib import MultiAgentEnv\nclass Env(MultiAgentEnv): ...",
            "[]",
        ),
        ((GOLDEN / "lstm_prev_action/after/model.py").read_text(), "[]"),
        (LEGACY, "['libcst']"),
    ],
    ids=["no model", "other RLlib code", "migrated model", "legacy model"],
)
def test_only_what_is_needed_is_imported(write, tmp_path, content, heavy):
    write("helper.py", "import numpy\nclass Base: ...\n")
    write("unrelated_model.py", LEGACY)
    write("file.py", content)
    script = """
import sys
from rnn_migrate.cli import main
try:
    main(["file.py"])
finally:
    print(sorted({"libcst", "numpy", "ray", "tensorflow", "torch"} & set(sys.modules)))
"""
    assert run(sys.executable, "-c", script, cwd=tmp_path).splitlines()[-1] == heavy
