"""The ModelV2 examples that Ray shipped, taken from its wheels when the tests run."""

import json
import re
import shutil
import zipfile

import pytest

from tests.rlmodule.helpers import HERE, python, scores

pytestmark = pytest.mark.slow
SCENARIOS = HERE / "ray_examples.toml"
MOBILENET = "mobilenet_v2_with_lstm_models.py"
TRAINING = """\
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.models import ModelCatalog

from repeat_after_me_env import RepeatAfterMeEnv
from rnn_model import {name}

ModelCatalog.register_custom_model("rnn", {name})
config = (
    PPOConfig()
    .environment(RepeatAfterMeEnv, env_config={{"repeat_delay": 1, "episode_len": 10}})
    .framework("{framework}")
    .rollouts(num_rollout_workers=0)
    .training(gamma=0.5, lr=0.003, train_batch_size=500, sgd_minibatch_size=100, num_sgd_iter=5)
    .training(model={{"custom_model": "rnn", "max_seq_len": 10}})
    .debugging(seed=0)
)
algorithm = config.build()
for _ in range(12):
    result = algorithm.train()
print("score", result["episode_reward_mean"])
"""
TASK = 'ray = "2.9.3"\nobservation = "Discrete(2)"\naction = "Discrete(2)"'


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Gives the text of a file under rllib/examples in a release."""
    folder = tmp_path_factory.mktemp("wheels")

    def read(ray, name):
        if not any(folder.glob(f"ray-{ray}-*")):
            options = ["--no-deps", "--python-version", "3.9", "--only-binary", ":all:"]
            python("-m", "pip", "download", f"ray=={ray}", *options, "--dest", folder)
        with zipfile.ZipFile(next(folder.glob(f"ray-{ray}-*"))) as wheel:
            (path,) = (n for n in wheel.namelist() if n.endswith(f"ray/rllib/examples/{name}"))
            return wheel.read(path).decode()

    return read


def verdicts(project, ray, files, example):
    blocks = SCENARIOS.read_text().split("\n\n")[1:]
    scenarios = project.parent / "scenario.toml"
    scenarios.write_text("\n".join(b for b in blocks if any(name in b for name in files)))
    project.mkdir()
    for name in files:
        (project / name).write_text(example(ray, f"models/{name}"))
    options = ["--scenario", scenarios, "--from-ray", ray, "--verify", "--format", "json"]
    found = json.loads(python("-m", "rnn_migrate", project, "--to", "rlmodule", *options))
    return [model["verdict"] for model in found["models"]]


@pytest.mark.parametrize("ray", ["1.13.0", "2.9.3"])
def test_recurrent_and_masking_models_are_proven(tmp_path, example, ray):
    files = set(re.findall(r"\w+\.py", SCENARIOS.read_text())) - {MOBILENET}
    assert verdicts(tmp_path / "project", ray, files, example) == ["equivalent"] * 7


def test_both_mobilenets_are_proven(tmp_path, example, monkeypatch):
    shutil.copytree(HERE / "data/hub", tmp_path / "hub")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    assert verdicts(tmp_path / "project", "2.9.3", [MOBILENET], example) == ["equivalent"] * 2


@pytest.mark.parametrize(("name", "framework"), [("TorchRNNModel", "torch"), ("RNNModel", "tf2")])
def test_a_recurrent_model_learns_to_repeat(tmp_path, example, name, framework):
    """Guessing scores 0, and a perfect memory 10."""
    (project := tmp_path / "project").mkdir()
    for file in ("models/rnn_model.py", "env/repeat_after_me_env.py"):
        (project / file.partition("/")[2]).write_text(example("2.9.3", file))
    (project / "train.py").write_text(TRAINING.format(name=name, framework=framework))
    scenario = tmp_path / "scenario.toml"
    scenario.write_text(f'[[scenario]]\nmodel = "RNNModel"\nframework = "tf2"\n{TASK}')
    python("-m", "rnn_migrate", project, "--to", "rlmodule", "--scenario", scenario, "--strict")
    assert "RLModuleSpec" in (project / "train.py").read_text()
    (score,) = scores(project)
    assert score > 8
