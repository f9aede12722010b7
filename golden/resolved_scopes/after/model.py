"""Scopes and reuse that the source settles, so that nothing of them is left at run time."""
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


def reused(layers, layer):
    """The first layer that was made under this one's name."""
    return layers.setdefault(layer.name, layer)


class Weight(tf.keras.layers.Layer):
    """One variable, which Keras tracks once it is called on a tensor of the model."""

    def __init__(self, shape, initializer=None, regularizer=None, dtype="float32", **kwargs):
        super().__init__(dtype=dtype, **kwargs)
        self.arguments = tf.TensorShape(shape).as_list(), self.dtype, initializer, regularizer

    def build(self, _):
        self.value = self.add_weight("value", *self.arguments, trainable=self.trainable)

    def call(self, anchor):
        return tf.identity(self.value)


class FeedForwardModel(TFModelV2):
    """The inputs, heads and RLlib methods around a network without state."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, features = self._build_network(obs, num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(obs, 1, model_config, scope="value_function/")
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


def encode(x, reuse, layers, scope=""):
    with tf.name_scope("encoder"):
        x = reused(
            layers,
            tf.keras.layers.Dense(6, activation=tf.nn.relu, name=scope + "encoder/dense"))(x)
        x = tf.nn.tanh(reused(
            layers,
            tf.keras.layers.GroupNormalization(
                groups=1, epsilon=1e-12,
                name=scope + "encoder/mix/norm"))(reused(
                    layers,
                    tf.keras.layers.Dense(6, use_bias=False, name=scope + "encoder/mix"))(x)))
        return reused(layers, tf.keras.layers.Dense(4, name=scope + "encoder/dense_1"))(x)


class Twins(FeedForwardModel):
    def _build_network(self, obs, num_outputs, options, scope=""):
        layers = {}
        left, right = tf.split(obs, 2, axis=1)
        features = tf.concat(
            [
                encode(left, False, layers=layers, scope=scope),
                encode(right, True, layers=layers, scope=scope)],
            1)
        return tf.keras.layers.Dense(num_outputs, name=scope + "out")(features), features


class Rounds(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, features = self._build_network(obs, num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(obs, 1, model_config, prefix="value_function/")
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options, prefix=""):
        x = obs
        update = tf.keras.layers.Dense(6, activation=tf.nn.tanh, name=prefix + "round/update")
        for _ in range(3):
            with tf.name_scope("round"):
                x = x + update(x)
        with tf.name_scope("score"):
            pair = tf.keras.layers.Dense(2, name=prefix + "score/pair")
            first = pair(x[:, :3])
            second = pair(x[:, 3:])
        features = tf.concat([first, second], 1)
        return tf.keras.layers.Dense(num_outputs)(features), features

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


def gain(x, name, layers, scope=""):
    with tf.name_scope("gains"):
        return x * reused(
            layers,
            Weight([5], initializer=tf.ones_initializer(), name=scope + "gains/" + name))(x)


def block(x, name, scope=""):
    with tf.name_scope(name):
        return tf.keras.layers.Dense(5, activation=tf.nn.tanh, name=scope + name + "/fc")(x)


class Blocks(FeedForwardModel):
    def _build_network(self, obs, num_outputs, options, scope=""):
        layers = {}
        x = obs
        for depth in range(2):
            with tf.name_scope("stage%d" % depth):
                x = block(
                    block(x, "first", scope=scope + "stage%d" % depth + "/"), "second",
                    scope=scope + "stage%d" % depth + "/")
        x = gain(
            tf.tanh(gain(x, "both", layers=layers, scope=scope)), "both", layers=layers,
            scope=scope)
        return tf.keras.layers.Dense(num_outputs, name=scope + "out")(x), x
