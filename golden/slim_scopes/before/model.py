"""slim's defaults, arg_scope, repeat, stack and normalizer_fn."""
import tensorflow as tf
from ray.rllib.models.model import Model

slim = tf.contrib.slim


class SlimTower(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        norm = {"is_training": input_dict["is_training"], "decay": 0.9}
        with slim.arg_scope([slim.conv2d, slim.fully_connected],
                            activation_fn=tf.nn.elu,
                            weights_regularizer=slim.l2_regularizer(0.01)):
            # Two blocks, each normalised.
            net = slim.repeat(input_dict["obs"], 2, slim.conv2d, 3, [3, 3], scope="block",
                              normalizer_fn=slim.batch_norm, normalizer_params=norm)
            net = slim.max_pool2d(net, [2, 2])
            with slim.arg_scope([slim.conv2d], padding="VALID"):
                net = slim.conv2d(net, 4, 2, biases_initializer=None)
            net = slim.layer_norm(slim.avg_pool2d(net, 2, stride=1))
            net = slim.stack(slim.flatten(net), slim.fully_connected, [7, 6], scope="fc")
        net = slim.dropout(net, 0.8, is_training=input_dict["is_training"])
        net = slim.fully_connected(
            net, 5, normalizer_fn=slim.layer_norm,
            weights_initializer=slim.variance_scaling_initializer())
        return slim.fully_connected(net, num_outputs, activation_fn=None), net
