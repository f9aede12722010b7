import tensorflow as tf
from ray.rllib.models import Model
from tensorflow.contrib.framework import arg_scope
from tensorflow.contrib.layers.python.layers import layers as L
from tensorflow.contrib import slim


class SlimStack(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        is_training = input_dict["is_training"]
        with arg_scope([L.batch_norm, L.dropout], is_training=is_training), \
                arg_scope([L.conv2d], normalizer_fn=L.batch_norm):
            net = slim.repeat(input_dict["obs"], 2, slim.conv2d, 3, [3, 3], scope="conv1")
            net = slim.stack(net, slim.conv2d, [(3, [3, 3]), (2, [1, 1])], scope="core")
            net = slim.conv2d(net, 2, 3, rate=2, normalizer_fn=None, biases_initializer=None)
            net = slim.dropout(slim.flatten(net), 0.8)
            net = slim.stack(net, slim.fully_connected, [7, 6], scope="fc")
        return slim.softmax(slim.fully_connected(net, num_outputs, activation_fn=None)), net
