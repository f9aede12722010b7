"""A small legacy model and a port of it by hand, as text that tests can vary."""

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.scenario.load import load_scenarios

QUICK = Thoroughness(seeds=(0,), frameworks=("tf2",), variations=False)

SCENARIO = """\
[[scenario]]
model = "Agent"
ray = "0.7.7"
observation = "Box(-1, 1, (5,))"
action = "Discrete(3)"
config = { state_shape = [6, 6], vf_share_layers = true }
"""

ORIGINAL = """\
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension

UNITS = 6


class Agent(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        obs = input_dict["obs"]
        gate = tf.layers.dense(obs, 7, tf.sigmoid, name="gate")
        signal = tf.layers.dense(obs, 7, tf.tanh, name="signal")
        self.state_init = [np.zeros(UNITS, np.float32)] * 2
        self.state_in = self.state_in or [tf.placeholder(tf.float32, [None, UNITS]) for _ in "ch"]
        outputs, final = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.LSTMCell(UNITS),
            add_time_dimension(gate * signal, self.seq_lens),
            self.seq_lens,
            tf.nn.rnn_cell.LSTMStateTuple(*self.state_in),
        )
        self.state_out = list(final)
        features = tf.reshape(outputs, [-1, UNITS])
        return tf.layers.dense(features, num_outputs, name="pi"), features
"""

PORT = """\
import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork

layers = tf.keras.layers


class Agent(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        obs = layers.Input((None, obs_space.shape[0]))
        lengths = layers.Input((), dtype=tf.int32)
        c_in, h_in = layers.Input((6,)), layers.Input((6,))
        gate = layers.Dense(7, "sigmoid", name="first")(obs)
        signal = layers.Dense(7, "tanh", name="second")(obs)
        lstm = layers.LSTM(6, return_sequences=True, return_state=True, zero_output_for_mask=True)
        mask = tf.sequence_mask(lengths, tf.shape(obs)[1])
        features, h, c = lstm(gate * signal, mask=mask, initial_state=[h_in, c_in])
        logits = layers.Dense(num_outputs, name="actor")(features)
        values = layers.Dense(1, kernel_initializer=normc_initializer(1.0), name="critic")(features)
        self.network = tf.keras.Model([obs, lengths, c_in, h_in], [logits, values, c, h])

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self.values, *state = self.network([inputs, seq_lens, *state])
        return logits, state

    def get_initial_state(self):
        return [np.zeros(6, np.float32)] * 2

    def value_function(self):
        return tf.reshape(self.values, [-1])
"""


def edited(text, *changes):
    """Apply (old, new) pairs, each of which must match."""
    for old, new in changes:
        assert old in text, old
        text = text.replace(old, new)
    return text


def line_of(text, fragment):
    return next(n for n, line in enumerate(text.splitlines(), 1) if fragment in line)


def write_project(folder, original=ORIGINAL, port=PORT, scenario=SCENARIO):
    for name, text in {
        "old/model.py": original,
        "new/model.py": port,
        "scenario.toml": scenario,
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text or "")


def subject_in(folder, original=ORIGINAL, port=PORT, scenario=SCENARIO):
    write_project(folder, original, port, scenario)
    scenarios = load_scenarios(folder / "scenario.toml") if scenario else ()
    (subject,) = find_subjects(folder / "old", folder / "new", scenarios)
    return subject
