"""What the tool writes trains with real PPO."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from .support import GOLDEN, ON_LOCAL_CLUSTER, TOOL, run

LSTM = {"model_class": "memory.model:MemoryPolicy", "model_config": {"lstm_cell_size": 8}}
BATCH_NORM = {"model_class": "model:GatedAgent", "model_config": {}, "one_batch": True}


@pytest.fixture(
    scope="module",
    params=["tf", "tf2", "tf2 on Ray 2.9", pytest.param("tf on Ray 2.9", marks=pytest.mark.slow)],
)
def trained(request, tmp_path_factory, extra_python):
    framework, _, older = request.param.partition(" on ")
    python = extra_python("older-target") if older else sys.executable
    folder = tmp_path_factory.mktemp("training")
    shutil.copytree(GOLDEN / "across_files/before", folder, dirs_exist_ok=True)
    shutil.copytree(GOLDEN / "lstm_prev_action/before", folder / "memory")
    run(*TOOL, folder)
    jobs = {"batch_norm": BATCH_NORM, "lstm": {**LSTM, "runners": int(request.param == "tf2")}}
    script = Path(__file__).with_name("train_ppo.py")
    environment = {**os.environ, "PYTHONPATH": str(folder), "HOME": str(folder)}
    environment["TF_USE_LEGACY_KERAS"] = "1"
    run(
        python,
        ON_LOCAL_CLUSTER,
        script,
        framework,
        json.dumps(jobs),
        cwd=folder,
        env=environment,
        timeout=600,
    )
    return {**json.loads((folder / "trained.json").read_text()), "jobs": jobs}


def test_every_variable_of_an_lstm_learns(trained):
    lstm = trained["lstm"]
    # The encoder, the policy head and the value head have two each, and the LSTM three.
    assert len(lstm["trainable"]) == 9
    assert lstm["changed"] == dict.fromkeys(lstm["trainable"], True)
    assert lstm["finite"]
    if trained["jobs"]["lstm"]["runners"]:
        assert lstm["remote_in_step"]


def test_batch_norm_statistics_move_in_learning_only(trained):
    model = trained["batch_norm"]
    statistics = [name for name in model["changed"] if name not in model["trainable"]]
    assert len(statistics) == 4 and all("moving_" in name for name in statistics)
    assert model["changed"] == dict.fromkeys(model["changed"], True)
    assert model["changed_by_sampling"] == []
