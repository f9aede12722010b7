"""A sentence is embedded and attended to, and a simple RNN remembers."""
from ray.rllib.models.modelv2 import restore_original_dimensions
import numpy as np
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.utils.framework import try_import_tf

tf1, tf, tfv = try_import_tf()


class Reader(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        layers = tf.keras.layers
        self.words = layers.Embedding(10, 4)
        self.read = layers.Bidirectional(layers.GRU(3, return_sequences=True))
        self.attend = layers.MultiHeadAttention(2, 3)
        self.rnn = layers.SimpleRNN(5, return_sequences=True, return_state=True)
        self.heads = layers.Dense(num_outputs + 1)

    def get_initial_state(self):
        return [np.zeros(5, np.float32)]

    def forward_rnn(self, inputs, state, seq_lens):
        obs = restore_original_dimensions(inputs, self.obs_space, "tf")
        text = self.read(self.words(tf.cast(tf.reshape(obs["text"], [-1, 4]), tf.int32)))
        gist = tf.reduce_mean(self.attend(text, text), 1)
        gist = tf.reshape(gist, [tf.shape(inputs)[0], -1, 6])
        x = tf.concat([gist, obs["room"]], -1)
        x, h = self.rnn(x, mask=tf.sequence_mask(seq_lens, tf.shape(x)[1]), initial_state=state)
        self.out = self.heads(x)
        return self.out[..., 1:], [h]

    def value_function(self):
        return tf.reshape(self.out[..., 0], [-1])
