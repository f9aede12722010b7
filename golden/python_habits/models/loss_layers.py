import tensorflow as tf
import tensorflow.contrib.slim as slim
from ray.rllib.models import Model


def tower(x, size):
    return tf.layers.dense(x, size, tf.nn.tanh)


class LossLayers(Model):
    """Its loss has a decoder of its own."""

    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tower(input_dict["obs"], 3)
        return tf.layers.dense(x, num_outputs), x

    def custom_loss(self, policy_loss, loss_inputs):
        joined = tf.concat([self.last_layer, tf.one_hot(loss_inputs["actions"], 3)], 1)
        with tf.variable_scope("decoder"):
            hidden = slim.fully_connected(tower(joined, 5), 2, tf.tanh, scope="hidden")
            decoded = tf.keras.layers.Dense(4)(hidden) * tf.get_variable("gain", [4])
        return policy_loss + tf.reduce_mean(tf.square(decoded - loss_inputs["obs"]))
