"""A hook that changes its input dict, fixes arguments with partial, and has a Keras batch norm."""
from functools import partial

import tensorflow as tf
from ray.rllib.models import Model


class Habits(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        dense = partial(tf.layers.dense, activation=tf.nn.tanh, use_bias=False)
        input_dict["obs"]["seen"] = input_dict["obs"]["seen"] / 2
        legal = input_dict["obs"].pop("legal")
        with tf.device("/cpu:0"), tf.variable_scope("body", initializer=tf.initializers.orthogonal(3)):
            x = dense(dense(input_dict["obs"]["seen"], 4), 3, use_bias=True)
        x = tf.keras.layers.BatchNormalization()(x, training=input_dict["is_training"])
        return tf.layers.dense(x, num_outputs) * tf.reduce_sum(legal, 1, True), x
