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
            net = slim.instance_norm(slim.separable_conv2d(net, 3, 2, 2))
            net = slim.layer_norm(slim.avg_pool2d(net, 2, stride=1))
            net = slim.stack(slim.flatten(net), slim.fully_connected, [7, 6], scope="fc")
        net = slim.dropout(net, 0.8, is_training=input_dict["is_training"])
        net = slim.fully_connected(
            net, 5, normalizer_fn=slim.layer_norm,
            weights_initializer=slim.variance_scaling_initializer())
        return slim.fully_connected(net, num_outputs, activation_fn=None), net


def house_style(is_training, normalize):
    norm = {"decay": 0.5, "epsilon": 1e-5, "updates_collections": tf.GraphKeys.UPDATE_OPS}
    norm["is_training"] = is_training
    with slim.arg_scope([slim.separable_conv2d, slim.fully_connected], activation_fn=tf.tanh,
                        normalizer_fn=slim.batch_norm if normalize else None,
                        normalizer_params=norm) as scope:
        return scope


@slim.add_arg_scope
def unit(net, depth, scope=None, **kwargs):
    with tf.variable_scope(scope, "unit"):
        net = slim.separable_conv2d(net, None, 2, depth_multiplier=2, normalizer_fn=None)
        return slim.conv2d(net, depth, 1, **kwargs)


class HouseStyle(Model):
    """Its arguments are settled at run time: by a kept scope, a condition and `**kwargs`."""

    def _build_layers_v2(self, input_dict, num_outputs, options):
        with slim.arg_scope(house_style(input_dict["is_training"], num_outputs > 1)):
            with slim.arg_scope([unit], activation_fn=tf.nn.elu):
                net = slim.flatten(slim.repeat(input_dict["obs"], 2, unit, 2))
            net = slim.fully_connected(net, 4)
        return slim.linear(net, num_outputs), net
