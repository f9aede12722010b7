"""Convolutions in a loop, a dict observation and an action mask around an LSTM."""
import numpy as np
import tensorflow as tf
from ray.rllib.models.modelv2 import restore_original_dimensions
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class BoardPolicy(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")

        obs = restore_original_dimensions(tf.reshape(inputs, [-1, *obs_space.shape]), obs_space)
        with tf.name_scope("vision"):
            board = obs["board"]
            for depth, channels in enumerate(model_config["custom_model_config"]["channels"]):
                board = tf.keras.layers.Conv2D(
                    channels, [3, 3], strides=2, padding="same", activation=tf.nn.relu,
                    name="conv%d" % depth)(board)
        joined = tf.concat([tf.keras.layers.Flatten()(board), obs["stats"]], axis=1)
        joined = tf.keras.layers.Dense(
            9, kernel_initializer="glorot_uniform", activation=tf.nn.relu)(joined)

        with tf.name_scope("core"):
            cell = tf.keras.layers.LSTM(
                8, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
                zero_output_for_mask=True)
            self.state_init = [np.zeros(8, np.float32)] * 2
            state_in = [tf.keras.Input((8,)) for _ in range(2)]
            steps = add_time_dimension(joined, seq_lens=seq_lens)
            outputs, h, c = cell(
                steps, mask=tf.sequence_mask(seq_lens, tf.shape(steps)[1]),
                initial_state=[*reversed(state_in)])
            state_out = [c, h]

        features = tf.reshape(outputs, [-1, 8])
        logits = tf.keras.layers.Dense(num_outputs)(features)
        action_logits = logits + tf.maximum(tf.math.log(obs["legal"]), -30.0)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, seq_lens, *state_in], [action_logits, values, *state_out])

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])
