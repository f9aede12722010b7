"""Layers and functions that the migrated models share."""

import contextlib
import re

import tensorflow as tf


class UpdatingBatchNormalization(tf.keras.layers.BatchNormalization):
    """Moves its statistics within a training pass, in graph mode as in eager mode."""

    def build(self, shape):
        super().build(shape)
        if self.fused:  # TensorFlow 1's kernel took nothing smaller.
            self.epsilon = max(self.epsilon, 1.001e-5)

    def add_update(self, update):
        self.collect(update())

    def call(self, inputs, training=False):
        updates = []
        self.collect = updates.append
        outputs = super().call(inputs, training=training)
        with tf.control_dependencies(updates):
            return tf.identity(outputs)


class ScopeName(str):
    """A scope's full name, which `layer_scope` returns to instead of nesting."""


class Build:
    """The model under construction."""

    anchor = None
    scope = ScopeName("")
    opened = keys = weights = policy_weights = None


@contextlib.contextmanager
def new_model(anchor):
    """Starts afresh on layer names and shared weights. `anchor` is any input of the model."""
    Build.anchor, Build.opened, Build.keys, Build.weights = anchor, set(), {}, {}
    try:
        yield
    finally:
        Build.anchor = Build.opened = Build.keys = Build.weights = Build.policy_weights = None


def open_scope(name, default):
    """The full name for `name`, or else for the first free one of default, default_1, ..."""
    key, count = Build.scope + (name or default), 0
    while not name and key in Build.opened:
        count += 1
        key = f"{Build.scope}{default}_{count}"
    Build.opened.add(key)
    return key


@contextlib.contextmanager
def layer_scope(name, default=None):
    """Prefixes the names of the layers that are made inside."""
    outer, opened = Build.scope, set(Build.opened)
    if not isinstance(name, ScopeName):
        name = ScopeName(open_scope(name, default) + "/")
        opened.add(name[:-1])
    Build.scope = name
    try:
        yield name
    finally:
        # Unnamed layers are numbered from the start when a scope is entered again.
        Build.scope, Build.opened = outer, opened


def scoped(name=None, default=None):
    """A layer name in the current scope that no other layer of this model has."""
    key = open_scope(name, default)
    unique = re.sub(r"[^A-Za-z0-9_./-]", "_", key).lstrip("/_-")
    while unique in Build.keys:
        unique += "_"
    Build.keys[unique] = key
    return unique


class Weight(tf.keras.layers.Layer):
    """One variable as a tensor. Keras tracks a variable only inside a layer."""

    def __init__(self, shape=None, initializer=None, regularizer=None, **kwargs):
        if not callable(initializer) and not isinstance(initializer, (str, type(None))):
            initial = tf.convert_to_tensor(initializer)
            shape, initializer = initial.shape, lambda shape, dtype: initial
            kwargs["dtype"] = initial.dtype.base_dtype
        super().__init__(**kwargs)
        self.weight_shape = tf.TensorShape(shape)
        self.initializer, self.regularizer = initializer, regularizer

    def build(self, _):
        arguments = self.weight_shape.as_list(), self.dtype, self.initializer, self.regularizer
        self.value = self.add_weight("value", *arguments, trainable=self.trainable)

    def call(self, anchor):
        return tf.identity(self.value)
