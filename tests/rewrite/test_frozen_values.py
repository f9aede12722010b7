"""What a graph computed on each pass still is, and what it never ran still does not."""

import os
import subprocess
import sys

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.report.verdicts import format_verdicts
from tests.rewrite.helpers import (
    GOLDEN,
    HEADER,
    early_source,
    migrate_files,
    model_source,
    write_files,
)

VARIABLE = "self.log_std = tf.Variable(tf.random.normal([2]) * 0.1)\n"
NORM = "x = tf.keras.layers.BatchNormalization({})(x, training=True)"
# Prints, for each logit, how many values it takes in 20 passes over one observation.
COUNT_VALUES = """
import numpy as np
import tensorflow  # before RLlib, which would otherwise switch eager mode off
from gymnasium.spaces import Box, Discrete
from ray.rllib.models import MODEL_DEFAULTS
from net import SharedMasks
model = SharedMasks(Box(-1, 1, (5,)), Discrete(4), 4, dict(MODEL_DEFAULTS), "net")
passes = [model({"obs": np.ones((1, 5), np.float32)})[0][0] for _ in range(20)]
print(*(len(set(column)) for column in np.transpose(passes)))
"""


def test_masks_that_are_drawn_from_constants_are_new_on_each_pass(tmp_path):
    source = (GOLDEN / "rare_idioms/models/shared_masks.py").read_text()
    write_files(tmp_path, migrate_files(tmp_path, {"net.py": source}).changed)
    environment = {**os.environ, "TF_USE_LEGACY_KERAS": "1"}
    command = [sys.executable, "-c", COUNT_VALUES]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert [int(count) > 10 for count in printed.split()] == [True] * 4


@pytest.mark.parametrize(
    ("init", "codes"),
    [
        (VARIABLE + "self.std = tf.exp(self.log_std)", ["RNN107"]),
        (VARIABLE + "x = x * self.log_std", ["RNN107"]),
        ("self.noise = tf.random.normal([2])", ["RNN107"]),
        (NORM.format("trainable=False"), ["RNN102"]),
        (VARIABLE + "x = tf.keras.layers.Lambda(lambda y: y * tf.exp(self.log_std))(x)", []),
        (VARIABLE + "self.own = [self.log_std] + []", []),
        ("x = x + tf.random.normal(tf.shape(x))", []),
    ],
)
def test_an_early_constructor_may_not_compute_what_changes(tmp_path, init, codes):
    result = migrate_files(tmp_path, {"net.py": early_source(init)})
    assert (result.codes, bool(result.changed)) == (codes, not codes)


def test_statistics_that_an_early_model_never_moved_stay_put(tmp_path, real_prover):
    result = migrate_files(tmp_path / "old", {"net.py": early_source(NORM.format(""))})
    assert result.codes == ["RNN210"]
    write_files(tmp_path / "new", result.files)
    subjects = find_subjects(tmp_path / "old", tmp_path / "new", ())
    settings = Thoroughness(seeds=[0], variations=False, long=False)
    report = verify_subjects(real_prover("0.7.7"), subjects, settings)
    assert report.equivalent, format_verdicts(report)


def test_a_flag_for_another_layer_does_not_concern_a_frozen_network(tmp_path):
    body = """
        base = tf.keras.applications.MobileNetV2(weights=None)
        base.trainable = False
        x = tf.keras.layers.BatchNormalization()(base(x))
        x = tf.keras.layers.Dropout(0.1)(x, training=input_dict["is_training"])
        x = tf.layers.dropout(x, training=True)
    """
    result = migrate_files(tmp_path, {"net.py": HEADER + model_source(body)})
    assert (result.statuses, result.codes) == ({"Net": "migrated"}, ["RNN210"])
    assert "trained a second copy" in result.report and "momentum" not in result.files["net.py"]


def test_a_hook_still_takes_the_branch_for_graph_mode(tmp_path):
    source = HEADER + model_source("x = 2 * x if tf.executing_eagerly() else x")
    assert (
        "x = 2 * x if False else x" in migrate_files(tmp_path, {"net.py": source}).files["net.py"]
    )
