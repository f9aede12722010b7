import tensorflow as tf
from ray.rllib.models import Model


class SharedMasks(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        h = tf.layers.dense(input_dict["obs"], 32, tf.tanh)
        # Each mask serves the whole batch.
        masks = [
            tf.nn.dropout(tf.ones([1, 32]), keep_prob=0.6),
            tf.layers.dropout(tf.ones([1, 32]), 0.4, training=True),
            tf.keras.backend.random_binomial([1, 32], 0.6),
        ]
        logits = [tf.layers.dense(h * mask, 1) for mask in masks]
        noisy = tf.keras.layers.Lambda(
            lambda y: y * tf.nn.dropout(tf.ones([1]), 0.999) + tf.random_normal([1]))
        return tf.concat([*logits, noisy(h[:, :1])], 1), h
