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


def run_rnn(cell, inputs, sequence_length=None, initial_state=None):
    """Returns the outputs, zero past each sequence's end, and the state at that end."""
    mask = None
    if sequence_length is not None:
        mask = tf.sequence_mask(tf.cast(sequence_length, tf.int32), tf.shape(inputs)[1])
    if initial_state is None:
        initial_state = cell.zero_state(tf.shape(inputs)[0])
    outputs, final = cell.run(inputs, mask, initial_state)
    return outputs, final


class RecurrentModel(RecurrentNetwork):
    """The inputs, heads and RLlib methods around a network with its own state."""

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class TwoMemories(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"]:
            raise ValueError("This model needs free_log_std=False.")
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        action_dtype, action_shape = ModelCatalog.get_action_shape(action_space)
        prev_actions = tf.keras.Input(action_shape[1:], dtype=action_dtype, name="prev_actions")
        self.seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        logits, features = self._build_network(
            {"obs": obs, "prev_actions": prev_actions}, num_outputs, model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, prev_actions, self.seq_lens, *self.state_in],
            [logits, values, *self.state_out])
        self.view_requirements["prev_actions"] = ViewRequirement("actions", action_space, shift=-1)

    def _build_network(self, input_dict, num_outputs, options):
        self.state_init = [np.zeros(size, np.float32) for size in (4, 4, 3)]
        c = tf.keras.Input((4,))
        h = tf.keras.Input((4,))
        slow = tf.keras.Input((3,))
        self.state_in = [c, h, slow]
        # RLlib hands the state in as (h, c), whatever the branch below says.
        h, c, slow = self.state_in
        seen = tf.concat([input_dict["obs"], input_dict["prev_actions"]], 1)
        fast, (c, h) = run_rnn(
            LSTMRecurrence(tf.keras.layers.LSTM(
                4, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
                zero_output_for_mask=True)),
            in_sequences(seen, self.seq_lens),
            sequence_length=self.seq_lens,
            initial_state=LSTMStateTuple(c, h))
        # No lengths here, so this one runs on through the padding.
        outputs, slow = run_rnn(
            Recurrence(tf.keras.layers.GRU(
                3, recurrent_initializer="glorot_uniform",
                bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 3)),
                reset_after=False, return_sequences=True, return_state=True,
                zero_output_for_mask=True)),
            tf.keras.layers.Dense(4)(fast), initial_state=slow)
        self.state_out = [h, c, slow]
        features = tf.reshape(outputs, [-1, 3])
        return tf.keras.layers.Dense(num_outputs)(features), features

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


class GivenState(RecurrentModel):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        self.seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        logits, features = self._build_network(obs, num_outputs, model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, self.seq_lens, *self.state_in], [logits, values, *self.state_out])

    def _build_network(self, obs, num_outputs, options):
        self.state_init = [np.zeros(4, np.float32), np.zeros(4, np.float32)]
        self.state_in = [tf.keras.Input(part.shape) for part in self.state_init]
        c, h = self.state_in
        outputs, final = run_rnn(
            LSTMRecurrence(tf.keras.layers.LSTM(
                4, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
                zero_output_for_mask=True)),
            in_sequences(obs, self.seq_lens),
            sequence_length=self.seq_lens,
            initial_state=LSTMStateTuple(0.5 * c, h))
        self.state_out = final
        features = tf.reshape(outputs, [-1, 4])
        return tf.keras.layers.Dense(num_outputs)(features), features


class AlwaysCreates(RecurrentModel):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        self.seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        self.state_in = []
        self.state_init = []
        self.state_out = []
        logits, features = self._build_network(obs, num_outputs, model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, self.seq_lens, *self.state_in], [logits, values, *self.state_out])
        self.state_init = [
            np.asarray(value, part.dtype.as_numpy_dtype)
            for value, part in zip(self.state_init, self.state_in)]

    def _build_network(self, obs, num_outputs, options):
        x = in_sequences(obs, self.seq_lens)
        for depth in range(2):
            state = tf.keras.Input((3,))
            self.state_in.append(state)
            self.state_init.append(np.full(3, 0.5))
            x, final = run_rnn(
                Recurrence(tf.keras.layers.GRU(
                    3, recurrent_initializer="glorot_uniform",
                    bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 3)),
                    reset_after=False, return_sequences=True, return_state=True,
                    zero_output_for_mask=True, name="gru%d" % depth)),
                x, sequence_length=self.seq_lens, initial_state=state)
            self.state_out.append(final)
        features = tf.reshape(x, [-1, 3])
        return tf.keras.layers.Dense(num_outputs)(features), features
