"""What release 0.1.0 wrote still opens, and its commands and Python API still work."""

import contextlib
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import rnn_migrate

from .support import GOLDEN, ON_LOCAL_CLUSTER, run

RELEASED = GOLDEN / "release-0.1.0"
CHECKPOINT = GOLDEN / "lstm_prev_action/checkpoint/checkpoint-1"
TREES = ("--old", "old", "--new", "new", "--scenario", "scenario.toml")


@pytest.fixture
def released(cli, prover, tmp_path, monkeypatch):
    """The command in a copy of the release's files, on the workers that are running already."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    shared = contextlib.nullcontext(prover)
    monkeypatch.setattr("rnn_migrate.verification.Prover", lambda *_, **__: shared)
    monkeypatch.setattr("rnn_migrate.cli.conversion.Sides.prover", lambda *_: shared)

    def succeed(*arguments, expect=0):
        result = cli(*arguments)
        assert result.exit_code == expect, result.output
        return result.stdout

    return succeed


def outline(data, path=""):
    """Each place in JSON data, with the type that stands there."""
    if isinstance(data, dict):
        return {found for key, item in data.items() for found in outline(item, f"{path}.{key}")}
    if isinstance(data, list):
        return {found for item in data for found in outline(item, f"{path}[]")}
    return {(path, type(data))}


def read(path):
    return json.loads(Path(path).read_text())


def test_every_option_is_still_there(cli):
    for line in (RELEASED / "options.txt").read_text().splitlines():
        command, *options = line.split()
        assert set(options) <= set(cli(command, "--help").stdout.replace(",", " ").split())


def test_its_recording_gives_the_report_that_it_gave(released):
    released("verify", "recording.zip", "new", "--report", "out")
    then, now = read("report.json"), read("out/report.json")
    assert outline(then) <= outline(now)
    assert (now["schema"], now["runtime"], now["seeds"]) == (1, then["runtime"], then["seeds"])
    (model_then,), (model_now,) = then["models"], now["models"]
    for key in ("path", "name", "status", "verdict", "hashes", "unrun_lines", "warnings"):
        assert model_now[key] == model_then[key]
    (run_then,), (run_now,) = model_then["runs"], model_now["runs"]
    assert run_now["weights"] == run_then["weights"]
    assert set(run_now["trials"]) >= set(run_then["trials"])


def test_the_commands_of_its_readme(released):
    assert "+class MemoryPolicy(" in released("old", "--diff", expect=1)
    released("old", "--out", "again", "--scenario", "scenario.toml", "--verify", "--report", "out")
    assert read("out/report.json")["models"][0]["verdict"] == "equivalent"
    released("new", "--check")
    assert "RNN101" in released("explain")
    released("export", *TREES, "--out", "exported")
    assert Path("exported/default_policy.pt").is_file()


@pytest.mark.parametrize("target", ["tf", "torch", "rlmodule"])
def test_a_conversion_replaces_its_folder_and_keeps_its_keys(released, target):
    folder = f"converted-{target}"
    released("checkpoint", CHECKPOINT, *TREES, "--to", target, "--out", folder)
    for name in ("config.json", "account.json"):
        assert read(RELEASED / folder / name).keys() <= read(f"{folder}/{name}").keys()


def test_its_python_api(released):
    options = {"scenario": "scenario.toml", "seeds": 1, "timeout": 300, "legacy_python": None}
    (proof,) = rnn_migrate.verify("old", "new", report="out", **options).proofs
    assert (proof.name, proof.verdict, proof.reason) == ("MemoryPolicy", "equivalent", "")
    assert rnn_migrate.assert_equivalent("recording.zip", "new").equivalent
    with pytest.raises(rnn_migrate.MigrateError):
        rnn_migrate.verify("new", "new")


def test_its_converted_folders_act_as_old_ray_did(tmp_path):
    copy = shutil.copytree(RELEASED, tmp_path / "moved")
    script, answers = Path(__file__).with_name("open_released.py"), CHECKPOINT.parents[1]
    environment = os.environ | {"TF_USE_LEGACY_KERAS": "1"}
    run(sys.executable, ON_LOCAL_CLUSTER, script, copy, answers / "expected.npz", env=environment)
