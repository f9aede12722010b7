"""Small operations that TensorFlow 2 and Keras spell differently or not at all."""

import numpy as np
import tensorflow as tf


def where_rows(condition, x, y):
    """`tf.where`, except that a vector of conditions picks whole rows."""
    if len(condition.shape) == 1:
        condition = tf.reshape(condition, [-1] + [1] * (len(x.shape) - 1))
    return tf.where(condition, x, y)


def merge_dims(x, start, size):
    """Merges `size` dimensions of `x` into one, from `start` on."""
    dims = [tf.shape(x)[i] if n is None else n for i, n in enumerate(x.shape.as_list())]
    start %= len(dims)
    merged = x.shape.as_list()[start : start + size]
    width = -1 if None in merged else int(np.prod(merged))
    return tf.reshape(x, [*dims[:start], width, *dims[start + size :]])


def batch_apply(function, x):
    """Applies `function` with the first two dimensions of `x` as one batch."""
    y = function(merge_dims(x, 0, 2))
    return tf.reshape(y, [tf.shape(x)[0], tf.shape(x)[1], *y.shape.as_list()[1:]])


def sonnet_weights(initializers=None, regularizers=None):
    """Keras arguments for "w" and "b". Kernels default to a truncated normal of 1/sqrt(fan-in)."""
    initializers, regularizers = initializers or {}, regularizers or {}
    return {
        "kernel_initializer": initializers.get("w", tf.keras.initializers.VarianceScaling(0.7737)),
        "bias_initializer": initializers.get("b", "zeros"),
        "kernel_regularizer": regularizers.get("w"),
        "bias_regularizer": regularizers.get("b"),
    }


class LayerChain:
    """A `Sequential` that starts from a tensor and applies each layer as it is added."""

    def __init__(self, layers=()):
        self.output, self.layers = None, []
        for layer in layers:
            self.add(layer)

    def add(self, layer):
        if self.output is None:
            self.output = layer
        else:
            self.output = layer(self.output)
            self.layers.append(layer)

    def get_layer(self, name):
        return next(layer for layer in self.layers if layer.name.split("/")[-1] == name)

    def summary(self):
        for layer in self.layers:
            print(layer.name, layer.output.shape, layer.count_params())


def renamed(model, name):
    """Gives a ready-made Keras model a name, so that it can be used twice in one network."""
    model._name = name
    return model
