"""`obs - 128` wraps around in uint8, which is how today's RLlib hands over an image."""

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.report.verdicts import format_verdicts
from rnn_migrate.scenario.load import load_scenarios
from tests.rewrite.helpers import migrate_files, write_files

SOURCE = """\
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.models.tf.recurrent_tf_modelv2 import RecurrentTFModelV2
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from tensorflow.keras.layers import GRU, Dense, Input


class Loss(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tf.layers.dense((input_dict["obs"] - 128) / 128, 4, tf.tanh)
        return tf.layers.dense(x, num_outputs), x

    def custom_loss(self, policy_loss, loss_inputs):
        centred = (loss_inputs["obs"] - 128) / 128
        first = (loss_inputs["obs"][0] - 128) / 128
        return policy_loss + tf.reduce_mean(centred + first) * tf.reduce_mean(self.outputs)


class Forward(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        obs = Input(obs_space.shape)
        self.net = tf.keras.Model(obs, [Dense(num_outputs)(obs), Dense(1)(obs)])
        self.register_variables(self.net.variables)

    def forward(self, input_dict, state, seq_lens):
        obs = input_dict["obs"]
        logits, self.values = self.net((obs - 128) / 128)
        return logits, state

    def value_function(self):
        return tf.reshape(self.values, [-1])


class Recurrent(RecurrentTFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        steps, h = Input((None, *obs_space.shape)), Input((3,))
        x, new_h = GRU(3, return_sequences=True, return_state=True)(steps, initial_state=h)
        self.net = tf.keras.Model([steps, h], [Dense(num_outputs)(x), Dense(1)(x), new_h])
        self.register_variables(self.net.variables)

    def forward_rnn(self, inputs, state, seq_lens):
        inputs = (inputs - 128) / 128
        logits, self.values, h = self.net([inputs] + state)
        return logits, [h]

    def get_initial_state(self):
        return [np.zeros(3, np.float32)]

    def value_function(self):
        return tf.reshape(self.values, [-1])
"""
NAMES = ("Loss", "Forward", "Recurrent")
SCENARIO = """
[[scenario]]
model = "{}"
ray = "0.7.7"
observation = "Box(0, 255, (5,), dtype={})"
action = "Discrete(3)"
"""


def scenarios_with(dtype, folder):
    write_files(folder, {"s.toml": "".join(SCENARIO.format(name, dtype) for name in NAMES)})
    return load_scenarios(folder / "s.toml")


def test_models_migrated_with_no_scenario_are_right_on_bytes(tmp_path, prover):
    result = migrate_files(tmp_path / "old", {"net.py": SOURCE})
    assert result.statuses == dict.fromkeys(NAMES, "migrated"), result.report
    write_files(tmp_path / "new", result.files)
    subjects = find_subjects(tmp_path / "old", tmp_path / "new", scenarios_with("uint8", tmp_path))
    report = verify_subjects(
        prover, subjects, Thoroughness(seeds=[0], variations=False, long=False)
    )
    assert report.equivalent and len(report.proofs) == 3, format_verdicts(report)


def test_a_float_space_needs_no_cast(tmp_path):
    scenarios = scenarios_with("float32", tmp_path)
    result = migrate_files(tmp_path / "old", {"net.py": SOURCE}, scenarios=scenarios)
    assert result.statuses == dict.fromkeys(NAMES, "migrated"), result.report
    assert "tf.float32" not in result.files["net.py"]
