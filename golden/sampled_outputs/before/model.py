"""Outputs that are drawn from a distribution inside the model."""
import tensorflow as tf
from ray.rllib.models import Model


class Noisy(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        hidden = tf.layers.dense(input_dict["obs"], 4, tf.nn.tanh)
        mean = tf.layers.dense(hidden, num_outputs)
        spread = tf.layers.dense(hidden, num_outputs, tf.nn.softplus)
        drawn = tf.squeeze(tf.distributions.Normal(mean, spread).sample(1), axis=0)
        return tf.contrib.distributions.MultivariateNormalDiag(drawn, spread).sample(), hidden
