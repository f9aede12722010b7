"""Layers kept as attributes, with no Keras model around them."""
import numpy as np
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.utils.framework import try_import_tf

tf1, tf, tfv = try_import_tf()


class Loose(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.encode = tf.keras.Sequential([tf.keras.layers.Dense(7, "swish"), tf.keras.layers.Dense(5)])
        cell = tf.keras.layers.LSTMCell(4)
        self.rnn = tf.keras.layers.RNN(cell, return_sequences=True, return_state=True)
        self.mean, self.vf = tf.keras.layers.Dense(num_outputs // 2), tf.keras.layers.Dense(1)
        self.log_std = tf.Variable(np.full(num_outputs // 2, -0.5, np.float32), name="log_std")

    def get_initial_state(self):
        return [np.zeros(4, np.float32), np.ones(4, np.float32)]

    def forward_rnn(self, inputs, state, seq_lens):
        self.z, h, c = self.rnn(self.encode(inputs), initial_state=state)
        mean = self.mean(self.z)
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], -1), [h, c]

    def value_function(self):
        return tf.reshape(self.vf(self.z), [-1])
