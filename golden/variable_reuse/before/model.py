"""Variables shared by scope name: inside one model, and between policies."""
import tensorflow as tf
from ray.rllib.models import Model


def tower(x, activation):
    x = tf.layers.dense(x, 5, activation)
    gain = tf.get_variable("gain", [5], initializer=tf.ones_initializer)
    return tf.layers.dense(x * gain, 5)


def read(x):
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.BasicRNNCell(3)])
    return tf.nn.static_rnn(cell, [x], dtype=tf.float32)[0][0]


class Siamese(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        left, right = input_dict["obs"]
        with tf.variable_scope("tower"):
            left = tower(left, tf.nn.relu)
        with tf.variable_scope("tower", reuse=True):
            right = tower(right, tf.nn.tanh)
        with tf.variable_scope("reader", reuse=tf.AUTO_REUSE, initializer=tf.ones_initializer):
            left, right = read(left), read(right)
        with tf.variable_scope("mix") as scope:
            a = tf.layers.dense(left, 3, name="shared")
            scope.reuse_variables()
            b = tf.layers.dense(right, 3, name="shared")
        squash = tf.make_template("squash", lambda x: tf.layers.dense(x, 2, tf.tanh))
        noise = tf.random_normal([4], stddev=0.1)
        features = tf.concat([squash(a), squash(b)], 1) + noise
        return tf.layers.dense(features, num_outputs), features


class Teammate(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        with tf.variable_scope(tf.VariableScope(tf.AUTO_REUSE, "team"),
                               reuse=tf.AUTO_REUSE, auxiliary_name_scope=False):
            features = tf.layers.dense(input_dict["obs"], 6, tf.nn.tanh, name="eyes")
        return tf.layers.dense(features, num_outputs, name="own"), features
