"""Own constructors, a subclass, a factory, and names that clash with generated ones."""
import contextlib
import copy
import re

import numpy as np
import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.view_requirement import ViewRequirement


def AppendLogStd(x):
    return tf.clip_by_value(x, -2.0, 2.0)


class AppendLogStd_(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


class ScopeName(str):
    """A scope's full name, which `layer_scope` returns to instead of nesting."""


class Build:
    """The model under construction."""

    anchor = None
    scope = ScopeName("")
    opened = keys = weights = policy_weights = None


@contextlib.contextmanager
def new_model(anchor):
    """Starts afresh on layer names and shared weights. `anchor` is any input of the model."""
    Build.anchor, Build.opened, Build.keys, Build.weights = anchor, set(), {}, {}
    try:
        yield
    finally:
        Build.anchor = Build.opened = Build.keys = Build.weights = Build.policy_weights = None


def open_scope(name, default):
    """The full name for `name`, or else for the first free one of default, default_1, ..."""
    key, count = Build.scope + (name or default), 0
    while not name and key in Build.opened:
        count += 1
        key = f"{Build.scope}{default}_{count}"
    Build.opened.add(key)
    return key


@contextlib.contextmanager
def layer_scope(name, default=None):
    """Prefixes the names of the layers that are made inside."""
    outer, opened = Build.scope, set(Build.opened)
    if not isinstance(name, ScopeName):
        name = ScopeName(open_scope(name, default) + "/")
        opened.add(name[:-1])
    Build.scope = name
    try:
        yield name
    finally:
        # Unnamed layers are numbered from the start when a scope is entered again.
        Build.scope, Build.opened = outer, opened


def scoped(name=None, default=None):
    """A layer name in the current scope that no other layer of this model has."""
    key = open_scope(name, default)
    unique = re.sub(r"[^A-Za-z0-9_./-]", "_", key).lstrip("/_-")
    while unique in Build.keys:
        unique += "_"
    Build.keys[unique] = key
    return unique


class Sized(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, options, name, /, **kwargs):
        self.width = options["custom_model_config"]["width"]
        self.own_name = options["custom_model_config"]["name"]
        super().__init__(obs_space, action_space, num_outputs, options, name)
        self._connect_network()
        self.ready = True

    def _connect_network(self):
        obs_space, action_space = self.obs_space, self.action_space
        num_outputs, model_config = self.num_outputs, self.model_config
        obs = tf.keras.Input(obs_space.shape, name="obs_")
        input_dict = {"obs": obs}
        critic = copy.copy(self)  # The value network keeps its own attributes.

        with new_model(obs):
            if num_outputs is None:  # RLlib's use_lstm wrapper asks for the features.
                _, self.num_outputs = ModelCatalog.get_action_dist(action_space, model_config)
                _, features = self._build_network(input_dict, self.num_outputs, model_config)
                outputs, self.num_outputs = features, int(features.shape[-1])
            elif model_config["free_log_std"]:
                mean, features = self._build_network(input_dict, num_outputs // 2, model_config)
                outputs = AppendLogStd_(name="log_std")(mean)
            else:
                outputs, features = self._build_network(input_dict, num_outputs, model_config)

            if num_outputs is None:
                values = features  # Never read: the wrapper has a value head of its own.
            elif model_config["vf_share_layers"]:
                values = tf.keras.layers.Dense(
                    1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
            else:
                critic.num_outputs, critic.model_config = 1, model_config
                with layer_scope("value_function"):
                    values, _ = critic._build_network(input_dict, 1, model_config)
        self.base_model_ = tf.keras.Model(obs, [outputs, values])

    def own_forward(self, x):
        return tf.keras.layers.Dense(
            self.width, activation=tf.nn.tanh, name=scoped(self.own_name, default="dense"))(x)

    def _build_network(this, batch, count, settings):
        this.base_model = this.own_forward(batch["obs"])
        return AppendLogStd(tf.keras.layers.Dense(
            this.num_outputs, name=scoped("obs"))(this.base_model)), this.base_model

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
            x = tf.keras.layers.Dense(5, activation=tf.nn.elu, name=scoped(default="dense"))(x)
        return super().own_forward(x)


class DeeperLSTM(RecurrentNetwork, Deeper):
    """Deeper under the LSTM that old RLlib's `use_lstm` stacked on it."""

    def _connect_network(self):
        obs_space, action_space = self.obs_space, self.action_space
        num_outputs, model_config = self.num_outputs, self.model_config
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        prev_actions = tf.keras.Input(action_space.shape, dtype=tf.int64, name="prev_actions")
        prev_rewards = tf.keras.Input((), name="prev_rewards")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])
        input_dict = {"obs": obs, "prev_actions": prev_actions, "prev_rewards": prev_rewards}
        critic = copy.copy(self)  # The value network keeps its own attributes.

        with new_model(inputs):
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
                steps,
                mask=tf.sequence_mask(seq_lens, tf.shape(steps)[1]),
                initial_state=[h_in, c_in])
            memory = tf.reshape(outputs, [-1, units])
            logits = tf.keras.layers.Dense(
                num_outputs, kernel_initializer=normc_initializer(0.01), name="action")(memory)

            if model_config["vf_share_layers"]:
                values = tf.keras.layers.Dense(
                    1, kernel_initializer=normc_initializer(1.0), name="value_function")(memory)
            else:
                # Ray 0.7.3 and later gave this copy the first copy's features, not the observation.
                critic.num_outputs, critic.model_config = 1, model_config
                with layer_scope("value_function"):
                    values, _ = critic._build_network(
                        {**input_dict, "obs": features}, 1, model_config)

        self.base_model_ = tf.keras.Model(
            [inputs, prev_actions, prev_rewards, seq_lens, c_in, h_in], [logits, values, c, h])
        self.view_requirements["prev_actions"] = ViewRequirement("actions", action_space, shift=-1)
        self.view_requirements["prev_rewards"] = ViewRequirement("rewards", shift=-1)

    def forward(self, input_dict, state, seq_lens):
        self._extra_inputs = [input_dict["prev_actions"], input_dict["prev_rewards"]]
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.base_model_(
            [inputs, *self._extra_inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init


class Prepared(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, options, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, options, name)
        self._connect_network()

    def _prepare(self, obs_space, action_space, num_outputs, options):
        self.head = tf.keras.layers.Dense(num_outputs)

    def _connect_network(self):
        obs_space, action_space = self.obs_space, self.action_space
        num_outputs, model_config = self.num_outputs, self.model_config
        obs = tf.keras.Input(obs_space.shape, name="obs")
        input_dict = {"obs": obs}
        critic = copy.copy(self)  # The value network keeps its own attributes.

        self._prepare(obs_space, action_space, num_outputs, model_config)
        if num_outputs is None:  # RLlib's use_lstm wrapper asks for the features.
            _, self.num_outputs = ModelCatalog.get_action_dist(action_space, model_config)
            _, features = self._build_network(input_dict, self.num_outputs, model_config)
            outputs, self.num_outputs = features, int(features.shape[-1])
        elif model_config["free_log_std"]:
            mean, features = self._build_network(input_dict, num_outputs // 2, model_config)
            outputs = AppendLogStd_(name="log_std")(mean)
        else:
            outputs, features = self._build_network(input_dict, num_outputs, model_config)

        if num_outputs is None:
            values = features  # Never read: the wrapper has a value head of its own.
        elif model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            critic.num_outputs, critic.model_config = 1, model_config
            critic._prepare(obs_space, action_space, 1, model_config)
            values, _ = critic._build_network(input_dict, 1, model_config)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, input_dict, num_outputs, options):
        hidden = tf.keras.layers.Dense(4, activation=tf.nn.tanh)(input_dict["obs"])
        return self.head(hidden), hidden

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])

    def variables(self, as_dict=False):
        # RLlib's own search goes by name: it repeats a variable that two attributes hold,
        # and misses one whose name is used twice.
        found = {}
        for part in tf.nest.flatten(list(vars(self).values())):
            if isinstance(part, TFModelV2):
                found.update((v.ref(), v) for v in part.variables())
            elif isinstance(part, (tf.Module, tf.Variable)):
                found.update((v.ref(), v) for v in getattr(part, "variables", [part]))
        if as_dict:
            return {f"{index}.{v.name}": v for index, v in enumerate(found.values())}
        return list(found.values())


def make_model(width=4):
    class Made(TFModelV2):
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
                outputs = AppendLogStd_(name="log_std")(mean)
            else:
                outputs, features = self._build_network(input_dict, num_outputs, model_config)

            if num_outputs is None:
                values = features  # Never read: the wrapper has a value head of its own.
            elif model_config["vf_share_layers"]:
                values = tf.keras.layers.Dense(
                    1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
            else:
                values, _ = self._build_network(
                    input_dict, 1, model_config, scope="value_function/")
            self.base_model = tf.keras.Model(obs, [outputs, values])

        def _build_network(self, input_dict, num_outputs, options, scope=""):
            hidden = tf.keras.layers.Dense(
                width, activation=tf.nn.relu, name=scope + "hidden")(input_dict["obs"])
            return tf.keras.layers.Dense(num_outputs)(hidden), hidden

        def forward(self, input_dict, state, seq_lens):
            outputs, self._value_out = self.base_model(input_dict["obs"])
            return outputs, state

        def value_function(self):
            return tf.reshape(self._value_out, [-1])

    ModelCatalog.register_custom_model("made", Made)
    return Made
