"""Own constructors, a subclass, a factory, and names that clash with generated ones."""
import copy

import numpy as np
import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.policy.rnn_sequencing import add_time_dimension


def AppendLogStd(x):
    return tf.clip_by_value(x, -2.0, 2.0)


def numbered(name):
    """Keras needs each layer's name to be unique, where TensorFlow 1 had scopes."""
    return name and name + "__" + str(tf.keras.backend.get_uid(name))


class FeedForwardModel(TFModelV2):
    """The inputs, heads and RLlib methods around a network without state."""

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Sized(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, options, name, /, **kwargs):
        self.width = options["custom_model_config"]["width"]
        self.own_name = options["custom_model_config"]["name"]
        super().__init__(obs_space, action_space, num_outputs, options, name)
        self._connect_network()
        self.ready = True

    def _connect_network(self):
        obs_space, num_outputs = self.obs_space, self.num_outputs
        model_config = self.model_config
        if model_config["use_lstm"]:
            raise ValueError("In place of use_lstm, make DeeperLSTM the custom_model.")
        if model_config["free_log_std"]:
            raise ValueError("This model needs free_log_std=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs_")
        critic = copy.copy(self)  # The value network keeps its own attributes.

        outputs, features = self._build_network({"obs": obs}, num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            critic.num_outputs = 1
            values, _ = critic._build_network(
                {"obs": obs}, 1, model_config, scope="value_function/")
        self.base_model_ = tf.keras.Model(obs, [outputs, values])

    def own_forward(self, x):
        return tf.keras.layers.Dense(
            self.width, activation=tf.nn.tanh, name=numbered(self.own_name))(x)

    def _build_network(this, batch, count, settings, scope=""):
        this.base_model = this.own_forward(batch["obs"])
        return AppendLogStd(tf.keras.layers.Dense(
            this.num_outputs, name=scope + "obs")(this.base_model)), this.base_model

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model_(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Deeper(Sized):
    def __init__(self, obs_space, action_space, num_outputs, options, name, /, **kwargs):
        self.depth = 2
        super().__init__(obs_space, action_space, num_outputs, options, name)

    def own_forward(self, x):
        for _ in range(self.depth):
            x = tf.keras.layers.Dense(5, activation=tf.nn.elu)(x)
        return super().own_forward(x)


class DeeperLSTM(RecurrentNetwork, Deeper):
    """Deeper under the LSTM that old RLlib's `use_lstm` stacked on it."""

    def _connect_network(self):
        obs_space, num_outputs = self.obs_space, self.num_outputs
        model_config = self.model_config
        needed = {"use_lstm": False, "lstm_use_prev_action": False}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model has its own LSTM, and needs {needed}.")
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])
        critic = copy.copy(self)  # The value network keeps its own attributes.

        _, features = self._build_network({"obs": obs}, num_outputs, model_config)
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
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(memory)
        else:
            # Since Ray 0.7.3, this network is given the policy's features.
            critic.num_outputs = 1
            values, _ = critic._build_network(
                {"obs": features}, 1, model_config, scope="value_function/")

        self.rnn_model = tf.keras.Model([inputs, seq_lens, c_in, h_in], [logits, values, c, h])

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init


class Prepared(FeedForwardModel):
    def __init__(self, obs_space, action_space, num_outputs, options, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, options, name)
        self._connect_network()

    def _prepare(self, obs_space, action_space, num_outputs, options):
        self.head = tf.keras.layers.Dense(num_outputs)

    def _connect_network(self):
        obs_space, action_space = self.obs_space, self.action_space
        num_outputs, model_config = self.num_outputs, self.model_config
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        critic = copy.copy(self)  # The value network keeps its own attributes.

        self._prepare(obs_space, action_space, num_outputs, model_config)
        outputs, features = self._build_network({"obs": obs}, num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            critic._prepare(obs_space, action_space, 1, model_config)
            values, _ = critic._build_network({"obs": obs}, 1, model_config)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, input_dict, num_outputs, options):
        hidden = tf.keras.layers.Dense(4, activation=tf.nn.tanh)(input_dict["obs"])
        return self.head(hidden), hidden

    def variables(self, as_dict=False):
        # RLlib's own search goes by name, and so can repeat or miss a variable.
        found = self.base_model.variables
        return {f"{i}.{v.name}": v for i, v in enumerate(found)} if as_dict else found


def make_model(width=4):
    class Made(FeedForwardModel):
        def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
            super().__init__(obs_space, action_space, num_outputs, model_config, name)
            if model_config["free_log_std"] or model_config["use_lstm"]:
                raise ValueError("This model needs free_log_std=False and use_lstm=False.")
            obs = tf.keras.Input(obs_space.shape, name="obs")

            outputs, features = self._build_network({"obs": obs}, num_outputs, model_config)
            if model_config["vf_share_layers"]:
                values = tf.keras.layers.Dense(
                    1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
            else:
                values, _ = self._build_network(
                    {"obs": obs}, 1, model_config, scope="value_function/")
            self.base_model = tf.keras.Model(obs, [outputs, values])

        def _build_network(self, input_dict, num_outputs, options, scope=""):
            hidden = tf.keras.layers.Dense(
                width, activation=tf.nn.relu, name=scope + "hidden")(input_dict["obs"])
            return tf.keras.layers.Dense(num_outputs)(hidden), hidden

    ModelCatalog.register_custom_model("made", Made)
    return Made
