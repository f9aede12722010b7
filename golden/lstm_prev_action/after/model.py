"""An LSTM over an encoded observation, the last action and the last reward."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.view_requirement import ViewRequirement


class MemoryPolicy(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        prev_actions = tf.keras.Input(action_space.shape, dtype=tf.int64, name="prev_actions")
        prev_rewards = tf.keras.Input((), name="prev_rewards")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        units = model_config["lstm_cell_size"]
        encoded = tf.keras.layers.Dense(10, activation=tf.nn.tanh, name="encoder")(obs)
        # The agent sees what it just did and what that earned.
        last_action = tf.one_hot(prev_actions, num_outputs)
        last_reward = tf.expand_dims(prev_rewards, 1)
        steps = add_time_dimension(
            tf.concat([encoded, last_action, last_reward], 1), seq_lens=seq_lens)

        cell = tf.keras.layers.LSTM(
            units, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
            zero_output_for_mask=True)
        self.state_init = [np.zeros(units, np.float32), np.zeros(units, np.float32)]
        state_in = [
            tf.keras.Input((units,), name="memory"),
            tf.keras.Input((units,), name="hidden"),
        ]
        outputs, h, c = cell(
            steps, mask=tf.sequence_mask(seq_lens, tf.shape(steps)[1]),
            initial_state=[*reversed(state_in)])
        state_out = [c, h]

        features = tf.reshape(outputs, [-1, units])
        logits = tf.keras.layers.Dense(
            num_outputs, kernel_initializer=normc_initializer(0.01), name="pi")(features)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, prev_actions, prev_rewards, seq_lens, *state_in], [logits, values, *state_out])
        self.view_requirements["prev_actions"] = ViewRequirement("actions", action_space, shift=-1)
        self.view_requirements["prev_rewards"] = ViewRequirement("rewards", shift=-1)

    def forward(self, input_dict, state, seq_lens):
        self._extra_inputs = [input_dict["prev_actions"], input_dict["prev_rewards"]]
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model(
            [inputs, *self._extra_inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


ModelCatalog.register_custom_model("memory", MemoryPolicy)
