"""`rnn-migrate verify`, its files, and the Python API."""

import contextlib
import importlib.util
import json
import re
import shlex
import subprocess
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

import rnn_migrate
from rnn_migrate.cli import main
from rnn_migrate.proof.runners.worker_pool import WorkerPool
from rnn_migrate.proof.trainer_settings import compare_settings
from tests.proof.cases import GOLDEN
from tests.proof.models import ORIGINAL, PORT, SCENARIO, edited, write_project

USUAL = ("--scenario", "scenario.toml", "--seeds", "1")
WRITE_SAMPLE_BATCHES = """
import numpy as np
from ray.rllib.offline import JsonWriter
from ray.rllib.policy.sample_batch import SampleBatch

writer, rng = JsonWriter("episodes"), np.random.RandomState(0)
for episode, steps in enumerate([7, 3]):
    writer.write(SampleBatch(
        obs=np.full((steps, 5), 0.123, "f"), actions=rng.randint(3, size=steps),
        rewards=rng.randn(steps), eps_id=[episode] * steps, infos=[{}] * steps))
"""


@pytest.fixture
def verify(prover, tmp_path, monkeypatch):
    """The command, in a folder that holds a project, on the workers that are running already."""
    write_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    shared = contextlib.nullcontext(prover)
    monkeypatch.setattr("rnn_migrate.verification.Prover", lambda *_, **__: shared)

    def run(*arguments):
        return CliRunner().invoke(main, ["verify", *map(str, arguments)], catch_exceptions=False)

    return run


def test_against_a_git_revision_with_all_reports(verify, tmp_path):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "old"], ["commit", "-m", "Add the legacy model"]):
        subprocess.run(git + arguments, check=True, capture_output=True)
    (tmp_path / "old/model.py").write_text(PORT + "# </pre><script>alert(1)</script>\n")
    result = verify("--against", "HEAD", "old", *USUAL, "--report", "out", "--format", "json")
    assert result.exit_code == 0, result.output

    data = json.loads(result.stdout)
    assert data == json.loads((tmp_path / "out/report.json").read_text())
    (model,) = data["models"]
    assert (model["path"], model["status"], model["verdict"]) == (
        "old/model.py",
        "migrated",
        "equivalent",
    )
    assert (data["schema"], data["runtime"], data["seeds"]) == (1, "embedded", [0])
    assert data["versions"]["port"]["ray"]
    assert model["hashes"]["old"]["model.py"] != model["hashes"]["new"]["model.py"]

    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|src=|https?://", page)
    for part in (
        "Error over time",
        "by sequence and step",
        "Weight mapping",
        "Old and new code",
        "Source diff",
    ):
        assert part in page
    assert "**equivalent**" in (tmp_path / "out/report.md").read_text()
    assert "no revision 'v9'" in verify("--against", "v9", "old").output


