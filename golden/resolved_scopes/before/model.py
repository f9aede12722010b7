"""Scopes and reuse that the source settles, so that nothing of them is left at run time."""
import tensorflow as tf
from ray.rllib.models import Model
from tensorflow.contrib import slim


def encode(x, reuse):
    with tf.variable_scope("encoder", reuse=reuse):
        x = tf.layers.dense(x, 6, tf.nn.relu)
        x = slim.fully_connected(x, 6, tf.nn.tanh, slim.layer_norm, scope="mix")
        return tf.layers.dense(x, 4)


class Twins(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        left, right = tf.split(input_dict["obs"], 2, axis=1)
        features = tf.concat([encode(left, False), encode(right, True)], 1)
        return tf.layers.dense(features, num_outputs, name="out"), features


class Rounds(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = input_dict["obs"]
        for _ in range(3):
            with tf.variable_scope("round", reuse=tf.AUTO_REUSE):
                x = x + tf.layers.dense(x, 6, tf.nn.tanh, name="update")
        with tf.variable_scope("score") as scope:
            first = tf.layers.dense(x[:, :3], 2, name="pair")
            scope.reuse_variables()
            second = tf.layers.dense(x[:, 3:], 2, name="pair")
        features = tf.concat([first, second], 1)
        return tf.layers.dense(features, num_outputs), features


def gain(x, name):
    try:
        with tf.variable_scope("gains", reuse=True):
            return x * tf.get_variable(name, [5])
    except ValueError:
        with tf.variable_scope("gains"):
            return x * tf.get_variable(name, [5], initializer=tf.ones_initializer())


def block(x, name):
    with tf.variable_scope(name):
        return tf.layers.dense(x, 5, tf.nn.tanh, name="fc")


class Blocks(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = input_dict["obs"]
        for depth in range(2):
            with tf.variable_scope("stage%d" % depth):
                x = block(block(x, "first"), "second")
        x = gain(tf.tanh(gain(x, "both")), "both")
        return tf.layers.dense(x, num_outputs, name="out"), x
