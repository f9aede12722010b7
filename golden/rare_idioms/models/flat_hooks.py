import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.models.tf.fcnet_v1 import FullyConnectedNetwork


class FlatEncoder(Model):
    def _build_layers(self, inputs, num_outputs, options):
        h = tf.layers.dense(inputs, 4, tf.tanh, name="fc")
        return tf.layers.dense(h, num_outputs, name="out"), h


class OwnAndBuiltIn(FullyConnectedNetwork):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        encoder = FlatEncoder(input_dict, self.obs_space, self.action_space, 2, options)
        return self._build_layers(encoder.outputs, num_outputs, options)
