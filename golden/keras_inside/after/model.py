"""Keras layers inside the hook: stock ones, one of the user's, and a Sequential on a tensor."""
import copy

import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from tensorflow.keras import layers


class AppendLogStd(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


class LayerChain:
    """A `Sequential` that starts from a tensor and applies each layer as it is added."""

    def __init__(self, layers=()):
        self.output, self.layers = None, []
        for layer in layers:
            self.add(layer)

    def add(self, layer):
        if self.output is None:
            self.output = layer
        else:
            self.output = layer(self.output)
            self.layers.append(layer)

    def get_layer(self, name):
        return next(layer for layer in self.layers if layer.name.split("/")[-1] == name)

    def summary(self):
        for layer in self.layers:
            print(layer.name, layer.output.shape, layer.count_params())


class Gain(layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight("gain", [int(shape[-1])], initializer="ones")

    def call(self, x):
        return tf.math.log(1 + tf.exp(x * self.gain))


class KerasParts(TFModelV2):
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
        x = layers.TimeDistributed(layers.Dense(4, activation="relu"))(input_dict["obs"])
        x = layers.LSTM(3, return_sequences=True, recurrent_activation="hard_sigmoid")(x)
        x = Gain()(layers.GRU(
            3, name=scope + "summary", recurrent_activation="hard_sigmoid", reset_after=False)(x))
        return layers.Dense(num_outputs, name=scope + "out")(x), x

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Chained(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        obs = tf.keras.Input(obs_space.shape, name="obs")
        input_dict = {"obs": obs}
        critic = copy.copy(self)  # The value network keeps its own attributes.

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
            critic.num_outputs, critic.model_config = 1, model_config
            values, _ = critic._build_network(input_dict, 1, model_config, scope="value_function/")
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, input_dict, num_outputs, options, scope=""):
        self.net = LayerChain()
        self.net.add(input_dict["obs"])
        self.net.add(layers.Dense(6, activation="tanh", name=scope + "hidden"))
        self.net.add(layers.Dense(num_outputs, name=scope + "out"))
        return self.net.output, self.net.get_layer("hidden").output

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
