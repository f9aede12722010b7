import tensorflow as tf
from ray.rllib.models import Model


class Block(tf.keras.Model):
    def __init__(self, n):
        super().__init__()
        self.a = tf.layers.Dense(n, activation=tf.nn.relu)
        self.b = tf.keras.layers.Dense(n)

    def call(self, x):
        return tf.log(1 + tf.square(self.b(self.a(x))))


class KerasSub(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        h = Block(4)(Block(3)(input_dict["obs"]))
        return tf.layers.dense(h, num_outputs), h
