"""Moved operations, renamed keywords, row-wise tf.where, gym's spaces and MultiDiscrete inputs."""
import gymnasium as gym
import numpy as np
import tensorflow as tf
from ray.rllib.models.modelv2 import restore_original_dimensions
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class AppendLogStd(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


def unpack_observation(flat, obs_space):
    """Restores Dict and Tuple observations, and one-hot MultiDiscrete ones."""

    def decode(obs, space):
        if isinstance(space, gym.spaces.Dict):
            return {key: decode(obs[key], part) for key, part in space.spaces.items()}
        if isinstance(space, gym.spaces.Tuple):
            return [decode(obs[index], part) for index, part in enumerate(space.spaces)]
        if isinstance(space, gym.spaces.MultiDiscrete):
            sizes = space.nvec.ravel()
            numbers = np.concatenate([np.arange(size) for size in sizes])
            decoder = np.repeat(np.eye(len(sizes)), sizes, axis=0) * numbers[:, None]
            return tf.reshape(tf.matmul(obs, decoder.astype(np.float32)), [-1, *space.shape])
        return obs

    original = getattr(obs_space, "original_space", None)
    return decode(restore_original_dimensions(flat, obs_space), original)


def flat_observation(flat, obs_space):
    """The flat observation with its MultiDiscrete parts as numbers, not one-hot."""

    def join(obs):
        if tf.is_tensor(obs):
            return obs
        parts = obs.values() if isinstance(obs, dict) else obs
        return tf.concat([tf.keras.layers.Flatten()(join(part)) for part in parts], 1)

    return join(unpack_observation(flat, obs_space))


class Weight(tf.keras.layers.Layer):
    """One variable, which Keras tracks once it is called on a tensor of the model."""

    def __init__(self, shape, initializer=None, regularizer=None, dtype="float32", **kwargs):
        super().__init__(dtype=dtype, **kwargs)
        self.arguments = tf.TensorShape(shape).as_list(), self.dtype, initializer, regularizer

    def build(self, _):
        self.value = self.add_weight("value", *self.arguments, trainable=self.trainable)

    def call(self, anchor):
        return tf.identity(self.value)


def where_rows(condition, x, y):
    """`tf.where`, except that a vector of conditions picks whole rows."""
    if len(condition.shape) == 1:
        condition = tf.reshape(condition, [-1] + [1] * (len(x.shape) - 1))
    return tf.where(condition, x, y)


class FeedForwardModel(TFModelV2):
    """The inputs, heads and RLlib methods around a network without state."""

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs_flat"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Spellings(FeedForwardModel):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if not model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=True and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        unpacked_obs = unpack_observation(obs, obs_space)

        outputs, features = self._build_network(unpacked_obs, num_outputs // 2, model_config)
        outputs = AppendLogStd(name="log_std")(outputs)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(unpacked_obs, 1, model_config, scope="value_function/")
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options, scope=""):
        assert isinstance(self.action_space, gym.spaces.Box)
        _, rows, columns = obs["grid"].get_shape()
        grid = tf.reshape(
            tf.math.log(obs["grid"]),
            [-1, tf.compat.dimension_value(rows) * tf.compat.dimension_value(columns)])
        spread = tf.reduce_max(grid, axis=1, keepdims=True)
        best = tf.cast(tf.expand_dims(tf.argmax(grid, axis=1), axis=1), tf.float32)
        kinds = where_rows(obs["slots"][:, 0] > 0, obs["kind"], tf.ones_like(obs["kind"]))
        x = tf.concat([tf.compat.v1.div(grid, 3.0), spread, best / 9, kinds, obs["slots"]], axis=1)
        x = tf.nn.dropout(tf.nn.softmax(x, axis=-1), rate=0.0) * tf.math.rsqrt(1 + spread**2)
        weights = Weight([x.shape.as_list()[1], 4], name=scope + "weights")(obs)
        features = tf.nn.leaky_relu(tf.matmul(x, weights))
        return tf.keras.layers.Dense(num_outputs)(features), features


class Flat(FeedForwardModel):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        unpacked_obs = flat_observation(obs, obs_space)

        outputs, features = self._build_network(unpacked_obs, num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(unpacked_obs, 1, model_config)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, inputs, num_outputs, options):
        if num_outputs == 1:
            return tf.keras.layers.Dense(1)(inputs), inputs
        hidden = tf.keras.layers.Dense(
            4, activation=getattr(tf.nn, options["fcnet_activation"]))(inputs)
        return tf.keras.layers.Dense(num_outputs)(hidden), hidden
