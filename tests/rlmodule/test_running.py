"""Converted classes against their originals, and converted projects on the real new stack."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from tests.proof.cases import legacy_python_for, subjects_of
from tests.rlmodule.helpers import CASES, converted

HERE = Path(__file__).parent
KERAS_MODEL = """\
import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork


class Keeper(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, units=64):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.units = units
        seen, before = tf.keras.Input((None, obs_space.shape[0])), tf.keras.Input((units,))
        memory = tf.keras.layers.GRU(units, return_sequences=True, return_state=True)
        track, after = memory(seen, initial_state=before)
        heads = [tf.keras.layers.Dense(size)(track) for size in (num_outputs, 1)]
        self.network = tf.keras.Model([seen, before], [*heads, after])

    def get_initial_state(self):
        return [np.zeros(self.units, np.float32)]

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self.worth, after = self.network([inputs, state[0]])
        return logits, [after]

    def value_function(self):
        return tf.reshape(self.worth, [-1])
"""
KERAS_SCENARIO = """\
[[scenario]]
model = "Keeper"
ray = "2.9.3"
framework = "tf2"
observation = "Box(0, 1, (3,))"
action = "Discrete(2)"
config = { custom_model_config = { units = 16 } }
"""


def python(*arguments):
    command = [sys.executable, "-B", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout


def scores(*folders):
    """Guessing scores a half in each task."""
    printed = python(HERE.parent / "tool/on_local_cluster.py", HERE / "run_scripts.py", *folders)
    return [float(score) for score in re.findall(r"^score (\S+)", printed, re.M)]


def test_each_golden_class_is_proven(prover):
    subjects = subjects_of("rlmodule/torch_models")
    proofs = [prover.prove(subject, Thoroughness(seeds=(0,), long=False)) for subject in subjects]
    assert [(proof.verdict, proof.reason) for proof in proofs] == [("equivalent", "")] * 7


def test_converted_projects_learn_their_tasks(tmp_path):
    recalled, masked = scores(*(converted(c, tmp_path / c) for c in ("recall_task", "masked_task")))
    assert recalled > 0.9
    assert masked > 0.9


def test_a_checkpoint_goes_to_the_rewritten_class(tmp_path):
    case, saved = CASES / "torch_models", HERE / "data/recall"
    sides = [
        "--old",
        case / "before",
        "--new",
        case / "after",
        "--scenario",
        case / "scenario.toml",
    ]
    options = ["--to", "rlmodule", "--out", tmp_path / "out"]
    python("-m", "rnn_migrate", "checkpoint", saved / "checkpoint-1", *sides, *options)
    python(HERE / "replay.py", tmp_path / "out", case / "after", saved / "expected.npz")


@pytest.mark.slow
def test_an_exported_project_learns_its_task(tmp_path):
    project = Path(shutil.copytree(CASES / "recall_task/before", tmp_path / "project"))
    (project / "model.py").write_text(KERAS_MODEL)
    (scenario := tmp_path / "scenario.toml").write_text(KERAS_SCENARIO)
    python("-m", "rnn_migrate", project, "--to", "rlmodule", "--scenario", scenario, "--strict")
    assert scores(project)[0] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("ray", "folder"), [("2.9.3", "older-target"), ("1.13.0", "ray-1.13")])
def test_rays_own_examples(tmp_path, ray, folder):
    environment = legacy_python_for(ray).parents[1] / folder
    examples = next(environment.glob("lib/*/site-packages/ray/rllib/examples/models"), None)
    if not examples:
        pytest.skip(f"no Ray {ray} at {environment}")
    scenarios = HERE / "ray_examples.toml"
    for name in set(re.findall(r"\w+\.py", scenarios.read_text())):
        shutil.copy(examples / name, tmp_path)
    options = ["--scenario", scenarios, "--from-ray", ray, "--verify", "--format", "json"]
    found = json.loads(python("-m", "rnn_migrate", tmp_path, "--to", "rlmodule", *options))
    assert [model["verdict"] for model in found["models"]] == ["equivalent"] * 7
