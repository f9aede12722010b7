"""Ray 0.6 calls this value_function, so its two layers are the trained critic."""
import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension

UNITS = 7


class CriticLSTM(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        cell = tf.keras.layers.LSTM(
            UNITS, recurrent_initializer="glorot_uniform", unit_forget_bias=False,
            bias_initializer=tf.constant_initializer(np.repeat([0, 0.5, 0, 0], UNITS)),
            return_sequences=True, return_state=True, zero_output_for_mask=True)
        self.state_init = [np.zeros(size, np.float32) for size in (UNITS, UNITS)]
        c = tf.keras.Input((UNITS,))
        h = tf.keras.Input((UNITS,))
        state_in = [c, h]
        steps = add_time_dimension(obs, seq_lens=seq_lens)
        outputs, h_out, c_out = cell(
            steps, mask=tf.sequence_mask(seq_lens, tf.shape(steps)[1]), initial_state=[h, c])
        state_out = [c_out, h_out]
        features = tf.reshape(outputs, [-1, UNITS])
        logits = tf.keras.layers.Dense(num_outputs)(features)
        self.last_layer = features
        values = self._build_value_branch()

        self.rnn_model = tf.keras.Model([inputs, seq_lens, *state_in], [logits, values, *state_out])

    def _build_value_branch(self):
        hidden = tf.keras.layers.Dense(6, activation=tf.nn.relu, name="critic")(self.last_layer)
        return tf.squeeze(tf.keras.layers.Dense(1, name="critic_out")(hidden), axis=1)

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])
