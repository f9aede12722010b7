"""Loading a class out of a script, and finding a scenario for it."""

import pytest

from rnn_migrate.errors import MigrateError
from tests.harness.models import ORIGINAL, PORT, QUICK, SCENARIO, edited, line_of, subject_in

SCRIPT_HEAD = """\
import argparse
import pathlib
import ray
import a_simulator_that_is_not_installed as simulator
from ray.rllib.agents.ppo import PPOTrainer

parser = argparse.ArgumentParser()
parser.add_argument("--data", required=True)
parser.add_argument("--width", type=int, default=7)
args = parser.parse_args()
SIZES = {}
SIZES["hidden"] = args.width
world = simulator.World(args.data)
pathlib.Path(__file__).with_name("started").touch()
"""
SCRIPT_TAIL = """
ray.init()
while True:
    PPOTrainer({"model": {"custom_model": Agent}}).train()
"""

FEED_FORWARD = """\
import tensorflow as tf
from ray.rllib.models import Model


class Agent(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        obs, settings = input_dict["obs"], options["custom_options"]
        seen = tf.layers.flatten(tf.layers.conv2d(obs["arena"], settings["depth"], 3))
        hidden = tf.concat([seen, obs["inventory"]], 1)
        return tf.layers.dense(hidden, num_outputs) + tf.log(obs["action_mask"]), hidden
"""


def test_a_script_is_not_run_and_needs_no_simulator(prover, real_prover, tmp_path):
    original = SCRIPT_HEAD + edited(ORIGINAL, ("obs, 7", 'obs, SIZES["hidden"]')) + SCRIPT_TAIL
    subject = subject_in(tmp_path, original, SCRIPT_HEAD + PORT + SCRIPT_TAIL)
    for one in (prover, real_prover("0.7.7")):
        proof = one.prove(subject, QUICK)
        assert proof.verdict == "equivalent", proof.reason
    assert not list(tmp_path.rglob("started"))
    assert not list(tmp_path.rglob("__pycache__"))
    assert "still does not import" in proof.warnings[0]
    assert "a_simulator_that_is_not_installed" in proof.warnings[0]
    assert "ray.rllib.agents" in proof.warnings[1]


def test_a_missing_module_that_the_model_needs_is_named(prover, tmp_path):
    original = SCRIPT_HEAD + edited(ORIGINAL, ("obs, 7", "obs, world.width"))
    proof = prover.prove(subject_in(tmp_path, original), QUICK)
    assert proof.verdict == "unproven"
    assert "No module named 'a_simulator_that_is_not_installed'" in proof.reason
    assert f"model.py:{line_of(original, 'as simulator')}" in proof.reason


def test_helpers_in_other_scripts_and_star_imports(prover, tmp_path):
    (tmp_path / "old/shared").mkdir(parents=True)
    (tmp_path / "old/shared/__init__.py").write_text(
        "from .sizes import *\nimport missing_simulator\n"
    )
    (tmp_path / "old/shared/sizes.py").write_text("WIDTH = 7\nraise SystemExit('a script')\n")
    original = "from shared import *\n" + edited(ORIGINAL, ("obs, 7", "obs, WIDTH"))
    assert prover.prove(subject_in(tmp_path, original), QUICK).verdict == "equivalent"


def test_a_class_in_a_factory_takes_its_arguments_from_the_scenario(prover, tmp_path):
    head, _, body = edited(ORIGINAL, ("obs, 7", "obs, width + extra")).partition("class ")
    body = "".join(f"    {line}" for line in f"class {body}".splitlines(keepends=True))
    original = f"{head}def make(width, extra=2):\n{body}\n    return Agent\n"
    assert "arguments = { width" in prover.prove(subject_in(tmp_path, original), QUICK).reason
    subject = subject_in(tmp_path, original, scenario=SCENARIO + "arguments = { width = 5 }\n")
    assert prover.prove(subject, QUICK).verdict == "equivalent"


def test_without_a_scenario_the_state_shape_and_release_are_inferred(prover, tmp_path):
    proof = prover.prove(subject_in(tmp_path, scenario=None), QUICK)
    assert proof.verdict == "equivalent", proof.reason
    assumed = " ".join(proof.assumed)
    assert "state_shape is [6, 6]" in assumed
    assert "Ray 0.7.7" in assumed
    assert "observation space Box" in assumed


def test_dict_keys_image_ranks_and_options_are_inferred(prover, tmp_path):
    setup = prover.describe(subject_in(tmp_path, FEED_FORWARD, scenario=None)).setup
    ranks = [len(child.shape) for child in setup.observation.children]
    assert dict(zip(setup.observation.keys, ranks, strict=True)) == {
        "action_mask": 1,
        "arena": 3,
        "inventory": 1,
    }
    assert list(setup.config["custom_options"]) == ["depth"]


def test_when_no_guess_builds_a_scenario_is_asked_for(prover, tmp_path):
    original = edited(FEED_FORWARD, ('obs["inventory"]', 'obs["inventory"] * ([1.0] * 13)'))
    with pytest.raises(MigrateError, match="write a scenario"):
        prover.describe(subject_in(tmp_path, original, scenario=None))
