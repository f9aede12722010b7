"""An LSTM that runs time-major."""
import numpy as np
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.utils.framework import try_import_tf

tf1, tf, tfv = try_import_tf()


class Swapped(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.lstm = tf.keras.layers.LSTM(4, return_sequences=True, return_state=True, time_major=True)
        self.pi, self.vf = tf.keras.layers.Dense(num_outputs), tf.keras.layers.Dense(1)

    def get_initial_state(self):
        return [np.zeros(4, np.float32), np.zeros(4, np.float32)]

    def forward_rnn(self, inputs, state, seq_lens):
        steps, h, c = self.lstm(tf.transpose(inputs, [1, 0, 2]), initial_state=state)
        self.z = tf.transpose(steps, [1, 0, 2])
        return self.pi(self.z), [h, c]

    def value_function(self):
        return tf.reshape(self.vf(self.z), [-1])
