"""Layer names and weight sharing that follow the order in which a model is built."""

import contextlib
import re

import tensorflow as tf
from ray.rllib import models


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


class ScopeInitializer:
    """What a kernel without an initializer of its own starts from."""

    current = "glorot_uniform"


@contextlib.contextmanager
def initializing_scope(name, initializer, default=None):
    outer = ScopeInitializer.current
    ScopeInitializer.current = initializer or outer
    try:
        with layer_scope(name, default) as scope:
            yield scope
    finally:
        ScopeInitializer.current = outer


def scoped(name=None, default=None):
    """A layer name in the current scope that no other layer of this model has."""
    key = open_scope(name, default)
    unique = re.sub(r"[^A-Za-z0-9_./-]", "_", key).lstrip("/_-")
    while unique in Build.keys:
        unique += "_"
    Build.keys[unique] = key
    return unique


def shared(layer):
    """Makes `layer` use the weights of the first layer that was given the same scoped name."""
    key, owner = Build.keys[layer.name], getattr(layer, "cell", layer)
    weights = Build.policy_weights if key.startswith("/") else Build.weights
    add_weight = owner.add_weight

    def reuse_or_add(name, *args, **kwargs):
        if (key, name) not in weights:
            weights[key, name] = add_weight(name, *args, **kwargs)
        return weights[key, name]

    owner.add_weight = reuse_or_add
    return layer


def policies_scope(name):
    """A scope whose shared layers hold the same weights in every policy of this worker."""
    if Build.policy_weights is None:
        # Not a global of this file: RLlib may unpickle the class afresh for each policy.
        policies, weights = vars(models).setdefault("_policies_scope", (set(), {}))
        policy = tf.compat.v1.get_variable_scope().name
        if policy in policies:  # The same policy again belongs to another worker.
            policies.clear()
            weights.clear()
        if policies and not tf.executing_eagerly():
            raise ValueError('Policies can share weights only under framework="tf2".')
        policies.add(policy)
        Build.policy_weights = weights
    return ScopeName(f"/{name}/")


def tied(value):
    """`value` as a tensor that Keras records, even if it is a constant."""
    return tf.identity_n([value, Build.anchor])[0]


def drawn(function, shape, *args, **kwargs):
    """A random draw on each forward pass, though its shape may be a constant."""
    if tf.is_tensor(shape):
        return function(tied(shape), *args, **kwargs)
    sizes = [None if tf.is_tensor(size) else size for size in shape]
    return tf.ensure_shape(function(tied(tf.stack(list(shape))), *args, **kwargs), sizes)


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


def template(name, function):
    """`function`, with the same weights in each call."""
    scope = None

    def call(*args, **kwargs):
        nonlocal scope
        with layer_scope(scope, name) as scope:
            return function(*args, **kwargs)

    return call


class Module:
    """A block of layers that uses the same weights each time it is called."""

    def __init__(self, name=None):
        with layer_scope(None, name or type(self).__name__) as self._scope:
            pass

    def _enter_variable_scope(self):
        return layer_scope(self._scope)

    def __call__(self, *args, **kwargs):
        with layer_scope(self._scope):
            return self._build(*args, **kwargs)
