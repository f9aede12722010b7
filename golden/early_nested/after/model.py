"""Early ModelV2 with two Keras models, a forward of its own and layer names in common."""
import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.utils import get_activation_fn
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.utils.annotations import override


class Outer(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.units = model_config["custom_model_config"]["units"]
        activation = get_activation_fn(model_config["fcnet_activation"])
        seen = tf.keras.layers.Input((5,))
        self.encoder = tf.keras.Model(seen, tf.keras.layers.Dense(6, activation, name="fc")(seen))

        steps, lengths = tf.keras.layers.Input((None, 6)), tf.keras.layers.Input((), dtype=tf.int32)
        h, c = tf.keras.layers.Input((self.units,)), tf.keras.layers.Input((self.units,))
        # TensorFlow 1 had another default for recurrent_activation.
        x, h_out, c_out = tf.keras.layers.LSTM(
            self.units, return_sequences=True, return_state=True,
            recurrent_activation="hard_sigmoid")(
                steps, mask=tf.sequence_mask(lengths, tf.shape(steps)[1]), initial_state=[h, c])
        heads = [tf.keras.layers.Dense(num_outputs, name="fc")(x), tf.keras.layers.Dense(1)(x)]
        self.core = tf.keras.Model([steps, lengths, h, c], heads + [h_out, c_out])

    @override(RecurrentNetwork)
    def forward(self, input_dict, state, seq_lens):
        steps = add_time_dimension(self.encoder(input_dict["obs"]["seen"]), seq_lens=seq_lens)
        logits, state = self.forward_rnn(steps, state, seq_lens)
        return tf.reshape(
            logits, [-1, self.num_outputs]) + tf.math.log(input_dict["obs"]["legal"]), state

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self.values, h, c = self.core([inputs, seq_lens] + state)
        return logits, [h, c]

    def get_initial_state(self):
        return [np.zeros(self.units, np.float32), np.zeros(self.units, np.float32)]

    def value_function(self):
        return tf.reshape(self.values, [-1])
