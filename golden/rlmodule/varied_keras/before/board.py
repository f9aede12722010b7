"""Convolutions for each step, an LSTM and a mask."""
from ray.rllib.policy.rnn_sequencing import add_time_dimension
import numpy as np
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.utils.framework import try_import_tf

tf1, tf, tfv = try_import_tf()


class Board(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        layers = tf.keras.layers
        board = layers.Input((None, *obs_space.original_space["board"].shape))
        h, c, lengths = layers.Input((6,)), layers.Input((6,)), layers.Input((), dtype=tf.int32)
        x = layers.TimeDistributed(layers.Conv2D(3, 3, 2, "same", activation="relu"))(board / 255)
        x = layers.TimeDistributed(layers.MaxPool2D())(x)
        x = layers.TimeDistributed(layers.Flatten())(x)
        lstm = layers.LSTM(6, return_sequences=True, return_state=True)
        x, *after = lstm(x, mask=tf.sequence_mask(lengths), initial_state=[h, c])
        heads = [layers.Dense(num_outputs)(x), layers.Dense(1)(x)]
        self.net = tf.keras.Model([board, lengths, h, c], heads + after)

    def get_initial_state(self):
        return [np.zeros(6, np.float32)] * 2

    def forward(self, input_dict, state, seq_lens):
        board = add_time_dimension(input_dict["obs"]["board"], seq_lens=seq_lens, framework="tf")
        logits, self._value, h, c = self.net([board, seq_lens] + state)
        mask = tf.maximum(tf.math.log(input_dict["obs"]["legal"]), tf.float32.min)
        return tf.reshape(logits, [-1, self.num_outputs]) + mask, [h, c]

    def value_function(self):
        return tf.reshape(self._value, [-1])
