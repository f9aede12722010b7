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


def run_lstm_stack(layers, steps, lengths, states):
    """Runs LSTM layers in turn. Each state is (c, h), where Keras has [h, c]."""
    final = []
    for layer, (c, h) in zip(layers, states, strict=True):
        mask = tf.sequence_mask(lengths, tf.shape(steps)[1])
        steps, h, c = layer(steps, mask=mask, initial_state=[h, c])
        final.append(LSTMStateTuple(c, h))
    return tf.identity(steps), tuple(final)  # The identity drops Keras's mask.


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
            tf.keras.layers.LSTM(
                size, recurrent_initializer="glorot_uniform", return_sequences=True,
                return_state=True, zero_output_for_mask=True)
            for size in sizes]
        widths = [size for size in sizes for _ in "ch"]
        self.state_init = [np.zeros(width, np.float32) for width in widths]
        state_in = [tf.keras.Input((w,)) for w in widths]
        start = tuple(
            LSTMStateTuple(c, h)
            for c, h in zip(state_in[::2], state_in[1::2]))

        outputs, final = run_lstm_stack(
            cells, add_time_dimension(obs, seq_lens=seq_lens), seq_lens, start)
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
