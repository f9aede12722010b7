"""What several models share is written once, imports from anywhere, and keeps the file's style."""

import ast
import os
import shutil
import subprocess
import sys

import pytest

from rnn_migrate.rewrite.classes.reasons import reasons_for
from rnn_migrate.rewrite.text import layout
from rnn_migrate.rewrite.text.same_layout import as_laid_out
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


@pytest.mark.parametrize("name", ["a b.py", "é.py", os.fsdecode(b"\xe9.py")], ids=ascii)
@pytest.mark.parametrize("colour", ["", "1"])
def test_ruff_changes_nothing_that_it_did_not_like_before(tmp_path, monkeypatch, name, colour):
    monkeypatch.setenv("FORCE_COLOR", colour)
    text = "import sys\nimport os\n" + PLAIN + "\nTABLE = { 'a':1 }\n"
    result = migrate_files(tmp_path, {name: text, "ruff.toml": "fix = true\n"})
    assert "TABLE = { 'a':1 }" in result.changed[name]
    assert "import sys\nimport os\n" in result.changed[name]
    assert (tmp_path / name).read_text() == text


def test_every_line_that_is_not_the_user_s_has_a_reason():
    case = GOLDEN / "separate_value"
    old, new = ((case / side / "model.py").read_text() for side in ("before", "after"))
    lines = new.splitlines()
    reasons = {lines[number - 1].strip(): why for number, why in reasons_for(old, new).items()}
    assert set(map(str.strip, lines)) - set(map(str.strip, old.splitlines())) <= reasons.keys()
    assert 'for index, size in enumerate(options["fcnet_hiddens"]):' not in reasons
    assert "second time" in next(why for line, why in reasons.items() if line.startswith("values"))
    assert "log-std" in reasons["def build(self, shape):"]


ACCEPTANCE = [
    "across_files", "early_modelv2", "ignored_value_function", "lstm_prev_action",
    "own_value_function", "separate_value", "slim_conv_masked", "stacked_cells",
    "use_lstm_separate_value", "use_lstm_shared_value",
]  # fmt: skip


def test_ten_ordinary_models_stay_short():
    paths = [path for case in ACCEPTANCE for path in (GOLDEN / case / "after").rglob("*.py")]
    lines = [line for path in paths for line in path.read_text().splitlines() if line.strip()]
    assert 400 < len(lines) <= 550
    assert max(map(len, lines)) <= 100


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("f(\n    a,\n    g(b),\n)", "f(a, g(b, c))", None),
        ("f(\n    a,\n    g(b))", "f(a, g(b, c))", "f(\n    a,\n    g(b, c))"),
        ("f(\n    a,\n    b)", "f(a, g(b))", "f(\n    a,\n    g(b))"),
        ("f(\n    a, b)", "f(a, b, key=long_value)", "f(\n    a, b,\n    key=long_value)"),
        ("x = f(a,\n      b)", "x = longer(a, b)", None),
        ("f(a,  # why\n  b)", "f(a, b, c)", None),
    ],
)
def test_a_statement_that_only_gains_something_keeps_its_breaks(old, new, expected):
    assert as_laid_out(old, new, 20) == expected


def test_a_function_of_the_user_s_keeps_its_name_beside_rllib_s(tmp_path):
    own = "def normc_initializer():\n    pass\n\n\n"
    text = migrate_files(tmp_path, {"net.py": HEADER + own + model_source("")}).files["net.py"]
    assert "misc.normc_initializer(1.0)" in text and "normc_initializer_" not in text


@pytest.mark.parametrize(("runner", "copies"), [("tf.Session().run", 0), ("print", 1)])
def test_a_demo_that_cannot_run_keeps_no_second_copy_of_a_helper(tmp_path, runner, copies):
    helper = "def part(x):\n    return tf.layers.dense(x, 4)\n\n\n"
    demo = f'\n\nif __name__ == "__main__":\n    {runner}(part(tf.ones([1, 2])))\n'
    source = HEADER + helper + model_source("x = part(x)") + demo
    assert migrate_files(tmp_path, {"a.py": source}).files["a.py"].count("def part_keras") == copies


