"""Several RNNs in one model, and the less usual ways to come by state."""
import collections

import numpy as np
import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.view_requirement import ViewRequirement


def in_sequences(rows, lengths):
    steps = tf.shape(rows)[0] // tf.shape(lengths)[0]
    return tf.reshape(rows, [-1, steps] + rows.get_shape().as_list()[1:])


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

    def get_initial_state(self, inputs=None, batch_size=None, dtype=tf.float32):
        return self.zero_state(tf.shape(inputs)[0] if batch_size is None else batch_size, dtype)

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


class TwoMemories(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        action_dtype, action_shape = ModelCatalog.get_action_shape(action_space)
        prev_actions = tf.keras.Input(action_shape[1:], dtype=action_dtype, name="prev_actions")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])
        if model_config["free_log_std"]:
            num_outputs //= 2

        self.state_init = [np.zeros(size, np.float32) for size in (4, 4, 3)]
        c = tf.keras.Input((4,))
        h = tf.keras.Input((4,))
        slow = tf.keras.Input((3,))
        state_in = [c, h, slow]
        # RLlib hands the state in as (h, c), whatever the branch below says.
        h, c, slow = state_in
        seen = tf.concat([obs, prev_actions], 1)
        fast, (c, h) = run_rnn(
            LSTMRecurrence(tf.keras.layers.LSTM(
                4,
                recurrent_initializer="glorot_uniform",
                return_sequences=True,
                return_state=True,
                zero_output_for_mask=True)),
            in_sequences(seen, seq_lens),
            sequence_length=seq_lens,
            initial_state=LSTMStateTuple(c, h))
        # No lengths here, so this one runs on through the padding.
        outputs, slow = run_rnn(
            Recurrence(tf.keras.layers.GRU(
                3,
                recurrent_initializer="glorot_uniform",
                bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 3)),
                reset_after=False,
                return_sequences=True,
                return_state=True,
                zero_output_for_mask=True)),
            tf.keras.layers.Dense(4)(fast),
            initial_state=slow)
        state_out = [h, c, slow]
        features = tf.reshape(outputs, [-1, 3])
        logits = tf.keras.layers.Dense(num_outputs)(features)
        if model_config["free_log_std"]:
            logits = AppendLogStd(name="log_std")(logits)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, prev_actions, seq_lens, *state_in], [logits, values, *state_out])
        self.view_requirements["prev_actions"] = ViewRequirement("actions", action_space, shift=-1)

    def forward(self, input_dict, state, seq_lens):
        self._extra_inputs = [input_dict["prev_actions"]]
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model(
            [inputs, *self._extra_inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class GivenState(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        self.state_init = [np.zeros(4, np.float32), np.zeros(4, np.float32)]
        state_in = [tf.keras.Input(part.shape) for part in self.state_init]
        c, h = state_in
        outputs, final = run_rnn(
            LSTMRecurrence(tf.keras.layers.LSTM(
                4,
                recurrent_initializer="glorot_uniform",
                return_sequences=True,
                return_state=True,
                zero_output_for_mask=True)),
            in_sequences(obs, seq_lens),
            sequence_length=seq_lens,
            initial_state=LSTMStateTuple(0.5 * c, h))
        state_out = final
        features = tf.reshape(outputs, [-1, 4])
        logits = tf.keras.layers.Dense(num_outputs)(features)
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


class AlwaysCreates(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])
        state_in = []
        self.state_init = []
        state_out = []

        x = in_sequences(obs, seq_lens)
        for depth in range(2):
            state = tf.keras.Input((3,))
            state_in.append(state)
            self.state_init.append(np.full(3, 0.5))
            x, final = run_rnn(
                Recurrence(tf.keras.layers.GRU(
                    3,
                    recurrent_initializer="glorot_uniform",
                    bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 3)),
                    reset_after=False,
                    return_sequences=True,
                    return_state=True,
                    zero_output_for_mask=True,
                    name="gru%d" % depth)),
                x,
                sequence_length=seq_lens,
                initial_state=state)
            state_out.append(final)
        features = tf.reshape(x, [-1, 3])
        logits = tf.keras.layers.Dense(num_outputs)(features)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model([inputs, seq_lens, *state_in], [logits, values, *state_out])
        self.state_init = [
            np.asarray(value, part.dtype.as_numpy_dtype)
            for value, part in zip(self.state_init, state_in)]

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])
