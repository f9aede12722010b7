import tensorflow as tf
from ray.rllib.models import Model


class MergedInputs(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        input_dict.update(input_dict["obs"])
        parts = [input_dict["position"], input_dict["goal"]]
        parts += [tf.to_float(v)[:, None] for k, v in sorted(input_dict.items()) if "prev" in k]
        x = tf.layers.dense(tf.concat(parts, 1), 4, tf.nn.tanh)
        return tf.layers.dense(x, num_outputs), x
