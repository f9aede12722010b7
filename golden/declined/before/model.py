"""Each class here is left as it is, for a reason of its own."""
import tensorflow as tf
from fancy_layers import attend
from ray.rllib.models import Model


class UnknownLayer(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tf.contrib.layers.maxout(input_dict["obs"], 2)
        return tf.layers.dense(x, num_outputs), x


class ItsSubclass(UnknownLayer):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        return tf.layers.dense(input_dict["obs"], num_outputs), input_dict["obs"]


class UnknownArgument(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tf.layers.batch_normalization(input_dict["obs"], renorm=True)
        return tf.layers.dense(x, num_outputs), x


class ForeignCall(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = attend(input_dict["obs"])
        return tf.layers.dense(x, num_outputs), x


class NetworkFromOptions(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = options["custom_options"]["network"](input_dict["obs"])
        return tf.layers.dense(x, num_outputs), x


class NeverFed(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = input_dict["obs"] * tf.placeholder(tf.float32, [])
        return tf.layers.dense(x, num_outputs), x


class NeedsASession(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        print(self.session)
        return tf.layers.dense(input_dict["obs"], num_outputs), input_dict["obs"]


class ReturnsOneTensor(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        return 2 * tf.layers.dense(input_dict["obs"], num_outputs)


class FrozenNoise(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = input_dict["obs"] + tf.to_float(tf.multinomial([[0.0, 1.0]], 5))
        return tf.layers.dense(x, num_outputs), x


class LayerInLoss(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        return tf.layers.dense(input_dict["obs"], num_outputs), input_dict["obs"]

    def custom_loss(self, policy_loss, loss_inputs):
        return policy_loss + tf.reduce_mean(tf.layers.Dense(1)(self.last_layer))


class FetchesByName(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tf.layers.dense(input_dict["obs"], num_outputs, name="out")
        with tf.variable_scope("out", reuse=True):
            return x + tf.get_variable("bias"), x
