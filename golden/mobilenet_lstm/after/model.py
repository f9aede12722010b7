"""A MobileNetV2 in front of an LSTM."""
import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class SeeAndRemember(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        eyes = tf.keras.applications.MobileNetV2(
            input_shape=(32, 32, 3), alpha=0.35, include_top=False, weights=None, pooling="avg")
        steps = add_time_dimension(eyes(obs), seq_lens=seq_lens)
        self.state_init = [np.zeros(4, np.float32) for _ in range(2)]
        state_in = [tf.keras.Input((4,)) for _ in range(2)]
        lstm = tf.keras.layers.LSTM(
            4, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
            zero_output_for_mask=True)
        outputs, h, c = lstm(
            steps, mask=tf.sequence_mask(seq_lens, tf.shape(steps)[1]),
            initial_state=[*reversed(state_in)])
        state_out = [c, h]
        features = tf.reshape(outputs, [-1, 4])
        logits = tf.keras.layers.Dense(num_outputs)(features)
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

    def variables(self, as_dict=False):
        # RLlib's own search goes by name, and so can repeat or miss a variable.
        found = self.rnn_model.variables
        return {f"{i}.{v.name}": v for i, v in enumerate(found)} if as_dict else found
