"""A subclassed Keras model, with one GRU for the actor and one for the critic."""
import numpy as np
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.utils.framework import try_import_tf

tf1, tf, tfv = try_import_tf()


class Tower(tf.keras.Model):
    def __init__(self, size):
        super().__init__()
        self.first = tf.keras.layers.Dense(6, tf.nn.gelu)
        self.gru = tf.keras.layers.GRU(4, return_sequences=True, return_state=True)
        self.last = tf.keras.layers.Dense(size, kernel_initializer=tf.keras.initializers.Orthogonal(0.1))

    def call(self, inputs, state, mask):
        x, h = self.gru(self.first(inputs), initial_state=state, mask=mask)
        return self.last(x), h


class Twin(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.actor, self.critic = Tower(num_outputs), Tower(1)

    def get_initial_state(self):
        return [tf.zeros(4), tf.zeros(4)]

    def forward_rnn(self, inputs, state, seq_lens):
        mask = tf.sequence_mask(seq_lens, tf.shape(inputs)[1])
        logits, a = self.actor(inputs, state[0], mask)
        self._value, v = self.critic(inputs, state[1], mask)
        return logits, [a, v]

    def value_function(self):
        return tf.reshape(self._value, [-1])
