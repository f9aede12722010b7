"""The command's options, with RLlib's own networks."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.checkpoint.stock_cases import unpack

OPEN_NATIVE = """
import sys, numpy as np
from ray.rllib.policy import Policy
obs = np.load(sys.argv[1])["obs"][:, 0]
for folder in sys.argv[2:]:
    print(Policy.from_checkpoint(folder).compute_actions(obs)[2]["action_dist_inputs"].tolist())
"""


def run(trial, *options):
    command = [sys.executable, "-m", "rnn_migrate", "checkpoint", ".", *options]
    return subprocess.run(command, cwd=trial, capture_output=True, text=True)


@pytest.mark.slow
def test_several_policies_get_native_checkpoints_and_a_report(tmp_path):
    trial = unpack("2.9.3/torch-post", tmp_path)
    policies = trial / "checkpoint_1/policies"
    shutil.copytree(policies / "default_policy", policies / "rival")
    done = run(trial, "--to", "torch", "--out", "out", "--native", "--report", "report")
    assert done.returncode == 0, done.stderr
    (page,) = (trial / "report").glob("*.html")
    assert "rival" in page.read_text() and "No old Ray ran here" in page.read_text()
    script = [sys.executable, "-c", OPEN_NATIVE, "expected.npz"]
    script += [trial / "out/default_policy", trial / "out/rival"]
    printed = subprocess.check_output(script, cwd=trial, text=True).splitlines()[-2:]
    logits = np.load(trial / "expected.npz")["logits"][:, 0]
    np.testing.assert_allclose(list(map(json.loads, printed)), [logits, logits], atol=1e-5)


@pytest.mark.parametrize(
    ("case", "target", "line"),
    [
        ("2.9.3/tf-impaladense", "rlmodule", "V-trace now stops at a time limit"),
        pytest.param("1.13.0/torch-impala", "tf", "RMSProp takes other", marks=pytest.mark.slow),
    ],
)
def test_what_training_does_not_keep_is_in_the_terminal_and_the_report(
    case, target, line, tmp_path
):
    trial = unpack(case, tmp_path)
    params = json.loads((trial / "params.json").read_text()) | {"opt_type": "rmsprop"}
    (trial / "params.json").write_text(json.dumps(params))
    done = run(trial, "--to", target, "--out", "out", "--report", "report")
    assert done.returncode == 0, done.stderr
    (page,) = (trial / "report").glob("*.html")
    assert line in done.stdout and line in page.read_text()


def test_training_is_checked_against_the_users_old_ray(legacy_python, tmp_path):
    trial = unpack("0.7.7/tf-lstm", tmp_path)
    options = ["--scenario", "scenario.toml", "--to", "rlmodule", "--out", "out", "--format=json"]
    done = run(trial, *options, "--check-training", "--legacy-python", legacy_python("0.7.7"))
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads(done.stdout)
    assert "real Ray 0.7.7" in found["models"][0]["rests_on"][0]
    assert "the update to each weight agree with real Ray 0.7.7" in json.dumps(found["training"])
