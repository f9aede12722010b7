"""Whole projects, migrated with no edit by hand, train on today's Ray as they did on the old."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rnn_migrate.knowledge.targets import OLDEST_TARGET
from tests.proof.cases import rllib_of
from tests.rewrite.helpers import GOLDEN, migrate_folder, write_files

HERE = Path(__file__).parent
PROJECTS = sorted(path.parent for path in GOLDEN.glob("projects/*/expected.json"))
# In another process.
TRAINED_BY_TUNE = (
    "tune_yaml",
    "self_play",
    "yaml_rooms",
    "best_trial",
    "arm",
    "blind",
    "horizons",
    "pixels",
    "walker",
)
EXAMPLES = ("cartpole_lstm.py", "centralized_critic_2.py", "custom_keras_model.py")


def migrated(source, folder, **options):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"))
    write_files(folder, migrate_folder(folder, models_only=False, **options).changed)
    return folder


def on_cluster(driver, scripts, home, path=(), python=sys.executable):
    command = [
        python,
        HERE.parents[1] / "tool/on_local_cluster.py",
        HERE / driver,
        *scripts,
    ]
    paths = os.pathsep.join(filter(None, [*map(str, path), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"HOME": str(home), "PYTHONPATH": paths, "TF_USE_LEGACY_KERAS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """By name, the lines that each printed and the settings that it trained with."""
    home = tmp_path_factory.mktemp("projects")
    scripts = {
        case.name: migrated(case / "project", home / case.name) / "train.py" for case in PROJECTS
    }
    scripts["stock_lstm"] = HERE / "stock_lstm_answers.py"
    # Tune's worker imports its project's modules; the script's own folder comes first for the rest.
    printed = on_cluster("whole_runs.py", scripts.values(), home, [home / "tune_yaml"])
    return dict(zip(scripts, parsed(printed), strict=True))


def parsed(printed):
    lines = []
    for line in printed.splitlines():
        if line.startswith("DONE"):
            yield lines, json.loads(line.removeprefix("DONE"))
            lines = []
        lines += [line] * line.startswith("CHECK")


def assert_as_on_old_ray(case, lines, settings):
    expected = json.loads((case / "expected.json").read_text())
    assert lines == expected["lines"]
    if case.name not in TRAINED_BY_TUNE:
        assert {key: settings[key] for key in expected["settings"]} == expected["settings"]


@pytest.mark.parametrize("case", PROJECTS, ids=lambda case: case.name)
def test_a_project_prints_what_it_printed_on_old_ray(case, runs):
    assert_as_on_old_ray(case, *runs[case.name])


@pytest.mark.slow
@pytest.mark.parametrize("case", sorted(GOLDEN.glob("projects/slow/*")), ids=lambda case: case.name)
def test_a_further_project_does_too(case, tmp_path):
    folder = migrated(case / "project", tmp_path / "new")
    (run,) = parsed(on_cluster("whole_runs.py", [folder / "train.py"], tmp_path, [folder]))
    assert_as_on_old_ray(case, *run)


@pytest.mark.slow
def test_projects_train_on_the_oldest_target(tmp_path):
    cases = [GOLDEN / "projects" / name for name in ("trainer_loop", "two_teams", "stock_spaces")]
    folders = [migrated(c / "project", tmp_path / c.name, to_ray=OLDEST_TARGET) for c in cases]
    python = GOLDEN.parent / ".envs/older-target/bin/python"
    printed = on_cluster("whole_runs.py", [f / "train.py" for f in folders], tmp_path, (), python)
    expected = [json.loads((case / "expected.json").read_text())["lines"] for case in cases]
    assert [lines for lines, _ in parsed(printed)] == expected


def test_the_stock_lstm_gives_the_old_numbers(runs):
    assert runs["stock_lstm"][0] == [
        f"CHECK {case} True" for case in ("shared", "previous", "image")
    ]


def test_examples_from_the_old_wheel_train(tmp_path, legacy_python):
    examples = rllib_of(legacy_python("0.7.7")) / "examples"
    (tmp_path / "chosen").mkdir()
    for name in (*EXAMPLES, "twostep_game.py"):
        shutil.copy(examples / name, tmp_path / "chosen")
    folder = migrated(tmp_path / "chosen", tmp_path / "new", from_ray=(0, 7, 7))
    printed = on_cluster("scaled_down.py", [folder / name for name in EXAMPLES], tmp_path)
    results = [line.split()[1] for line in printed.splitlines() if line.startswith("RESULT")]
    assert results == ["ok"] * len(EXAMPLES), printed
