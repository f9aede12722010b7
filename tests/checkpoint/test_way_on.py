"""A policy that real Ray 0.7.7 taught to remember goes on living on current Ray."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

from rnn_migrate.checkpoint.convert import Destination, convert
from tests.checkpoint.cases import CHECKOUT, DATA, GOLDEN, convert_case, inputs_for
from tests.checkpoint.data.memory_task import CHANCE

MEMORY = "0.7.7-memory"


def python_without_tensorflow(folder):
    """A real environment with every package of this one, except TensorFlow and rnn-migrate."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(word in package.name for word in ("tensorflow", "keras", "tf_", "rnn_migrate")):
            (packages / package.name).symlink_to(package)
    python = folder / "bin/python"
    found = "from importlib.util import find_spec as f; print(f('tensorflow'), f('rnn_migrate'))"
    assert subprocess.check_output([python, "-c", found], text=True).split() == ["None", "None"]
    return python


def run_script(python, name, *arguments, path=()):
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "TF_USE_LEGACY_KERAS": "1"}
    environment["OMP_NUM_THREADS"] = "1"  # PyTorch's threads crawl when the cores are shared
    environment["PYTHONPATH"] = os.pathsep.join(map(str, [CHECKOUT, *path]))
    command = [
        python,
        CHECKOUT / "tests/tool/on_local_cluster.py",
        DATA.with_name(name),
        *arguments,
    ]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]


def go_on(python, out, framework, runners):
    result, project = out.with_name("result.json"), GOLDEN / "lstm_prev_action/after"
    run_script(python, "go_on.py", out, framework, str(runners), result, path=[project])
    return json.loads(result.read_text())


def assert_same_behaviour(found, recorded):
    assert recorded["mean_return"] > 2.5 * CHANCE
    np.testing.assert_array_equal(found["actions"], recorded["actions"])
    assert len(found["actions"]) == 1000 and found["mean_return"] == recorded["mean_return"]
    assert found["sampled_return"] > 2 * CHANCE  # the runners got the weights and the filter too
    assert set(found["unchanged"]) <= {"lstm.bias_hh_l0"}
    assert found["restored_weights"] and found["restored"] == found["trained"]


def test_trained_now_on_old_ray_it_takes_the_same_actions_and_trains_on(
    prover, legacy_python, tmp_path
):
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "TF2_BEHAVIOR": "0"}
    train = [legacy_python("0.7.7"), DATA / "make.py", tmp_path, "memory"]
    subprocess.run(train, env=environment, check=True, capture_output=True, timeout=600)
    convert(*inputs_for(MEMORY, tmp_path / MEMORY), prover, Destination(tmp_path / "out"))
    found = go_on(sys.executable, tmp_path / "out", "tf2", 0)
    assert_same_behaviour(found, np.load(tmp_path / MEMORY / "expected.npz"))


def test_as_an_rlmodule_it_does_so_where_there_is_no_tensorflow(prover, tmp_path):
    convert_case(prover, MEMORY, tmp_path / "out", "rlmodule")
    found = go_on(python_without_tensorflow(tmp_path / "env"), tmp_path / "out", "rlmodule", 1)
    assert_same_behaviour(found, np.load(DATA / MEMORY / "expected.npz"))


@pytest.mark.slow
@pytest.mark.parametrize(("target", "framework"), [("tf", "tf"), ("torch", "torch")])
def test_on_the_old_stack_a_remote_runner_gets_it_too(target, framework, prover, tmp_path):
    convert_case(prover, MEMORY, tmp_path / "out", target)
    found = go_on(sys.executable, tmp_path / "out", framework, 1)
    assert_same_behaviour(found, np.load(DATA / MEMORY / "expected.npz"))


def test_the_loader_and_the_native_checkpoint(prover, tmp_path):
    convert_case(prover, MEMORY, tmp_path / "native", native=True)
    convert_case(prover, "0.7.7-two_policies", tmp_path / "tf")
    convert_case(prover, "0.7.7-two_filters", tmp_path / "rlmodule", "rlmodule")
    run_script(sys.executable, "load.py", tmp_path)
