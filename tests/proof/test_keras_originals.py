"""A Keras ModelV2 of Ray 1.x or 2.x as the original."""

from dataclasses import replace

import pytest

from rnn_migrate.exporting import export_all
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.settings import Thoroughness
from tests.proof.models import PORT, SCENARIO, edited, subject_in

SHORT = Thoroughness(seeds=(0,), long=False)
OF_RAY_1 = edited(SCENARIO, ("0.7.7", "1.13.0"), ("state_shape = [6, 6], ", ""))
OLD_FORWARD = """
    def forward(self, input_dict, state, seq_lens):
        from ray.rllib.policy.rnn_sequencing import add_time_dimension
        from ray.rllib.utils.typing import TrainerConfigDict

        rows = input_dict["obs_flat"]
        steps = add_time_dimension(rows, max_seq_len=tf.shape(rows)[0] // tf.shape(seq_lens)[0])
        logits, state = self.forward_rnn(steps, state, seq_lens)
        return tf.reshape(logits, [-1, self.num_outputs]), state
"""
BY_HAND = """\
import torch
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import nn


class Agent(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.gate, self.signal = nn.Conv1d(5, 7, 1), nn.Linear(5, 7)
        self.core = nn.LSTM(7, 6, batch_first=True)
        self.actor, self.critic = nn.Linear(6, 3), nn.Linear(6, 1)

    def get_initial_state(self):
        return {"c": torch.zeros(6), "h": torch.zeros(6)}

    def _forward(self, batch, **kwargs):
        obs, state = batch["obs"], batch["state_in"]
        mixed = self.gate(obs.mT).mT.sigmoid() * self.signal(obs).tanh()
        features, (h, c) = self.core(mixed, (state["h"][None], state["c"][None]))
        state = {"c": c[0], "h": h[0]}
        return {"action_dist_inputs": self.actor(features), "state_out": state, "seen": features}

    def compute_values(self, batch, embeddings=None):
        return self.critic(self._forward(batch)["seen"]).squeeze(-1)
"""
AS_GRU = (
    [
        ("layers.LSTM(", "layers.GRU("),
        ("features, h, c =", "features, h ="),
        ("[h_in, c_in]", "h_in"),
        ("values, c, h]", "values, c_in * 2, h]"),
    ],
    [
        ("nn.LSTM", "nn.GRU"),
        ("features, (h, c) =", "features, h ="),
        ('(state["h"][None], state["c"][None])', 'state["h"][None]'),
        ("c[0]", 'state["c"] * 2'),
    ],
)


@pytest.mark.parametrize(
    "changes", [([], []), pytest.param(AS_GRU, marks=pytest.mark.slow)], ids=["LSTM", "GRU"]
)
def test_against_an_rlmodule_by_hand(prover, tmp_path, changes):
    original, port = edited(PORT, *changes[0]), edited(BY_HAND, *changes[1])
    proof = prover.prove(subject_in(tmp_path, original, port, OF_RAY_1), SHORT)
    # It is the same function with the same gradients, but PyTorch's initializers are not Keras's.
    checks = proof.runs[0].checks
    assert {c.trial for c in checks if c.status != "passed"} == {"fresh weights"}, proof.reason
    assert any("recurrent_kernel" in c.output for c in checks if c.case == "training")

    port = edited(port, (".tanh()", ".relu()"))
    proof = prover.prove(subject_in(tmp_path, original, port, OF_RAY_1), SHORT)
    assert (proof.verdict, proof.reason[:21]) == ("different", "logits under rlmodule")


@pytest.mark.parametrize(
    ("framework", "compared"),
    [("tf", {"tf", "tf2"}), pytest.param("tf2", {"tf2"}, marks=pytest.mark.slow)],
)
def test_one_with_old_imports_against_the_same_mended(prover, tmp_path, framework, compared):
    scenario = f'{OF_RAY_1}framework = "{framework}"\n'
    proof = prover.prove(subject_in(tmp_path, PORT + OLD_FORWARD, PORT, scenario), SHORT)
    assert (proof.verdict, proof.unrun_lines) == ("equivalent", []), proof.reason
    assert {check.framework for check in proof.runs[0].checks} == compared

    port = edited(PORT, ("gate * signal", "gate * tf.stop_gradient(signal)"))
    proof = prover.prove(subject_in(tmp_path, PORT + OLD_FORWARD, port, scenario), SHORT)
    assert (proof.verdict, "gradient" in proof.reason) == ("different", True)


def test_it_is_described_as_checkpoints_hold_it(prover, tmp_path):
    variables = prover.describe(subject_in(tmp_path, PORT, PORT, OF_RAY_1)).variables
    reach = {v.name.removeprefix("default_policy/"): v.reached_by for v in variables}
    assert reach["lstm/lstm_cell/kernel"] == ("logits", "values", "state")
    assert (reach["actor/bias"], reach["critic/bias"]) == (("logits",), ("values",))
    assert sorted(variable.position for variable in variables) == list(range(len(variables)))


@pytest.mark.slow
def test_it_exports(prover, tmp_path):
    (export,) = export_all(
        [subject_in(tmp_path, PORT, PORT, OF_RAY_1)], prover, "rlmodule", tmp_path / "out"
    )
    assert export.delivery.proof.verdict == "equivalent", export.delivery.proof.reason
    assert (tmp_path / "out/default_policy").is_dir()


@pytest.mark.slow
@pytest.mark.parametrize(("ray", "is_true"), [("1.2.0", True), ("1.13.0", False)])
def test_the_training_flag_reached_a_model_only_before_ray_1_9(prover, tmp_path, ray, is_true):
    scaled = edited(
        OLD_FORWARD, ('_flat"]', '_flat"] + tf.cast(input_dict["is_training"], "float32")')
    )
    subject = subject_in(tmp_path, PORT + scaled, PORT, edited(OF_RAY_1, ("1.13.0", ray)))
    subject = replace(subject, model=replace(subject.model, kind="keras_modelv2"))
    proof = prover.prove(subject, replace(SHORT, frameworks=("tf2",)))
    assert proof.verdict == ("different" if is_true else "equivalent"), proof.reason


@pytest.mark.slow
@pytest.mark.parametrize("framework", ["tf", "tf2"])
def test_it_runs_on_the_users_own_ray(prover, extra_python, tmp_path, framework):
    scenario = edited(OF_RAY_1, ("1.13.0", "2.9.3")) + f'framework = "{framework}"\n'
    with Prover(str(extra_python("older-target"))) as real:
        recording = real.record(subject := subject_in(tmp_path, PORT, PORT, scenario), SHORT)
        proof = prover.replay(recording, subject.new, SHORT)
    assert (recording.runtime[:12], proof.verdict) == ("real Ray 2.9", "equivalent"), proof.reason
