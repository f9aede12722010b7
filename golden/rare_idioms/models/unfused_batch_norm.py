import tensorflow as tf
from ray.rllib.models import Model


class Unfused(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        t = input_dict["is_training"]
        h = tf.layers.batch_normalization(input_dict["obs"], momentum=0.5, training=t, fused=False)
        h = tf.layers.batch_normalization(tf.tanh(h), momentum=0.5, training=t, epsilon=1e-8)
        h = tf.contrib.layers.batch_norm(tf.tanh(h), decay=0.5, is_training=t, fused=False)
        h = tf.contrib.layers.batch_norm(tf.tanh(h), decay=0.5, is_training=t, updates_collections=None)
        h = tf.layers.flatten(h)
        return tf.layers.dense(h, num_outputs), h
