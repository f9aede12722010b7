"""What several models share is written once, imports from anywhere, and keeps the file's style."""

import ast
import shutil
import subprocess
import sys

import pytest

from rnn_migrate.rewrite.classes.reasons import reasons_for
from rnn_migrate.scenario.load import load_scenarios
from tests.rewrite.helpers import (
    GOLDEN,
    HEADER,
    migrate_files,
    migrate_folder,
    model_source,
    write_files,
)

PLAIN = HEADER + model_source("")
SHORT_CASES = ["across_files", "stacked_cells", "use_lstm_shared_value", "own_constructors"]


def ruff(folder, *arguments):
    command = [sys.executable, "-m", "ruff", *arguments, "--no-cache", "."]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_several_models_inherit_their_wiring(tmp_path):
    files = migrate_files(tmp_path, {"a.py": PLAIN, "b.py": PLAIN}).files
    assert "".join(files.values()).count("def forward(") == 1
    assert "class FeedForwardModel(TFModelV2)" in files["migrated_layers.py"]
    assert "class Net(FeedForwardModel)" in files["a.py"] and "__init__" not in files["a.py"]


@pytest.mark.parametrize(
    "statement",
    [
        "importlib.import_module('nets.a')",
        "sys.path.insert(0, 'nets'); import a",
        "sys.path.insert(0, 'nets'); runpy.run_path('nets/a.py', run_name='__main__')",
    ],
)
def test_the_shared_module_imports_however_a_plain_folder_is_loaded(tmp_path, statement):
    result = migrate_files(tmp_path, {"nets/a.py": PLAIN, "nets/b.py": PLAIN})
    # Only the import itself is under test, which spares loading TensorFlow.
    lines = ast.parse(result.files["nets/a.py"]).body
    own = [ast.unparse(line) for line in lines if "migrated_layers" in ast.unparse(line)]
    files = {"nets/a.py": own[0], "nets/migrated_layers.py": "FeedForwardModel = None"}
    write_files(tmp_path, files)
    command = [sys.executable, "-c", f"import importlib, runpy, sys; {statement}"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0


def test_a_helper_has_only_the_methods_that_are_used(tmp_path):
    body = "x, _ = tf.nn.rnn_cell.GRUCell(4)(x, x[:, :4])"
    text = migrate_files(tmp_path, {"net.py": HEADER + model_source(body)}).files["net.py"]
    assert "class Recurrence" in text and "zero_state" not in text


def test_an_earlier_module_that_means_something_else_is_left_alone(tmp_path):
    first = migrate_files(tmp_path, {"a.py": PLAIN, "b.py": PLAIN}).changed
    edited = first["migrated_layers.py"].replace('initializer="zeros"', 'initializer="ones"')
    write_files(tmp_path, first | {"migrated_layers.py": edited})
    changed = migrate_files(tmp_path, {"c.py": PLAIN}).changed
    assert list(changed) == ["c.py"] and "class AppendLogStd" in changed["c.py"]


@pytest.mark.parametrize("formatted", [False, True])
@pytest.mark.parametrize("case", [*SHORT_CASES, "pair"])
def test_what_passed_ruff_still_does(tmp_path, case, formatted):
    folder, scenarios = tmp_path / "project", ()
    if case == "pair":
        write_files(folder, {"a.py": PLAIN, "b.py": '"""The other."""\n' + PLAIN})
    else:
        shutil.copytree(GOLDEN / case / "before", folder)
        scenarios = load_scenarios(GOLDEN / case / "scenario.toml")
    (folder / "ruff.toml").write_text('[lint]\nselect = ["E", "F", "I"]\n')
    ruff(folder, "check", "--fix")
    if formatted or ruff(folder, "check").returncode:
        ruff(folder, "format")
    before = ruff(folder, "check")
    assert before.returncode == 0, before.stdout
    write_files(folder, migrate_folder(folder, scenarios=scenarios).changed)
    for arguments in [["check"], *[["format", "--check"]] * formatted]:
        after = ruff(folder, *arguments)
        assert after.returncode == 0, after.stdout


def test_every_line_that_is_not_the_user_s_has_a_reason():
    case = GOLDEN / "separate_value"
    old, new = ((case / side / "model.py").read_text() for side in ("before", "after"))
    lines = new.splitlines()
    reasons = {lines[number - 1].strip(): why for number, why in reasons_for(old, new).items()}
    assert set(map(str.strip, lines)) - set(map(str.strip, old.splitlines())) <= reasons.keys()
    assert 'hidden = input_dict["obs"]' not in reasons
    assert "second time" in next(why for line, why in reasons.items() if line.startswith("values"))
    assert "log-std" in reasons["def build(self, shape):"]
