"""RNNs that do not use RLlib's state: over a sentence, and along the batch axis."""
import collections

import numpy as np
import tensorflow as tf
from ray.rllib.models.modelv2 import restore_original_dimensions
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


LSTMStateTuple = collections.namedtuple("LSTMStateTuple", ["c", "h"])


class Recurrence:
    """A Keras RNN layer that runs over sequences or, when called, takes one step."""

    def __init__(self, layer):
        self.layer = layer
        self.output_size = layer.cell.output_size
        self.state_size = self.pack(tf.nest.flatten(layer.cell.state_size))

    def pack(self, states):
        return states[0]

    def unpack(self, state):
        return [state]

    def zero_state(self, batch_size, dtype=tf.float32):
        return tf.nest.map_structure(
            lambda size: tf.zeros([batch_size, *tf.TensorShape(size).as_list()], dtype),
            self.state_size,
        )

    def run(self, inputs, mask, state):
        start = [tf.identity(part) for part in self.unpack(state)]
        # In graph mode, Keras loses track of a tensor once it has been a mask.
        mask = None if mask is None else tf.identity(mask)
        outputs, *final = self.layer(inputs, mask=mask, initial_state=start)
        # The identity drops the mask, which Keras would hand on to later layers.
        return tf.identity(outputs), self.pack(final)

    def __call__(self, inputs, state, scope=None):
        outputs, state = self.run(inputs[:, None], None, state)
        return outputs[:, 0], state


class LSTMRecurrence(Recurrence):
    """An LSTM whose state is (c, h), where Keras has [h, c]."""

    def pack(self, states):
        return LSTMStateTuple(*states[::-1])

    def unpack(self, state):
        return list(state)[::-1]


def run_rnn(cell, inputs, sequence_length=None, initial_state=None, time_major=False):
    """Returns the outputs, zero past each sequence's end, and the state at that end."""
    if time_major:
        inputs = tf.transpose(inputs, [1, 0, 2])
    mask = None
    if sequence_length is not None:
        mask = tf.sequence_mask(tf.cast(sequence_length, tf.int32), tf.shape(inputs)[1])
    if initial_state is None:
        initial_state = cell.zero_state(tf.shape(inputs)[0])
    outputs, final = cell.run(inputs, mask, initial_state)
    return tf.transpose(outputs, [1, 0, 2]) if time_major else outputs, final


def run_rnn_steps(cell, inputs, sequence_length=None, initial_state=None):
    """`run_rnn` for a list with one tensor per step."""
    outputs, final = run_rnn(cell, tf.stack(inputs, 1), sequence_length, initial_state)
    return tf.unstack(outputs, len(inputs), axis=1), final


def run_bidirectional_rnn(
    cell_fw,
    cell_bw,
    inputs,
    sequence_length=None,
    initial_state_fw=None,
    initial_state_bw=None,
    time_major=False,
):
    """Returns the (forward, backward) outputs and the (forward, backward) final states."""

    def reverse(steps):
        time, batch = (0, 1) if time_major else (1, 0)
        if sequence_length is None:
            return tf.reverse(steps, [time])
        return tf.reverse_sequence(steps, tf.cast(sequence_length, tf.int32), time, batch)

    forward, final_fw = run_rnn(cell_fw, inputs, sequence_length, initial_state_fw, time_major)
    backward, final_bw = run_rnn(
        cell_bw, reverse(inputs), sequence_length, initial_state_bw, time_major
    )
    return (forward, reverse(backward)), (final_fw, final_bw)


def run_bidirectional_stack(cells_fw, cells_bw, inputs, **kwargs):
    """Each pair of cells reads the joined outputs of the pair before it."""
    finals = []
    for index, cell_fw in enumerate(cells_fw):
        kwargs["initial_state_fw"] = None
        kwargs["initial_state_bw"] = None
        outputs, final = run_bidirectional_rnn(cell_fw, cells_bw[index], inputs, **kwargs)
        inputs = tf.concat(outputs, 2)
        finals.append(final)
    return inputs, tuple(fw for fw, _ in finals), tuple(bw for _, bw in finals)


class Reader(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        unpacked_obs = restore_original_dimensions(obs, obs_space)

        outputs, features = self._build_network(unpacked_obs, num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(unpacked_obs, 1, model_config, scope="value_function/")
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options, scope=""):
        words = obs["words"]
        length = tf.cast(obs["length"][:, 0], tf.int32)
        both, (forward, backward) = run_bidirectional_rnn(
            LSTMRecurrence(tf.keras.layers.LSTM(
                3, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
                zero_output_for_mask=True)),
            Recurrence(tf.keras.layers.GRU(
                2, recurrent_initializer="glorot_uniform",
                bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 2)),
                reset_after=False, return_sequences=True, return_state=True,
                zero_output_for_mask=True)),
            words,
            sequence_length=length)
        steps = tf.unstack(tf.concat(both, 2), axis=1)
        outputs, _ = run_rnn_steps(
            Recurrence(tf.keras.layers.SimpleRNN(
                3, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
                zero_output_for_mask=True)),
            steps)

        cell = LSTMRecurrence(tf.keras.layers.LSTM(
            2, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
            zero_output_for_mask=True, name=scope + "stepped"))
        state = cell.zero_state(tf.shape(words)[0], tf.float32)
        for step in outputs:
            last, state = cell(step, state)
        features = tf.concat([forward.h, backward, last], 1)
        return tf.keras.layers.Dense(num_outputs)(features), features

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs_flat"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class AlongTheBatch(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"free_log_std": False, "use_lstm": False, "vf_share_layers": True}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model needs {needed}.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, features = self._build_network(obs, num_outputs, model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options):
        cell = tf.keras.layers.LSTM(
            4, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
            zero_output_for_mask=True)
        start = [tf.zeros([1, 4]), tf.zeros([1, 4])]
        outputs, _, _ = cell(obs[None], initial_state=start)
        outputs, _, _ = run_bidirectional_stack(
            [Recurrence(tf.keras.layers.SimpleRNN(
                2, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
                zero_output_for_mask=True))],
            [Recurrence(tf.keras.layers.SimpleRNN(
                2, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
                zero_output_for_mask=True))],
            outputs)
        features = tf.reshape(outputs, [-1, 4])
        return tf.keras.layers.Dense(num_outputs)(features), features

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])
