"""Already ModelV2, but on names that are gone and on Keras defaults that changed."""
import numpy as np
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.utils import try_import_tf

tf1, tf, tfv = try_import_tf()


class EarlyKeras(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super(EarlyKeras, self).__init__(obs_space, action_space, num_outputs, model_config, name)
        self.units = model_config["custom_model_config"]["units"]
        layers = tf.keras.layers
        steps = layers.Input((None, obs_space.shape[0]))
        lengths = layers.Input((), dtype=tf.int32)
        state = [layers.Input((self.units,)) for _ in range(3)]
        mask = tf.sequence_mask(lengths, tf.shape(steps)[1])
        # TensorFlow 1 had another default for recurrent_activation and reset_after.
        x, g = layers.GRU(
            self.units, return_sequences=True, return_state=True,
            recurrent_activation="hard_sigmoid",
            reset_after=False)(steps, mask=mask, initial_state=state[0])
        # TensorFlow 1 had another default for recurrent_activation.
        x, h, c = layers.LSTM(
            self.units, return_sequences=True, return_state=True,
            recurrent_activation="hard_sigmoid")(x, mask=mask, initial_state=state[1:])
        self.net = tf.keras.Model(
            [steps, lengths] + state, [layers.Dense(num_outputs)(x), layers.Dense(1)(x), g, h, c])

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self.values, g, h, c = self.net([inputs, seq_lens] + state)
        return logits, [g, h, c]

    def get_initial_state(self):
        return [np.zeros(self.units, np.float32) for _ in range(3)]

    def value_function(self):
        return tf.reshape(self.values, [-1])
