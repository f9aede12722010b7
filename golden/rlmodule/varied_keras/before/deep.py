"""Two LSTMs with layer norm between them."""
import numpy as np
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.utils.framework import try_import_tf

tf1, tf, tfv = try_import_tf()


class Deep(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, sizes=(8, 4)):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.sizes = sizes
        x = seen = tf.keras.Input((None, obs_space.shape[0]))
        lengths = tf.keras.Input((), dtype=tf.int32)
        before, after = [], []
        for size in sizes:
            state = [tf.keras.Input((size,)) for _ in "hc"]
            lstm = tf.keras.layers.LSTM(size, return_sequences=True, return_state=True)
            x, *new = lstm(x, mask=tf.sequence_mask(lengths), initial_state=state)
            x = tf.keras.layers.LayerNormalization()(x)
            before, after = before + state, after + new
        heads = [tf.keras.layers.Dense(size)(x) for size in (num_outputs, 1)]
        self.net = tf.keras.Model([seen, lengths, *before], heads + after)

    def get_initial_state(self):
        return [np.zeros(size, np.float32) for size in self.sizes for _ in "hc"]

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value, *state = self.net([inputs, seq_lens, *state])
        return logits, state

    def value_function(self):
        return tf.reshape(self._value, [-1])
