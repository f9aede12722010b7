import tensorflow as tf
from ray.rllib.models import Model


class Reversed(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tf.transpose(input_dict["obs"], [1, 0, 2])
        r = tf.scan(lambda a, v: v + 0.9 * a, x, tf.zeros_like(x[0]), reverse=True)
        h = r[0] - r[2]
        return tf.layers.dense(h, num_outputs), h
