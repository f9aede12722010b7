"""Outputs that are drawn from a distribution inside the model."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class AppendLogStd(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


class Normal:
    """Independent normal distributions, to sample from."""

    def __init__(self, loc, scale):
        self.loc, self.scale = (tf.stack(x) if isinstance(x, list) else x for x in (loc, scale))

    def sample(self, sample_shape=(), seed=None):
        counts = list(np.atleast_1d(sample_shape).astype(np.int32))
        shape = tf.shape(self.loc + self.scale)
        shape = tf.concat([tf.constant(counts, tf.int32), shape], 0)
        return self.loc + self.scale * self.noise(shape, seed)

    def noise(self, shape, seed):
        return tf.random.normal(shape, seed=seed)


class MultivariateNormalDiag(Normal):
    """The same distributions, with all the noise drawn in one row."""

    def noise(self, shape, seed):
        return tf.reshape(tf.random.normal([tf.reduce_prod(shape)], seed=seed), shape)


class Noisy(TFModelV2):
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
            values, _ = self._build_network(input_dict, 1, model_config)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, input_dict, num_outputs, options):
        hidden = tf.keras.layers.Dense(4, activation=tf.nn.tanh)(input_dict["obs"])
        mean = tf.keras.layers.Dense(num_outputs)(hidden)
        spread = tf.keras.layers.Dense(num_outputs, activation=tf.nn.softplus)(hidden)
        drawn = tf.squeeze(Normal(mean, spread).sample(1), axis=0)
        return MultivariateNormalDiag(drawn, spread).sample(), hidden

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])
