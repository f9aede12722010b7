"""Layer names and weight sharing that follow the order in which a model is built.

What is in force is kept on the graph that is being built, and only for as long as that lasts.
"""

import contextlib
import re

import tensorflow as tf
from ray.rllib.evaluation.rollout_worker import get_global_worker

from .tensors import frozen


@contextlib.contextmanager
def in_force(kind, value):
    """Makes `value` the `current` one of its kind, on the graph that is being built."""
    stack = tf.compat.v1.get_collection_ref(f"current {kind}")
    stack.append(value)
    try:
        yield value
    finally:
        stack.pop()


def current(kind, default=None):
    return [default, *tf.compat.v1.get_collection(f"current {kind}")][-1]


class ScopeName(str):
    """A scope's full name, which `layer_scope` returns to instead of nesting."""


class Names:
    """The names that one model has given out, and the weights that go with them."""

    def __init__(self, weights, of_policies):
        self.scope, self.opened, self.keys = ScopeName(""), set(), {}
        self.weights, self.of_policies = weights, of_policies


@contextlib.contextmanager
def new_model(anchor, weights=None, of_policies=None):
    """Starts afresh on layer names and shared weights. `anchor` is any input of the model."""
    names = Names({} if weights is None else weights, of_policies)
    with in_force("names", names), in_force("input", anchor):
        yield


def open_scope(name, default):
    """The full name for `name`, or else for the first free one of default, default_1, ..."""
    names = current("names")
    key, count = names.scope + (name or default), 0
    while not name and key in names.opened:
        count += 1
        key = f"{names.scope}{default}_{count}"
    names.opened.add(key)
    return key


@contextlib.contextmanager
def layer_scope(name, default=None):
    """Prefixes the names of the layers that are made inside."""
    names = current("names")
    outer, opened = names.scope, set(names.opened)
    if not isinstance(name, ScopeName):
        name = ScopeName(open_scope(name, default) + "/")
        opened.add(name[:-1])
    names.scope = name
    try:
        yield name
    finally:
        # Unnamed layers are numbered from the start when a scope is entered again.
        names.scope, names.opened = outer, opened


@contextlib.contextmanager
def initializing_scope(name, initializer, default=None):
    initializer = initializer or scope_initializer()
    with in_force("initializer", initializer), layer_scope(name, default) as scope:
        yield scope


def scope_initializer():
    """What a kernel without an initializer of its own starts from."""
    return current("initializer", "glorot_uniform")


def scoped(name=None, default=None):
    """A layer name in the current scope that no other layer of this model has."""
    key, keys = open_scope(name, default), current("names").keys
    unique = re.sub(r"[^A-Za-z0-9_./-]", "_", key).lstrip("/_-")
    while unique in keys:
        unique += "_"
    keys[unique] = key
    return unique


def shared(layer):
    """Makes `layer` use the weights of the first layer with the same scoped name."""
    names, owner = current("names"), getattr(layer, "cell", layer)
    key = names.keys[layer.name]
    first = names.first_of_policies(key[1:], layer) if key[0] == "/" else layer
    add_weight = owner.add_weight

    def reuse_or_add(name, *args, **kwargs):
        if first is not layer:
            return next(w for w in first.weights if w.name.split("/")[-1].startswith(f"{name}:"))
        if (key, name) not in names.weights:
            names.weights[key, name] = add_weight(name, *args, **kwargs)
        return names.weights[key, name]

    owner.add_weight = reuse_or_add
    return layer


def shared_layer(layer_class, *args, name, **kwargs):
    return shared(layer_class(*args, name=scoped(name), **kwargs))


class SharedLayers:
    """The layers that several policies train together, each as one object."""

    def __init__(self):
        self.layers = {}
        self.model_names = {}  # by policy

    def share(self, layer, key=None):
        """`layer`, or the one that was shared earlier under the same name or key."""
        first = self.layers.setdefault(key or layer.name, layer)
        if getattr(first, "activation", None) is not getattr(layer, "activation", None):
            raise ValueError(f"Policies give {layer.name} different activations.")
        return first

    def share_conv(self, layer, key=None):
        first = self.share(layer, key)
        for setting in ("strides", "padding", "dilation_rate"):
            if getattr(first, setting) != getattr(layer, setting):
                raise ValueError(f"Policies give {layer.name} different {setting}.")
        return first


def shared_layers_for(model_name):
    """The `SharedLayers` of the policies that RLlib is now building.

    The config cannot carry them, since each policy gets a deep copy of it. A global
    would join two algorithms of one process. So each worker has its own.
    """
    owner = get_global_worker() or tf.compat.v1.get_default_graph()
    shared = getattr(owner, "shared_layers", SharedLayers())
    # RLlib tells a model its policy only by the scope that it builds it in.
    policy = tf.compat.v1.get_variable_scope().name
    if model_name and model_name in shared.model_names.get(policy, ()):
        shared = SharedLayers()  # A second copy of a policy must not touch the first.
    shared.model_names.setdefault(policy, []).append(model_name)
    if len(shared.model_names) > 1 and not tf.executing_eagerly():
        raise ValueError('Policies can share layers only under framework="tf2".')
    owner.shared_layers = shared
    return shared


def policies_scope(name, trainable=True):
    """A scope whose shared layers hold the same weights in every policy."""
    names = current("names")
    names.of_policies = names.of_policies or shared_layers_for(None)

    def first_of_policies(key, layer):
        if not trainable:
            frozen(layer)
        return names.of_policies.layers.setdefault(key, layer)

    names.first_of_policies = first_of_policies
    return ScopeName(f"/{name}/")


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
