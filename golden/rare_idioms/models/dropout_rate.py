import tensorflow as tf
from ray.rllib.models import Model


class RateTensor(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        rate = 0.2 * tf.to_float(input_dict["is_training"])
        h = tf.layers.dropout(tf.layers.dense(input_dict["obs"], 4), rate, training=True)
        return tf.layers.dense(h, num_outputs), h