def test_new_statements_of_a_file_that_black_formatted_are_laid_out_as_it_would(tmp_path):
    layer = "x = tf.layers.dense(\n    x, 5, activation=tf.nn.relu, name=%r\n)" % ("fc" * 20)
    source = HEADER + model_source(layer.replace("'", '"')) + "\n\nTABLE = { 1:1 }\n"
    settings = "[tool.black]\nline-length = 79\n"
    files = {"net.py": source + "SIZE = 1\n" * 30, "pyproject.toml": settings}
    text = migrate_files(tmp_path, files).files["net.py"]
    assert "TABLE = { 1:1 }" in text
    (tmp_path / "net.py").write_text(text.replace("{ 1:1 }", "{1: 1}"))
    difference = ruff(tmp_path, "format", "--diff", "--line-length=79").stdout
    assert not [line for line in difference.splitlines()[2:] if line[1:] and line[0] in "+-"]


@pytest.mark.parametrize(
    ("body", "signature"),
    [
        ("", "(self, obs, "),
        ("obs = x * 2", "(self, observation, "),
        ('x += input_dict["prev_rewards"][:, None]', "(self, input_dict, "),
        ('input_dict["obs"] = x', "(self, input_dict, "),
        ("print(input_dict)", "(self, input_dict, "),
    ],
)
def test_a_hook_gets_a_dict_only_if_it_needs_one(tmp_path, body, signature):
    text = migrate_files(tmp_path, {"net.py": HEADER + model_source(body)}).files["net.py"]
    assert f"def _build_network{signature}" in text
    assert ('"obs":' in text) == ("input_dict" in signature)


def test_peers_keep_to_one_form_of_the_hook(tmp_path):
    other = HEADER + model_source("print(input_dict)")
    files = migrate_files(tmp_path, {"a.py": PLAIN, "b.py": other}).files
    assert "".join(files.values()).count("def __init__(") == 1


@pytest.mark.parametrize(
    ("step", "last", "is_numbered"),
    [
        ("i += 1", '"fc_out"', False),
        ("i += 1", 'label + "out"', False),
        ("i += 1", '"fc1"', True),
        ("i += size", '"out"', True),
        ("if size:\n        i += 1", '"out"', True),
    ],
)
def test_a_name_that_counts_up_needs_no_other_number(tmp_path, step, last, is_numbered):
    body = (
        'i = 1\nfor size in options["fcnet_hiddens"]:\n    label = "fc{}".format(i)\n'
        f"    x = tf.keras.layers.Dense(size, name=label)(x)\n    {step}\n"
        f"x = tf.keras.layers.Dense(3, name={last})(x)"
    )
    text = migrate_files(tmp_path, {"net.py": HEADER + model_source(body)}).files["net.py"]
    assert ("numbered(" in text) == is_numbered


@pytest.mark.parametrize(("keys", "is_plain"), [("wb", True), ("w", False)])
def test_sonnet_s_defaults_are_written_only_where_they_may_apply(tmp_path, keys, is_plain):
    items = ", ".join(f'"{key}": tf.zeros_initializer()' for key in keys)
    body = f"start = {{{items}}}\nx = snt.Linear(3, initializers=start)(x)"
    text = migrate_files(tmp_path, {"net.py": HEADER + model_source(body)}).files["net.py"]
    assert ('bias_initializer=start["b"]' in text) == is_plain != ("sonnet_weights" in text)


@pytest.mark.parametrize(("reader", "is_named"), [("", False), ("print(m.start.c, m.end.h)", True)])
def test_a_state_that_nothing_else_reads_needs_no_named_tuple(tmp_path, reader, is_named):
    body = """
        cell = tf.nn.rnn_cell.LSTMCell(4)
        self.start = cell.zero_state(tf.shape(x)[0], tf.float32)
        x, self.end = tf.nn.dynamic_rnn(cell, x[:, None], initial_state=self.start)"""
    files = {"net.py": HEADER + model_source(body), "run.py": reader}
    text = migrate_files(tmp_path, files).files["net.py"]
    assert text.count("= LSTMStateTuple(") == 2 * is_named and ("reversed" in text) == is_named


def test_a_long_line_breaks_at_no_operator_outside_its_brackets():
    line = f"x = {'f' * 40}(y) * float(open('{'a' * 37}').read()) * options['{'b' * 19}']['gain']"
    assert ast.dump(ast.parse(layout.wrap(line, 8))) == ast.dump(ast.parse(line))
