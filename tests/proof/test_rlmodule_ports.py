"""A PyTorch ModelV2 against an RLModule written by hand, and the faults that such ports have."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from tests.proof import models
from tests.proof.models import edited, line_of
from tests.proof.modelv2 import ORIGINAL, PORT, SCENARIO

SHORT = Thoroughness(seeds=(0,), long=False)
EXPLORING = """
    def _forward_exploration(self, batch, **kwargs):
        found = self._forward(batch)
        return {**found, "action_dist_inputs": found["action_dist_inputs"] / 2}
"""
TRAINING = """
    def _forward_train(self, batch, **kwargs):
        forgotten = {key: 0 * part for key, part in batch["state_in"].items()}
        return self._forward({**batch, "state_in": forgotten})
"""
BY_LENGTH = "features = features * (batch['seq_lens'] > 0)[:, None, None]\n        allowed"
# The change to the port, and what the reason or the likely cause must say.
FAULTS = {
    "state returned swapped": ('"h": h[0], "c": c[0]', '"h": c[0], "c": h[0]', "another order"),
    "wrong initial state": ("torch.zeros(", "torch.ones(", "state_init"),
    "wrong activation": ('"tanh"', '"relu"', "input already differs"),
    "mask dropped": (" + allowed", "", "Every layer"),
    "previous reward dropped": ('batch["prev_rewards"]', '0 * batch["prev_rewards"]', "logits"),
    "another dropout rate": ("Dropout(0.25)", "Dropout(0.5)", "logits"),
    "batch norm's momentum": ("Norm1d(7)", "Norm1d(7, momentum=0.01)", "The momentum of norm"),
    "critic cut off": ("self.vf(features)", "self.vf(features.detach())", "gradient"),
    "weight frozen": ("(units, 1)", "(units, 1).requires_grad_(False)", "not trainable"),
    "another initializer": ("(units, 1)", "(units, 1); nn.init.ones_(self.vf.weight)", "initial"),
    "bias left out": ("(units, 1)", "(units, 1, bias=False)", "no partner"),
    "values keep an axis": (".squeeze(-1)", "", "its shape"),
    "values without embeddings": ("_remember(batch)[0]", "_remember(batch)[0] * 2", "values"),
    "exploration differs": ("\n    def compute", EXPLORING + "\n    def compute", "step by step"),
    "learner loses the state": ("\n    def compute", TRAINING + "\n    def compute", "ragged"),
}


def prove(prover, folder, original=ORIGINAL, port=PORT, scenario=SCENARIO, settings=SHORT):
    return prover.prove(models.subject_in(folder, original, port, scenario), settings)


def test_a_faithful_port(prover, tmp_path):
    proof = prove(prover, tmp_path, settings=Thoroughness())
    assert (proof.verdict, proof.warnings, proof.unrun_lines) == ("equivalent", [], []), (
        proof.reason
    )
    (run,) = proof.runs
    assert {check.framework for check in run.checks} == {"rlmodule"}
    assert {"step by step", "over-padded", "long", "training"} < set(run.batches)
    passed = {check.output for check in run.evidence}
    assert {
        "values",
        "state_out_1",
        "gradient: core.weight_hh_l0",
        "updated: norm.running_var",
    } < passed
    assert [text[:14] for text in proof.not_checked] == ["The connectors"]


@pytest.mark.parametrize("name", FAULTS)
def test_fault(prover, tmp_path, name):
    before, after, clue = FAULTS[name]
    proof = prove(prover, tmp_path, port=edited(PORT, (before, after)))
    assert proof.verdict == "different", proof.reason
    assert clue in f"{proof.reason} {proof.runs[0].divergence.cause}"


def test_the_layer_and_both_lines_are_named(prover, tmp_path):
    port = edited(PORT, ("Norm1d(7)", "Norm1d(7, eps=0.1)"))
    found = prove(prover, tmp_path, port=port).runs[0].divergence
    assert (found.layer, found.cause) == ("norm", "The eps of norm is 0.1, and was 1e-05.")
    assert found.old_line.line == line_of(ORIGINAL, "BatchNorm1d")
    assert found.new_line.line == line_of(port, "BatchNorm1d")


def test_an_env_runner_gives_no_sequence_lengths(prover, tmp_path):
    proof = prove(prover, tmp_path, port=edited(PORT, ("allowed =", BY_LENGTH + " =")))
    assert (proof.verdict, "KeyError: 'seq_lens'" in proof.reason) == ("unproven", True)


def test_what_comes_of_padding_is_the_ports_own_business(prover, tmp_path):
    zeroed = (
        'logits = logits * batch.get("loss_mask", torch.ones(1))[..., None]\n        return {"a'
    )
    proof = prove(prover, tmp_path, port=edited(PORT, ('return {"a', zeroed)))
    assert proof.verdict == "equivalent", proof.reason


def test_a_port_that_takes_flat_observations(prover, tmp_path):
    port = edited(
        PORT,
        ('nn.functional.one_hot(obs["turn"], 2)', "obs[..., 8:]"),
        ('obs["seen"]', "obs[..., 3:8]"),
        ('["obs"]["legal"]', '["obs"][..., :3]'),
    )
    proof = prove(prover, tmp_path, port=port)
    assert proof.verdict == "equivalent", proof.reason
    assert "FlattenObservations" in proof.warnings[0]


def test_what_todays_old_stack_computes_otherwise_needs_the_real_one(prover, tmp_path):
    scenario = edited(
        SCENARIO, ("1.13.0", "1.0.1"), ("turn=Discrete(2)", "turn=MultiDiscrete([2])")
    )
    proof = prove(prover, tmp_path, scenario=scenario)
    assert (proof.verdict, "--legacy-python" in proof.reason) == ("unproven", True)


def test_with_no_scenario_the_spaces_are_guessed(prover, tmp_path):
    inputs = 'torch.cat([obs["seen"], obs["turn"], input_dict["prev_rewards"][:, None]], 1)'
    original = edited(ORIGINAL, (inputs, 'obs["seen"]'), ("units=4", "units"))
    port = edited(
        PORT,
        ('        turn = nn.functional.one_hot(obs["turn"], 2)\n', ""),
        ('torch.cat([obs["seen"], turn, batch["prev_rewards"][..., None]], -1)', 'obs["seen"]'),
    )
    proof = prove(prover, tmp_path, original, port, None, replace(SHORT, training=False))
    assert proof.verdict == "equivalent", proof.reason
    assert "seen=Box(-1, 1, (8,))" in proof.assumed[0]


def test_the_command_needs_no_tensorflow(tmp_path):
    models.write_project(tmp_path, ORIGINAL, PORT, SCENARIO)
    hidden = "import sys\nsys.modules.update(tensorflow=None, tf_keras=None, tf_slim=None)\n"
    (tmp_path / "sitecustomize.py").write_text(hidden)
    arguments = ["verify", "old", "new", "--scenario", "scenario.toml", "--report", "report"]
    done = subprocess.run(
        [sys.executable, "-m", "rnn_migrate", *arguments, "--seeds", "1"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "KERAS" not in done.stdout + (tmp_path / "report/report.html").read_text()
