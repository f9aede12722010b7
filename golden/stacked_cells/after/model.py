"""A stack whose depth comes from the options, with a learned log-std."""
import collections

import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class AppendLogStd(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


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
        # In graph mode, Keras no longer follows ops on a tensor once it has been a mask.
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


class StackedRecurrence(Recurrence):
    """Feeds each recurrence with the outputs of the one before."""

    def __init__(self, cells):
        self.cells = list(cells)
        self.output_size = self.cells[-1].output_size
        self.state_size = tuple(cell.state_size for cell in self.cells)

    def run(self, inputs, mask, state):
        final = []
        for index, cell in enumerate(self.cells):
            inputs, part = cell.run(inputs, mask, state[index])
            final.append(part)
        return inputs, tuple(final)


def run_rnn(cell, inputs, sequence_length=None, initial_state=None, time_major=False):
    """Returns the outputs, zero past each sequence's length, and the state at that length."""
    if time_major:
        inputs = tf.transpose(inputs, [1, 0, 2])
    mask = None
    if sequence_length is not None:
        mask = tf.sequence_mask(tf.cast(sequence_length, tf.int32), tf.shape(inputs)[1])
    if initial_state is None:
        initial_state = cell.zero_state(tf.shape(inputs)[0])
    outputs, final = cell.run(inputs, mask, initial_state)
    return tf.transpose(outputs, [1, 0, 2]) if time_major else outputs, final


class DeepMemory(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if not model_config["free_log_std"]:
            raise ValueError("This model needs free_log_std=True.")
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])
        num_outputs //= 2

        sizes = model_config["custom_model_config"]["sizes"]
        cells = [
            LSTMRecurrence(tf.keras.layers.LSTM(
                size, recurrent_initializer="glorot_uniform", return_sequences=True,
                return_state=True, zero_output_for_mask=True))
            for size in sizes]
        widths = [size for size in sizes for _ in "ch"]
        self.state_init = [np.zeros(width, np.float32) for width in widths]
        state_in = [tf.keras.Input((w,)) for w in widths]
        start = tuple(
            LSTMStateTuple(c, h)
            for c, h in zip(state_in[::2], state_in[1::2]))

        outputs, final = run_rnn(
            StackedRecurrence(cells), add_time_dimension(obs, seq_lens=seq_lens),
            sequence_length=seq_lens, initial_state=start)
        state_out = [part for layer in final for part in layer]
        features = tf.reshape(outputs, [-1, sizes[-1]])
        logits = tf.keras.layers.Dense(num_outputs, name="mean")(features)
        logits = AppendLogStd(name="log_std")(logits)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model([inputs, seq_lens, *state_in], [logits, values, *state_out])

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])
