"""Layer names, shared layers and plain variables, for code whose scopes are known."""

import tensorflow as tf


def numbered(name):
    """Keras needs each layer's name to be unique, where TensorFlow 1 had scopes."""
    return name and name + "__" + str(tf.keras.backend.get_uid(name))


def reused(layers, layer):
    """The first layer that was made under this one's name."""
    return layers.setdefault(layer.name, layer)


def new_layer(layer_class, *args, name, **kwargs):
    return layer_class(*args, name=numbered(name), **kwargs)


def tied(value, anchor):
    """`value` as a tensor that Keras records, by hanging it on a model's input."""
    return tf.identity_n([value, tf.nest.flatten(anchor)[0]])[0]


def drawn(anchor, function, shape, *args, **kwargs):
    """A random draw on each forward pass, though its shape may be a constant."""
    sizes = shape if tf.is_tensor(shape) else tf.stack(list(shape) or tf.range(0))
    noise = function(tied(sizes, anchor), *args, **kwargs)
    return tf.ensure_shape(noise, tf.zeros(shape).shape)


def redrawn_dropout(x, rate, noise_shape=None, seed=None, name=None):
    """In graph mode, Keras would draw a mask of a fixed shape only once."""
    if isinstance(noise_shape, (list, tuple)) and any(n is None for n in noise_shape):
        noise_shape = [tf.shape(x)[i] if n is None else n for i, n in enumerate(noise_shape)]
    if not tf.executing_eagerly():
        if noise_shape is None:
            noise_shape = tf.shape(x)
        elif not any(map(tf.is_tensor, tf.nest.flatten(noise_shape))):
            given = tf.TensorShape(noise_shape).as_list()
            noise_shape = [size or x.shape.as_list()[i] for i, size in enumerate(given)]
        noise_shape = tied(tf.identity(noise_shape), x)
    return tf.nn.dropout(x, rate, noise_shape, seed, name)


class Weight(tf.keras.layers.Layer):
    """One variable, which Keras tracks once it is called on a tensor of the model."""

    def __init__(self, shape, initializer=None, regularizer=None, dtype="float32", **kwargs):
        super().__init__(dtype=dtype, **kwargs)
        self.arguments = tf.TensorShape(shape).as_list(), self.dtype, initializer, regularizer

    def build(self, _):
        self.value = self.add_weight("value", *self.arguments, trainable=self.trainable)

    def call(self, anchor):
        return tf.identity(self.value)


def weight_from(shape=None, initializer=None, regularizer=None, **kwargs):
    """A `Weight` whose initializer may also be its first value."""
    if not callable(initializer) and not isinstance(initializer, (str, type(None))):
        initial = tf.convert_to_tensor(initializer)
        shape, initializer = initial.shape, lambda shape, dtype: initial
        kwargs["dtype"] = initial.dtype.base_dtype
    return Weight(shape, initializer, regularizer, **kwargs)
