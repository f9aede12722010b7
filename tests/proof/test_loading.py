"""Loading a class out of a script."""

from dataclasses import replace
from pathlib import Path

from rnn_migrate.proof.records.subjects import ClassRef
from tests.proof.models import ORIGINAL, PORT, QUICK, SCENARIO, edited, line_of, subject_in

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


def test_a_relative_import_in_a_folder_that_is_no_package(prover, tmp_path):
    subject = subject_in(tmp_path, port="from .sizes import WIDTH\n" + PORT.replace("(7", "(WIDTH"))
    (tmp_path / "new/sizes.py").write_text("WIDTH = 7\n")
    proof = prover.prove(subject, replace(QUICK, long=False, training=False))
    assert (proof.verdict, proof.warnings) == ("equivalent", []), proof.reason


def test_a_class_in_a_factory_takes_its_arguments_from_the_scenario(prover, tmp_path):
    head, _, body = edited(ORIGINAL, ("obs, 7", "obs, width + extra")).partition("class ")
    body = "".join(f"    {line}" for line in f"class {body}".splitlines(keepends=True))
    original = f"{head}def make(width, extra=2):\n{body}\n    return Agent\n"
    assert "arguments = { width" in prover.prove(subject_in(tmp_path, original), QUICK).reason
    subject = subject_in(tmp_path, original, scenario=SCENARIO + "arguments = { width = 5 }\n")
    assert prover.prove(subject, QUICK).verdict == "equivalent"


def test_a_keras_setting_does_not_reach_the_next_model(prover, tmp_path):
    setting = "import tensorflow as tf\ntf.keras.backend.set_epsilon(0.5)\n"
    change = ("gate * signal", "gate * signal + tf.keras.backend.epsilon()")
    original, port = setting + edited(ORIGINAL, change), edited(PORT, change)
    kept = prover.prove(subject_in(tmp_path, original, setting + port), QUICK)
    lost = prover.prove(subject_in(tmp_path, original, port), QUICK)
    assert (kept.verdict, lost.verdict) == ("equivalent", "different")


def test_a_path_that_holds_the_root_twice():
    port = ClassRef(Path("/app/src/app/model.py"), Path("/app"), "src.app.model", "Agent")
    assert port.relative(port.path) == "src/app/model.py"
    assert port.without_root([{"at": "failed (/app/a.py:3)"}]) == [{"at": "failed (a.py:3)"}]


def test_keeping_pytorch_from_rllib_breaks_no_import(prover, tmp_path):
    """The tf worker always does so, as `verify` does for both."""
    port = "from ray.rllib.core.models.torch.heads import TorchMLPHead\n" + PORT
    settings = replace(QUICK, frameworks=("tf",), long=False, training=False)
    proof = prover.prove(subject_in(tmp_path, port=port), settings)
    assert (proof.verdict, proof.warnings) == ("equivalent", [])
