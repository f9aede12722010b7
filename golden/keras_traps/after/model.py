"""What Keras would quietly get wrong: frozen weights, layers on constants, and naming order."""
import contextlib
import re

import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


def numbered(name):
    """Keras needs each layer's name to be unique, where TensorFlow 1 had scopes."""
    return name and name + "__" + str(tf.keras.backend.get_uid(name))


def tied(value, anchor):
    """`value` as a tensor that Keras records, by hanging it on a model's input."""
    return tf.identity_n([value, tf.nest.flatten(anchor)[0]])[0]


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


class Recurrence:
    """A Keras RNN layer that runs over sequences or, when called, takes one step."""

    def __init__(self, layer):
        self.layer = layer
        self.output_size = layer.cell.output_size
        self.state_size = self.pack(tf.nest.flatten(layer.cell.state_size))

    def pack(self, states):
        return states[0]

    def unpack(self, state):
        return [state]

    def zero_state(self, batch_size, dtype=tf.float32):
        return tf.nest.map_structure(
            lambda size: tf.zeros([batch_size, *tf.TensorShape(size).as_list()], dtype),
            self.state_size,
        )

    def run(self, inputs, mask, state):
        start = [tf.identity(part) for part in self.unpack(state)]
        # In graph mode, Keras loses track of a tensor once it has been a mask.
        mask = None if mask is None else tf.identity(mask)
        outputs, *final = self.layer(inputs, mask=mask, initial_state=start)
        # The identity drops the mask, which Keras would hand on to later layers.
        return tf.identity(outputs), self.pack(final)

    def __call__(self, inputs, state, scope=None):
        outputs, state = self.run(inputs[:, None], None, state)
        return outputs[:, 0], state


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


def scoped(name=None, default=None):
    """A layer name in the current scope that no other layer of this model has."""
    key, keys = open_scope(name, default), current("names").keys
    unique = re.sub(r"[^A-Za-z0-9_./-]", "_", key).lstrip("/_-")
    while unique in keys:
        unique += "_"
    keys[unique] = key
    return unique


def frozen(layer):
    """Keeps a layer from being trained. RLlib asks its variables, and not the layer itself."""
    owner = getattr(layer, "cell", layer)
    add_weight = owner.add_weight
    owner.add_weight = lambda *args, **kwargs: add_weight(*args, **{**kwargs, "trainable": False})
    return layer


def honouring_trainable(layer):
    return layer if layer.trainable else frozen(layer)


class FeedForwardModel(TFModelV2):
    """The inputs, heads and RLlib methods around a network without state."""

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Scale(tf.keras.layers.Layer):
    def build(self, input_shape):
        self.scale = self.add_weight("scale", [getattr(input_shape[-1], "value", input_shape[-1])])

    def call(self, x):
        return x * self.scale


def fc(x, size):
    return tf.keras.layers.Dense(
        size, name=scoped(default="dense"))(tied(x, current("input"))) if tf.is_tensor(x) else x


class Traps(FeedForwardModel):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        with new_model(obs):
            outputs, features = self._build_network(obs, num_outputs, model_config)
            if model_config["vf_share_layers"]:
                values = tf.keras.layers.Dense(
                    1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
            else:
                with layer_scope("value_function"):
                    values, _ = self._build_network(obs, 1, model_config)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options):
        x = honouring_trainable(tf.keras.layers.Dense(
            4, trainable=False, name=scoped(default="dense")))(obs)
        x = x * Weight([4], trainable=False, name=scoped("fixed"))(current("input"))
        places = tf.keras.layers.Embedding(
            2, 4, embeddings_initializer="glorot_uniform",
            name=scoped(default="EmbedSequence"))(tied(tf.range(2), current("input")))
        x = fc(x, 4) + tf.reduce_sum(places + fc(tf.eye(2), 4), 0)
        x = tf.keras.layers.Multiply()([
            tied(Scale()(x), current("input")),
            tied(tf.constant([[0.5, 1, 1, 2]]), current("input"))])
        for size in (4, 4):
            x = tf.keras.layers.Dense(
                size, trainable=False, name=scoped("fc_{}".format(size)))(tied(x, current("input")))
        # compat.v1, as a Keras initializer object repeats its first draw.
        xavier = tf.compat.v1.initializers.glorot_uniform()
        x = tf.matmul(
            x,
            weight_from(
                initializer=xavier([4, 4]), name=scoped(default="variable"))(current("input")))
        return tf.keras.layers.Dense(
            num_outputs, name=scoped(default="dense"))(tied(x, current("input"))), x


class Reused(FeedForwardModel):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, features = self._build_network(obs, num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(obs, 1, model_config, scope="value_function/")
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options, scope=""):
        x = tf.keras.layers.Dense(5, name=numbered("own"))(
            tf.keras.layers.Dense(5, name=numbered("own"))(obs))
        dense = tf.keras.layers.Dense(5, activation=tf.tanh, name=scope + "twice/dense")
        dense_1 = tf.keras.layers.Dense(5, name=scope + "twice/dense_1")
        with tf.name_scope("twice"):
            x = dense_1(dense(x))
        with tf.name_scope("twice"):
            x = dense(x)
            x = dense_1(x)
        cell = Recurrence(tf.keras.layers.GRU(
            3, recurrent_initializer="glorot_uniform",
            bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 3)), reset_after=False,
            return_sequences=True, return_state=True, zero_output_for_mask=True))
        state = cell.zero_state(tf.shape(x)[0], tf.float32)
        with tf.name_scope("steps"):
            for step in range(2):
                output, state = cell(x, state)
        return tf.keras.layers.Dense(num_outputs)(output), output
