"""Converted classes against their originals, and converted projects on the real new stack."""

import json
import shutil
from pathlib import Path

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from tests.proof.cases import subjects_of
from tests.rewrite.helpers import write_files
from tests.rlmodule.helpers import CASES, HERE, ON_CLUSTER, converted, model_source, python, scores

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


COUNTED_LOSS = "def custom_loss(self, losses, inputs):\n    return [losses[0] + 1e6]"
LOSSES = """\
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner

from model import Net

config = PPOConfig().environment("CartPole-v1").rollouts(num_rollout_workers=0)
config.training(model={"custom_model": Net}, train_batch_size=128, lr_schedule=[[50, 1e-4]])
for _ in range(2):
    print("score", config.build().train()["learners"]["default_policy"]["total_loss"])
    config.learners(learner_class=PPOTorchLearner)
"""
WATCHER = model_source(
    imports="from ray.rllib.policy.view_requirement import ViewRequirement",
    init="""
        self.view_requirements["a"] = ViewRequirement("obs", obs_space, shift="-3:0")
        self.view_requirements["b"] = ViewRequirement("obs", obs_space, shift=-2)
        self.view_requirements["c"] = ViewRequirement("actions", action_space, shift="-2:-1")
        self.view_requirements["d"] = ViewRequirement("rewards", shift=[-4, -1])
        self.heads.bias.data[3] = 50  # It always takes the last action.
    """,
    forward="""
        parts = [input_dict["obs_flat"], input_dict["a"], input_dict["b"], input_dict["c"]]
        parts += [input_dict["d"], input_dict["prev_actions"], input_dict["prev_rewards"]]
        rows = torch.cat([part.reshape(len(part), -1).float() for part in parts], 1)
        SEEN.append((self.training, rows.tolist()))
    """,
)


def test_each_golden_class_is_proven(prover):
    subjects = subjects_of("rlmodule/torch_models")
    proofs = [prover.prove(subject, Thoroughness(seeds=(0,), long=False)) for subject in subjects]
    assert [(proof.verdict, proof.reason) for proof in proofs] == [("equivalent", "")] * 7


def test_varied_classes_are_proven(prover, tmp_path):
    subjects = subjects_of("rlmodule/varied_torch", converted("varied_torch", tmp_path))
    quick = Thoroughness(seeds=(0,), long=False)
    proofs = {subject.model.name: prover.prove(subject, quick) for subject in subjects}
    assert [(proof.verdict, proof.reason) for proof in proofs.values()] == [("equivalent", "")] * 22
    assert "custom_loss" in {check.output for check in proofs["Dreamer"].runs[0].checks}


@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [("dreamer.py", "0.5 * error", "0.4 * error"), ("frames.py", "-{frames}:-1", "-4:-2")],
)
def test_a_fault_in_a_loss_or_a_view_is_found(prover, tmp_path, file, right, wrong):
    path = converted("varied_torch", tmp_path) / file
    path.write_text(path.read_text().replace(right, wrong, 1))
    (subject,) = (s for s in subjects_of("rlmodule/varied_torch", tmp_path) if s.new.path == path)
    assert prover.prove(subject, Thoroughness(seeds=(0,), long=False)).verdict == "different"


def test_a_wrong_default_is_found_where_the_scenario_leaves_the_key_out(prover, tmp_path):
    path = converted("varied_torch", tmp_path) / "rlmodule_networks.py"
    path.write_text(path.read_text().replace('layers": False', 'layers": True'))
    subjects = subjects_of("rlmodule/varied_torch", tmp_path)
    (subject,) = (each for each in subjects if each.model.name == "Forwarded")
    assert prover.prove(subject, Thoroughness(seeds=(0,), long=False)).verdict != "equivalent"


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
@pytest.mark.parametrize("case", ["yaml_task", "team_task"])
def test_configs_that_move_as_they_are_used_learn_their_tasks(tmp_path, case, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # where Tune keeps its results
    assert scores(converted(case, tmp_path))[0] > 0.85


@pytest.mark.slow
def test_every_learner_takes_lazy_layers_and_adds_the_custom_loss_once(tmp_path):
    lazy = {"init": "self.late = nn.LazyLinear(1)", "forward": 'self.late(input_dict["obs"])'}
    model = model_source(extra=COUNTED_LOSS, **lazy)
    write_files(tmp_path, {"model.py": model, "train.py": LOSSES})
    python("-m", "rnn_migrate", tmp_path, "--to", "rlmodule")
    assert scores(tmp_path) == pytest.approx([1e6, 1e6], rel=1e-3)


@pytest.mark.slow
def test_views_hold_the_same_steps_on_both_stacks(tmp_path):
    write_files(tmp_path / "old", {"model.py": WATCHER})
    python("-m", "rnn_migrate", tmp_path / "old", "--to", "rlmodule", "--out", tmp_path / "new")
    python(ON_CLUSTER, HERE / "views_on_both_stacks.py", tmp_path / "old", tmp_path / "new")


@pytest.mark.slow
def test_varied_keras_models_are_exported(tmp_path):
    case = CASES / "varied_keras"
    options = ["--scenario", case / "scenario.toml", "--out", tmp_path / "out", "--format", "json"]
    found = json.loads(python("-m", "rnn_migrate", case / "before", "--to", "rlmodule", *options))
    assert [model["status"] for model in found["models"]] == ["migrated"] * 11
