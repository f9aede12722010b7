from ray.rllib.models.tf.lstm_v1 import *


class LocalImports(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        import tensorflow as tf

        return tf.layers.dense(input_dict["obs"] * np.e, num_outputs), input_dict["obs"]
