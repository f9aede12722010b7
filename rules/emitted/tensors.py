"""Small operations that TensorFlow 2 and Keras spell differently or not at all."""

import functools

import numpy as np
import tensorflow as tf

from .names import tied


def where_rows(condition, x, y):
    """`tf.where`, except that a vector of conditions picks whole rows."""
    if len(condition.shape) == 1:
        condition = tf.reshape(condition, [-1] + [1] * (len(x.shape) - 1))
    return tf.where(condition, x, y)


def extending_mask(layer):
    """An RNN layer that takes a mask which ends before the batch's padding does."""

    def call(inputs, mask=None, **kwargs):
        if mask is not None:
            missing = tf.shape(tf.nest.flatten(inputs)[0])[1] - tf.shape(mask)[1]
            # Unlike `tf.pad`, this keeps a known batch size, which graph mode's loop needs.
            mask = tf.concat([mask, tf.zeros([tf.shape(mask)[0], missing], mask.dtype)], 1)
        return layer(inputs, mask=mask, **kwargs)

    return call


def padded_constant(values):
    """An initializer that gives `values`, and then the last of them as often as needed."""

    def initialize(shape, dtype=None):
        missing = int(np.prod(shape)) - np.size(values)
        padded = np.pad(np.ravel(values), (0, missing), "edge")
        return tf.cast(padded.reshape(shape), dtype or tf.float32)

    return initialize


def joined_shape(*parts):
    """`tf.concat` for sizes. In eager mode, Keras fails on a constant vector that holds -1."""
    if not tf.executing_eagerly():
        return tf.concat(parts, 0)
    return [size for part in parts for size in (tf.unstack(part) if tf.is_tensor(part) else part)]


def merge_dims(x, start, size):
    """Merges `size` dimensions of `x` into one, from `start` on."""
    dims = [tf.shape(x)[i] if n is None else n for i, n in enumerate(x.shape.as_list())]
    start %= len(dims)
    merged = x.shape.as_list()[start : start + size]
    width = -1 if None in merged else int(np.prod(merged))
    return tf.reshape(x, [*dims[:start], width, *dims[start + size :]])


def batch_dot(x, y, axes=None):
    """Keras's function as TensorFlow 1 had it, where all but the last two axes are the batch."""
    x_rank, y_rank = len(x.shape), len(y.shape)
    rank = max(x_rank, y_rank)
    if rank == 2:
        return tf.keras.backend.batch_dot(x, y, axes)
    first, second = (x_rank - 1, y_rank - 2) if axes is None else np.broadcast_to(axes, 2).tolist()
    x, y = x[..., None] if x_rank < rank else x, y[..., None] if y_rank < rank else y
    product = tf.matmul(x, y, transpose_a=first != rank - 1, transpose_b=second == rank - 1)
    return product[..., 0, :] if x_rank < rank else product[..., 0] if y_rank < rank else product


def batch_apply(function, x):
    """Applies `function` with the first two dimensions of `x` as one batch."""
    y = function(merge_dims(x, 0, 2))
    return tf.reshape(y, [tf.shape(x)[0], tf.shape(x)[1], *y.shape.as_list()[1:]])


def apply_from_axis(layer, x, axis):
    """Applies a layer that keeps its input's shape, with all axes before `axis` as one batch."""
    rows = tf.reshape(x, [-1, *x.shape.as_list()[axis:]])
    return tf.ensure_shape(tf.reshape(layer(rows), tf.shape(x)), x.shape)


def sonnet_weights(initializers=None, regularizers=None):
    """Sonnet's defaults, as a Keras layer's arguments: a spread of 1/sqrt(fan-in)."""
    # Keras makes up for the variance that truncation takes, and 0.7737 undoes that.
    found = {"kernel_initializer": tf.keras.initializers.VarianceScaling(0.7737)}
    if initializers:
        found["kernel_initializer"] = initializers.get("w", found["kernel_initializer"])
        found["bias_initializer"] = initializers.get("b", "zeros")
    if regularizers:
        found["kernel_regularizer"] = regularizers.get("w")
        found["bias_regularizer"] = regularizers.get("b")
    return found


def in_turn(functions):
    """One function that applies each of `functions` to the result of the one before."""
    functions = list(functions)
    return lambda x: functools.reduce(lambda y, function: function(y), functions, x)


class LayerChain:
    """A `Sequential` that starts from a tensor, and applies each layer at once."""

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


def frozen(layer):
    """Keeps a layer from being trained. RLlib asks its variables, and not the layer itself."""
    owner = getattr(layer, "cell", layer)
    add_weight = owner.add_weight
    owner.add_weight = lambda *args, **kwargs: add_weight(*args, **{**kwargs, "trainable": False})
    return layer


def honouring_trainable(layer):
    return layer if layer.trainable else frozen(layer)


def renamed(model, name):
    """Gives a ready-made Keras model a name, so that it can be used twice in one network."""
    model._name = name
    return model


class Normal:
    """Independent normal distributions, to sample from."""

    def __init__(self, loc, scale):
        self.loc, self.scale = (tf.stack(x) if isinstance(x, list) else x for x in (loc, scale))

    def sample(self, sample_shape=(), seed=None):
        counts = list(np.atleast_1d(sample_shape).astype(np.int32))
        shape = tf.shape(self.loc + self.scale)
        shape = tf.concat([tf.constant(counts, tf.int32), shape], 0)
        if not tf.executing_eagerly():  # Keras would draw noise of a fixed shape only once.
            shape = tied(shape, self.loc + self.scale)
        sample = self.loc + self.scale * self.noise(shape, seed)
        return tf.ensure_shape(sample, [*counts, *(self.loc + self.scale).shape])

    def noise(self, shape, seed):
        return tf.random.normal(shape, seed=seed)


class MultivariateNormalDiag(Normal):
    """The same distributions, with all the noise drawn in one row."""

    def noise(self, shape, seed):
        return tf.reshape(tf.random.normal([tf.reduce_prod(shape)], seed=seed), shape)


def as_floats(observation):
    """Old RLlib gave float32 where today's gives an integer space's own type."""
    return tf.nest.map_structure(
        lambda part: tf.cast(part, tf.float32) if hasattr(part, "dtype") else part, observation
    )
