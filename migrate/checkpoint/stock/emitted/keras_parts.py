"""What RLlib's own networks need beyond Keras's layers."""

import tensorflow as tf


class AppendLogStd(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], -1)


class Swish(tf.keras.layers.Layer):
    """With a learned slope, as RLlib's was under PyTorch."""

    def build(self, shape):
        self.beta = self.add_weight("beta", (), initializer="ones")

    def call(self, x):
        return x * tf.sigmoid(self.beta * x)


def index_of(one_hot):
    return tf.cast(tf.argmax(one_hot, -1), tf.float32)[..., None]