def test_record_then_replay_without_the_original(verify, tmp_path):
    assert verify("old", "--record", "old.zip", *USUAL).exit_code == 0
    (tmp_path / "old/model.py").unlink()
    with zipfile.ZipFile("old.zip") as archive:
        assert str(tmp_path) not in archive.read("recording.json").decode()
        with np.load(archive.open("0.npz"), allow_pickle=False) as arrays:
            assert {array.dtype.kind for array in arrays.values()} <= set("fi")
    result = verify("old.zip", "new")
    assert (result.exit_code, "TF_USE_LEGACY_KERAS=1" in result.output) == (0, True)

    (tmp_path / "new/model.py").write_text(edited(PORT, ("for_mask=True", "for_mask=False")))
    result = verify("old.zip", "new", "--report", "out")
    assert result.exit_code == 1
    assert re.search(
        r"First difference: logits, step 1 of sequence 3\n.*Layer: lstm", result.output
    )
    suite = ElementTree.parse("out/junit.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert "zero_output_for_mask" in suite.find(".//failure").text


@pytest.mark.parametrize(
    ("manifest", "message"), [('{"format": 99}', "format 99"), ("{", "damaged"), ("[]", "damaged")]
)
def test_a_recording_that_cannot_be_read(verify, manifest, message):
    with zipfile.ZipFile("old.zip", "w") as archive:
        archive.writestr("recording.json", manifest)
    result = verify("old.zip", "new")
    assert (result.exit_code, message in result.output) == (2, True)


@pytest.mark.parametrize("source", ["npz", "0.7.7", "0.8.7"])
def test_the_users_rollouts_reach_what_random_inputs_do_not(
    verify, legacy_python, tmp_path, source
):
    rollout = "episodes.npz" if source == "npz" else "episodes"
    if source == "npz":
        np.savez(rollout, obs=np.full((10, 5), 0.123), dones=np.arange(10) == 6)
    else:
        subprocess.run([legacy_python(source), "-c", WRITE_SAMPLE_BATCHES], check=True)
    rare = "tf.where(tf.abs(obs - 0.123) < 1e-7, 0.0, obs)"
    (tmp_path / "new/model.py").write_text(edited(PORT, ('"first")(obs)', f'"first")({rare})')))
    result = verify("old", "new", *USUAL, "--rollout", rollout)
    assert result.exit_code == 1
    assert "logits under tf2 (rollout 1, seed 0)" in result.output
    assert "first 10 steps" in result.output


def test_a_rollout_of_another_space_is_refused(verify):
    np.savez("episodes.npz", obs=np.zeros((10, 4)))
    result = verify("old", "new", *USUAL, "--rollout", "episodes.npz")
    assert (result.exit_code, "10 rows of 5" in result.output) == (2, True)


def test_the_users_checkpoint(verify):
    case = GOLDEN / "separate_value"
    options = ("--scenario", case / "scenario.toml", "--checkpoint", case / "checkpoint")
    result = verify(case / "before", case / "after", *options, "--seeds", 1, "--format", "json")
    assert result.exit_code == 0, result.output
    assert "ragged, trained weights" in json.loads(result.stdout)["models"][0]["runs"][0]["trials"]


def test_comparing_nothing_is_never_success(verify, tmp_path):
    result = verify("new", "new")
    assert (result.exit_code, "no legacy model" in result.output) == (2, True)
    (tmp_path / "new/model.py").write_text("")
    result = verify("old", "new")
    assert (result.exit_code, "has no class Agent" in result.output) == (1, True)
    assert verify("old").exit_code == 2


def test_a_file_that_does_not_parse_is_reported_and_the_rest_compared(verify, tmp_path):
    (tmp_path / "old/broken.py").write_text(ORIGINAL + "class (")
    (tmp_path / "new/model.py").write_text("")
    result = verify("old", "new", "--format", "json", "--report", "out")
    assert ElementTree.parse("out/junit.xml").getroot().get("errors") == "2"
    data = json.loads(result.stdout)
    assert (result.exit_code, data["diagnostics"][0]["code"], len(data["models"])) == (
        2,
        "RNN002",
        1,
    )


def test_the_python_api(verify, tmp_path):
    write_project(tmp_path, ORIGINAL, edited(PORT, ("class Agent", "class Ported")))
    (tmp_path / "scenario.toml").write_text(SCENARIO + 'new_model = "Ported"\n')
    options = {"scenario": "scenario.toml", "seeds": 1}
    assert rnn_migrate.verify("old/model.py", "new/model.py", **options).equivalent
    write_project(tmp_path, port=edited(PORT, ("gate * signal", "gate + signal")))
    with pytest.raises(AssertionError, match=r"different.*Agent"):
        rnn_migrate.assert_equivalent("old", "new", **options)


def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch):
    write_project(tmp_path)
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda n: None if n == "tf_slim" else find_spec(n)
    )
    result = CliRunner().invoke(main, ["verify", str(tmp_path / "old"), str(tmp_path / "new")])
    assert result.exit_code == 2
    assert 'pip install ".[verify]"' in result.output


def test_no_tensorflow_worker_of_verify_imports_pytorch(tmp_path, monkeypatch):
    write_project(tmp_path, port=ORIGINAL)  # With no port to prove, no worker starts.
    benches = []
    close = WorkerPool.close
    monkeypatch.setattr(WorkerPool, "close", lambda pool: (benches.append(pool), close(pool)))
    rnn_migrate.verify(tmp_path / "old", tmp_path / "new")
    (pool,) = benches
    assert all(
        "RLLIB_TEST_NO_TORCH_IMPORT" in pool.ports[name].environment for name in ("tf", "tf2")
    )


def test_a_rewrite_without_a_proof_ends_with_the_command_that_proves_it(verify, tmp_path):
    arguments = ["old", "--out", "a copy", "--scenario", "scenario.toml"]
    last = CliRunner().invoke(main, arguments, catch_exceptions=False).output.splitlines()[-1]
    said, _, command = last.partition(" To prove it: rnn-migrate verify ")
    assert said == "Nothing was proven."
    result = verify(*shlex.split(command), "--seeds", "1")
    assert (result.exit_code, "equivalent" in result.output) == (0, True), result.output


def test_the_settings_are_compared_for_the_scenario_s_release(verify, tmp_path, monkeypatch):
    releases = []

    def compare(prover, old, new):
        releases.append((old.ray, new.ray))
        return compare_settings(prover, old, new)

    monkeypatch.setattr("rnn_migrate.verification.PROJECT_CHECKS", [compare])
    script = "from ray.rllib.agents.ppo import PPOTrainer\n\nprint(PPOTrainer)\n"
    write_project(tmp_path, script, script, '[[scenario]]\nray = "0.7.5"\n')
    verify("old", "new", *USUAL)
    CliRunner().invoke(main, ["old", "--diff", "--verify", *USUAL[:2]], catch_exceptions=False)
    assert releases == [((0, 7, 5), (0, 7, 5))] * 2
