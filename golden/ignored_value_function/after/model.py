"""Ray 0.7.7 never calls this value_function: the trained critic is RLlib's own head."""
import numpy as np
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.utils import try_import_tf

tf1, tf, tfv = try_import_tf()


class HopefulCritic(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        self.state_init = [np.zeros(6, np.float32)]
        state_in = [tf.keras.Input((6,))]
        gru = tf.keras.layers.GRU(
            6, recurrent_initializer="glorot_uniform",
            bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 6)), reset_after=False,
            return_sequences=True, return_state=True, zero_output_for_mask=True)
        steps = add_time_dimension(obs, seq_lens=seq_lens)
        outputs, final = gru(
            steps, mask=tf.sequence_mask(seq_lens, tf.shape(steps)[1]), initial_state=state_in[0])
        state_out = [final]
        features = tf.reshape(outputs, [-1, 6])
        logits = tf.keras.layers.Dense(num_outputs, name="pi")(features)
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
