"""Old RLlib's own networks, nested and subclassed."""
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.models.tf.fcnet_v1 import FullyConnectedNetwork
from ray.rllib.models.tf.lstm_v1 import LSTM
from ray.rllib.models.tf.visionnet_v1 import VisionNetwork


class Masked(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        obs = input_dict["obs"]
        self.inner = FullyConnectedNetwork(
            {"obs": obs["seen"]}, None, self.action_space, num_outputs, options)
        return self.inner.outputs + tf.log(obs["legal"]), self.inner.last_layer


class Scaled(FullyConnectedNetwork):
    def _build_layers(self, inputs, num_outputs, options):
        return super(Scaled, self)._build_layers(inputs / 2, num_outputs, options)


class Eyes(VisionNetwork):
    """The stock network under a name of its own."""


class Memory(LSTM):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        encoded = tf.layers.dense(input_dict["obs"], 3, tf.nn.tanh)
        return LSTM._build_layers_v2(self, dict(input_dict, obs=encoded), num_outputs, options)


class Halves(Model):
    """Builds one of the user's own models on each half of the observation."""

    def _build_layers_v2(self, input_dict, num_outputs, options):
        parts = []
        for index, half in enumerate(tf.split(input_dict["obs"], 2, 1)):
            with tf.variable_scope("half{}".format(index)):
                obs = {"seen": half, "legal": tf.exp(half)}
                parts.append(Masked({"obs": obs}, None, self.action_space, num_outputs, options))
        return parts[0].outputs - parts[1].outputs, parts[1].last_layer
