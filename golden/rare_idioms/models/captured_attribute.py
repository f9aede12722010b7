import tensorflow as tf
from ray.rllib.models import Model


class CondTensorArg(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.h = tf.layers.dense(input_dict["obs"], 4)
        h = tf.cond(input_dict["is_training"], lambda: self.h * 2, lambda: self.h)
        h = tf.cond(input_dict["is_training"], lambda: h + input_dict["obs"][:, :4], lambda: h)
        return tf.layers.dense(h, num_outputs), h
