import tensorflow as tf
from ray.rllib.models import Model


class Defaulted(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        keep = tf.placeholder_with_default(1.0, shape=())
        h = tf.nn.dropout(tf.layers.dense(input_dict["obs"], 4), keep)
        return tf.layers.dense(h, num_outputs), h
