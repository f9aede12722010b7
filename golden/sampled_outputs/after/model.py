"""Outputs that are drawn from a distribution inside the model."""
import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


def tied(value, anchor):
    """`value` as a tensor that Keras records, by hanging it on a model's input."""
    return tf.identity_n([value, tf.nest.flatten(anchor)[0]])[0]


class Normal:
    """Independent normal distributions, to sample from."""

    def __init__(self, loc, scale):
        self.loc, self.scale = (tf.stack(x) if isinstance(x, list) else x for x in (loc, scale))

    def sample(self, sample_shape=(), seed=None):
        counts = list(np.atleast_1d(sample_shape).astype(np.int32))
        shape = tf.shape(self.loc + self.scale)
        shape = tf.concat([tf.constant(counts, tf.int32), shape], 0)
        if not tf.executing_eagerly():  # Keras would draw noise of a fixed shape only once.
            shape = tied(shape, self.loc + self.scale)
        sample = self.loc + self.scale * self.noise(shape, seed)
        return tf.ensure_shape(sample, [*counts, *(self.loc + self.scale).shape])

    def noise(self, shape, seed):
        return tf.random.normal(shape, seed=seed)


class MultivariateNormalDiag(Normal):
    """The same distributions, with all the noise drawn in one row."""

    def noise(self, shape, seed):
        return tf.reshape(tf.random.normal([tf.reduce_prod(shape)], seed=seed), shape)


class Noisy(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"free_log_std": False, "use_lstm": False, "vf_share_layers": True}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model needs {needed}.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        hidden = tf.keras.layers.Dense(4, activation=tf.nn.tanh)(obs)
        mean = tf.keras.layers.Dense(num_outputs)(hidden)
        spread = tf.keras.layers.Dense(num_outputs, activation=tf.nn.softplus)(hidden)
        drawn = tf.squeeze(Normal(mean, spread).sample(1), axis=0)
        outputs = MultivariateNormalDiag(drawn, spread).sample()
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(hidden)

        self.base_model = tf.keras.Model(obs, [outputs, values])

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])
