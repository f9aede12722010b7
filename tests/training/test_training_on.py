"""Converted folders in real algorithms, on a local cluster."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import rnn_migrate
from rnn_migrate.checkpoint.convert import Destination, convert
from rnn_migrate.checkpoint.stock.deliver import StockWorkers
from rnn_migrate.runtime.progress_files import Adam, Progress, save_progress
from tests.checkpoint.cases import CHECKOUT, GOLDEN, inputs_for, ported
from tests.checkpoint.stock_cases import convert_stock, unpack
from tests.proof.cases import legacy_python_for

SALARY = Path(__file__).parent / "data/0.7.7-salary"
OLD_LOSSES = json.loads((SALARY / "value_losses.json").read_text())
TARGETS = {"tf2": "tf", "tf": "tf", "torch": "torch", "rlmodule": "rlmodule"}  # by framework
# The rate is 1e-3 at step 5,000, and five times that at step 0.
SCHEDULED = {
    "lr_schedule": [[0, 5e-3], [5000, 1e-3], [9000, 1e-3]],
    "num_sgd_iter": 1,
    "sgd_minibatch_size": 100,
}


def run_jobs(jobs, folder, python=sys.executable, projects=("separate_value",)):
    (folder / "tool").mkdir(exist_ok=True)
    if not (folder / "tool/rnn_migrate").exists():  # for a Python that has not installed it
        (folder / "tool/rnn_migrate").symlink_to(Path(rnn_migrate.__file__).parent)
    path = [CHECKOUT, folder / "tool", *map(ported, projects)]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, path)),
        "PYTHONDONTWRITEBYTECODE": "1",
        "TF_USE_LEGACY_KERAS": "1",
        "OMP_NUM_THREADS": "1",
        "HOME": str(folder),
    }
    scripts = CHECKOUT / "tests/tool/on_local_cluster.py", Path(__file__).with_name("train_on.py")
    command = [python, *scripts, json.dumps(jobs, default=str), folder / "found.json"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads((folder / "found.json").read_text())


def converted(prover, case, out, target, path=None, params=()):
    saved, subjects = inputs_for(case, path)
    saved.params.update(params)
    convert(saved, subjects, prover, Destination(out, target))
    return out


def with_progress(folder, weights):
    """Moments so large that the next step of every weight is 0.9 of the learning rate, down."""
    first, second = ({k: np.full_like(x, size) for k, x in weights.items()} for size in (1e8, 1e16))
    progress = Progress(5000, 0.64, Adam(10**6, first, second), 7)
    config = json.loads((folder / "config.json").read_text())
    config["policies"]["default_policy"]["progress"] = save_progress(
        progress, folder, "default_policy"
    )
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def two_policies(prover, out, target, params=()):
    saved, subjects = inputs_for("0.7.7-two_filters")
    saved.params.update(params)
    saved.params["multiagent"]["policies_to_train"] = ["right"]
    saved.params["multiagent"]["policies"]["right"][3]["lr"] = 0.125
    saved.params["sample_batch_size"] = 50
    convert(saved, subjects, prover, Destination(out, target))
    return out


@pytest.fixture(scope="module")
def found(prover, tmp_path_factory):
    import torch

    root, jobs = tmp_path_factory.mktemp("training"), {}
    for target in ("tf", "torch", "rlmodule"):
        converted(prover, "0.7.7-salary", root / "out" / target, target, SALARY)
        converted(prover, "0.7.7-salary", root / target, target, SALARY, SCHEDULED)
    state = {key: x.numpy() for key, x in torch.load(root / "torch/default_policy.pt").items()}
    with_progress(root / "tf", dict(np.load(root / "tf/default_policy.npz")))
    with_progress(root / "torch", state)
    with_progress(root / "rlmodule", state)
    for name, target in TARGETS.items():
        framework, saved = name.replace("rlmodule", "torch"), root / "saved" / name
        jobs[f"losses {name}"] = "value_losses", root / "out" / target, framework, 8, saved
        jobs[f"progress {name}"] = "first_iteration", root / target, framework
    for target in ("torch", "rlmodule"):
        jobs[f"two {target}"] = "two_policies", two_policies(prover, root / f"two-{target}", target)
    released = GOLDEN / "release-0.1.0/converted-rlmodule"
    jobs["format 1"] = "other_algorithm", released, "PPO"
    jobs["appo"] = "other_algorithm", root / "out/rlmodule", "APPO"
    results = run_jobs(jobs, root)
    shutil.rmtree(root / "out")
    later = {f"reopened {name}": ("reopened", root / "saved" / name) for name in TARGETS}
    return results | run_jobs(later, root)


def assert_falls_as_on_old_ray(losses):
    assert OLD_LOSSES[-1] < OLD_LOSSES[0] / 10
    # Their roots are errors in the value, of 166 at first. Sampling differs, so not exactly.
    np.testing.assert_allclose(np.sqrt(losses), np.sqrt(OLD_LOSSES), atol=20)


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_with_returns_in_the_hundreds_the_value_loss_falls_as_it_did(name, found):
    assert_falls_as_on_old_ray(found[f"losses {name}"]["losses"])


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_a_later_checkpoint_needs_neither_the_folder_nor_the_tool(name, found):
    before, after = found[f"losses {name}"], found[f"reopened {name}"]
    assert after["weights"] == before["weights"] and not after["tool"]
    assert 10 < after["loss"] < before["losses"][-1]  # today's own loss would stop at 10


@pytest.mark.slow
@pytest.mark.parametrize("name", TARGETS)
def test_training_goes_on_where_it_stopped(name, found):
    first = found[f"progress {name}"]
    assert (first["steps"], first["iteration"]) == (5100, 8)
    # A learner reports it after halving it, as the policy has hardly moved.
    assert first["kl_coeff"] == pytest.approx(0.32 if name == "rlmodule" else 0.64)
    assert first["moves"] == pytest.approx([-9e-4, -9e-4], rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["torch", "rlmodule"])
def test_each_policy_keeps_its_own_settings(target, found):
    two = found[f"two {target}"]
    assert (two["trained"], two["lr"], two["acting"]) == (["right"], 0.125, [True, False])


@pytest.mark.slow
def test_a_folder_of_format_1_gets_the_old_loss_and_a_warning(found):
    assert (found["format 1"]["class"], found["format 1"]["moved"]) == ("ClassicPPO", True)
    assert "vf_clip_param" in found["format 1"]["warnings"][0]


@pytest.mark.slow
def test_an_rlmodule_trains_under_appo_which_is_told_what_it_loses(found):
    assert (found["appo"]["class"], found["appo"]["moved"]) == ("APPO", True)
    assert "only gamma" in found["appo"]["warnings"][0]


@pytest.mark.slow
def test_a_runner_gives_the_model_the_last_action_and_reward(tmp_path):
    jobs = {}
    with StockWorkers() as workers:
        for target, release in (("torch", "0.7.7"), ("tf", "1.13.0")):
            trial = unpack(f"{release}/tf-lstm", tmp_path)
            convert_stock(trial, target, workers)
            jobs[target] = "acting_error", trial / "out", target
    assert max(run_jobs(jobs, tmp_path, projects=()).values()) < 1e-5


def test_ray_2_9_takes_a_converted_folder(prover, tmp_path):
    python = legacy_python_for("any").parents[1] / "older-target/python"
    if not python.exists():
        pytest.skip("needs the older-target environment: run `make envs`")
    ppo = converted(prover, "0.7.7-salary", tmp_path / "ppo", "tf", SALARY)
    scheduled = converted(prover, "0.7.7-salary", tmp_path / "on", "tf", SALARY, SCHEDULED)
    with_progress(scheduled, dict(np.load(scheduled / "default_policy.npz")))
    jobs = {"losses": ("value_losses", ppo, "tf", 8), "on": ("first_iteration", scheduled, "tf2")}
    results = run_jobs(jobs, tmp_path, python)
    assert_falls_as_on_old_ray(results["losses"]["losses"])
    assert results["on"]["moves"] == pytest.approx([-9e-4, -9e-4], rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("older", [False, True])
def test_the_other_algorithms_train_on(older, prover, tmp_path):
    python = (
        legacy_python_for("any").parents[1] / "older-target/python" if older else sys.executable
    )
    jobs = {}
    for name, base in (("impala", "IMPALA"), ("a3c", "PPO"), ("pg", "PPO")):
        params = {"opt_type": "rmsprop"} if name == "impala" else {}
        for target in ("tf",) if older else ("tf", "rlmodule"):
            out = converted(prover, f"0.7.7-{name}", tmp_path / name / target, target, None, params)
            jobs[f"{name} {target}"] = "other_algorithm", out, base, target.replace("rlmodule", "")
    for job, result in run_jobs(jobs, tmp_path, python, ["lstm_prev_action"]).items():
        wanted = f"Classic{job.split()[0].upper()}"
        assert result == {"class": wanted, "moved": True, "warnings": []}


@pytest.mark.slow
def test_remote_runners_pool_their_filters(prover, tmp_path):
    jobs = {
        target: ("two_policies", two_policies(prover, tmp_path / target, target), 2)
        for target in ("torch", "rlmodule")
    }
    for result in run_jobs(jobs, tmp_path).values():
        before, after = result["filter_counts"]
        assert 200 <= after - before < 300  # the steps, and the first observation of each episode


@pytest.mark.slow
def test_episodes_end_at_the_horizon(prover, tmp_path):
    """Ray 0.7.7 left gym's own, shorter limit in force."""
    jobs, params = {}, {"horizon": 3, "num_sgd_iter": 1}
    for target in ("torch", "rlmodule"):
        out = converted(prover, "0.7.7-salary", tmp_path / target, target, SALARY, params)
        two = two_policies(prover, tmp_path / f"two-{target}", target, params)
        later = tmp_path / f"later-{target}"
        jobs[f"3 {target}"] = "episode_lengths", out, "SalaryEnv", later
        jobs[f"3 {target} reopened"] = "length_when_reopened", later
        jobs[f"3 {target} agents"] = "episode_lengths", two, "TwoAgents"
        jobs[f"2 {target} by id"] = "episode_lengths", out, "Salary-v0"
    assert run_jobs(jobs, tmp_path) == {job: int(job[0]) for job in jobs}
