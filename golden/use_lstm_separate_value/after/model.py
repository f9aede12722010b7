"""A feed-forward model: RLlib adds the memory or the second network around it."""
import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.utils import get_activation_fn
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class Trunk(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"use_lstm": False, "vf_share_layers": False, "lstm_use_prev_action": False}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model has its own LSTM, and needs {needed}.")
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        _, features = self._build_network(obs, num_outputs, model_config)
        steps = add_time_dimension(features, seq_lens=seq_lens)

        units = model_config["lstm_cell_size"]
        self.state_init = [np.zeros(units, np.float32) for _ in range(2)]
        c_in, h_in = tf.keras.Input((units,)), tf.keras.Input((units,))
        lstm = tf.keras.layers.LSTM(
            units, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
            zero_output_for_mask=True, name="stacked_lstm")
        mask = tf.sequence_mask(seq_lens, tf.shape(steps)[1])
        outputs, h, c = lstm(steps, mask=mask, initial_state=[h_in, c_in])
        memory = tf.reshape(outputs, [-1, units])
        logits = tf.keras.layers.Dense(
            num_outputs, kernel_initializer=normc_initializer(0.01), name="action")(memory)
        # Since Ray 0.7.3, this network is given the policy's features.
        values, _ = self._build_network(features, 1, model_config, scope="value_function/")

        self.rnn_model = tf.keras.Model([inputs, seq_lens, c_in, h_in], [logits, values, c, h])

    def _build_network(self, obs, num_outputs, options, scope=""):
        hidden = obs
        for index, size in enumerate(options["fcnet_hiddens"]):
            hidden = tf.keras.layers.Dense(
                size,
                activation=get_activation_fn(options["fcnet_activation"]),
                kernel_initializer=normc_initializer(1.0),
                name=scope + "fc{}".format(index))(hidden)
        return tf.keras.layers.Dense(num_outputs, name=scope + "out")(hidden), hidden

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


TrunkLSTM = Trunk
