"""A feed-forward model: RLlib adds the memory or the second network around it."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.models.utils import get_activation_fn
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.view_requirement import ViewRequirement


class AppendLogStd(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


class Trunk(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        obs = tf.keras.Input(obs_space.shape, name="obs")
        input_dict = {"obs": obs}

        if num_outputs is None:  # RLlib's use_lstm wrapper asks for the features.
            _, self.num_outputs = ModelCatalog.get_action_dist(action_space, model_config)
            _, features = self._build_network(input_dict, self.num_outputs, model_config)
            outputs, self.num_outputs = features, int(features.shape[-1])
        elif model_config["free_log_std"]:
            mean, features = self._build_network(input_dict, num_outputs // 2, model_config)
            outputs = AppendLogStd(name="log_std")(mean)
        else:
            outputs, features = self._build_network(input_dict, num_outputs, model_config)

        if num_outputs is None:
            values = features  # Never read: the wrapper has a value head of its own.
        elif model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(input_dict, 1, model_config, scope="value_function/")
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, input_dict, num_outputs, options, scope=""):
        hidden = input_dict["obs"]
        for index, size in enumerate(options["fcnet_hiddens"]):
            hidden = tf.keras.layers.Dense(
                size,
                activation=get_activation_fn(options["fcnet_activation"]),
                kernel_initializer=normc_initializer(1.0),
                name=scope + "fc{}".format(index))(hidden)
        return tf.keras.layers.Dense(num_outputs, name=scope + "out")(hidden), hidden

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class TrunkLSTM(RecurrentNetwork, Trunk):
    """Trunk under the LSTM that old RLlib's `use_lstm` stacked on it."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        # Not super(), which would wire another network.
        TFModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        prev_actions = tf.keras.Input(action_space.shape, dtype=tf.int64, name="prev_actions")
        prev_rewards = tf.keras.Input((), name="prev_rewards")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])
        input_dict = {"obs": obs, "prev_actions": prev_actions, "prev_rewards": prev_rewards}

        _, features = self._build_network(input_dict, num_outputs, model_config)
        joined = features
        if model_config["lstm_use_prev_action"]:
            # The action goes in as plain numbers; today's wrapper would one-hot it.
            action = tf.keras.layers.Flatten()(tf.cast(prev_actions, tf.float32))
            joined = tf.concat([features, action, tf.expand_dims(prev_rewards, 1)], 1)
        steps = add_time_dimension(joined, seq_lens=seq_lens)

        units = model_config["lstm_cell_size"]
        self.state_init = [np.zeros(units, np.float32) for _ in range(2)]
        c_in = tf.keras.Input((units,), name="c_in")
        h_in = tf.keras.Input((units,), name="h_in")
        lstm = tf.keras.layers.LSTM(
            units,
            recurrent_initializer="glorot_uniform",
            return_sequences=True,
            return_state=True,
            zero_output_for_mask=True,
            name="stacked_lstm")
        outputs, h, c = lstm(
            steps, mask=tf.sequence_mask(seq_lens, tf.shape(steps)[1]), initial_state=[h_in, c_in])
        memory = tf.reshape(outputs, [-1, units])
        logits = tf.keras.layers.Dense(
            num_outputs, kernel_initializer=normc_initializer(0.01), name="action")(memory)

        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(memory)
        else:
            # Ray 0.7.3 and later gave this copy the first copy's features, not the observation.
            values, _ = self._build_network(
                {**input_dict, "obs": features}, 1, model_config, scope="value_function/")

        self.base_model = tf.keras.Model(
            [inputs, prev_actions, prev_rewards, seq_lens, c_in, h_in], [logits, values, c, h])
        self.view_requirements["prev_actions"] = ViewRequirement("actions", action_space, shift=-1)
        self.view_requirements["prev_rewards"] = ViewRequirement("rewards", shift=-1)

    def forward(self, input_dict, state, seq_lens):
        self._extra_inputs = [input_dict["prev_actions"], input_dict["prev_rewards"]]
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.base_model(
            [inputs, *self._extra_inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init
