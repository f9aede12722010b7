"""Sonnet 1: stock modules, cores, and a module of the user's that is called twice."""
import collections
import contextlib
import functools
import re

import numpy as np
import tensorflow as tf
from ray.rllib.models.modelv2 import restore_original_dimensions
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.sample_batch import SampleBatch


class SonnetLSTMCell(tf.keras.layers.Layer):
    """An LSTM cell that can normalise all its gates together. Its state is [h, c]."""

    def __init__(self, units, forget_bias=1.0, use_layer_norm=False, **kwargs):
        super().__init__(**kwargs)
        self.forget_bias, self.use_layer_norm = forget_bias, use_layer_norm
        self.units, self.output_size = int(units), tf.TensorShape([units])
        self.state_size = [self.output_size, self.output_size]

    def build(self, shape):
        rows, width = int(shape[-1]) + self.units, 4 * self.units

        def weight(name, *size):
            initializer = tf.keras.initializers.TruncatedNormal(stddev=rows**-0.5)
            return self.add_weight(name, size, initializer=initializer)

        self.w_gates, self.b_gates = weight("w_gates", rows, width), weight("b_gates", width)
        if self.use_layer_norm:
            self.gamma = self.add_weight("gamma", [width], initializer="ones")
            self.beta = self.add_weight("beta", [width], initializer="zeros")

    def call(self, inputs, states):
        h, c = states
        gates = tf.matmul(tf.concat([inputs, h], 1), self.w_gates)
        if self.use_layer_norm:
            mean, variance = tf.nn.moments(gates, [1], keepdims=True)
            gates = tf.nn.batch_normalization(gates, mean, variance, self.beta, self.gamma, 1e-5)
        i, j, f, o = tf.split(gates + self.b_gates, 4, axis=1)
        c = tf.sigmoid(f + self.forget_bias) * c + tf.sigmoid(i) * tf.tanh(j)
        h = tf.tanh(c) * tf.sigmoid(o)
        return h, [h, c]


class SonnetGRUCell(tf.keras.layers.Layer):
    """A GRU cell whose update gate weighs the candidate, not the old state."""

    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = int(units)
        self.output_size = self.state_size = tf.TensorShape([units])

    def build(self, shape):
        sizes = {"w": [int(shape[-1]), self.units], "u": [self.units] * 2, "b": [self.units]}
        self.gates = {
            gate: [self.add_weight(part + gate, size) for part, size in sizes.items()]
            for gate in "zrh"
        }

    def call(self, inputs, states):
        def affine(gate, state):
            w, u, b = self.gates[gate]
            return tf.matmul(inputs, w) + tf.matmul(state, u) + b

        h = states[0]
        update, reset = tf.sigmoid(affine("z", h)), tf.sigmoid(affine("r", h))
        h = (1 - update) * h + update * tf.tanh(affine("h", reset * h))
        return h, [h]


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


class SonnetBatchNorm(UpdatingBatchNormalization):
    """Uses the batch's own statistics outside training too, unless told not to."""

    def __init__(self, **kwargs):
        super().__init__(fused=False, **kwargs)

    def call(self, inputs, is_training, test_local_stats=True):
        outputs = super().call(inputs, training=is_training)
        mean, variance = tf.nn.moments(inputs, list(range(len(inputs.shape) - 1)))
        local = tf.nn.batch_normalization(
            inputs, mean, variance, self.beta, self.gamma, self.epsilon
        )
        return tf.where(test_local_stats, local, outputs)


def numbered(name):
    """Keras needs each layer's name to be unique, where TensorFlow 1 had scopes."""
    return name and name + "__" + str(tf.keras.backend.get_uid(name))


def new_layer(layer_class, *args, name, **kwargs):
    return layer_class(*args, name=numbered(name), **kwargs)


def mlp(
    output_sizes,
    activation=tf.nn.relu,
    activate_final=False,
    use_bias=True,
    name="mlp",
    **kwargs,
):
    """Dense layers in a row, as one function. `kwargs` are initializers and regularizers."""
    layers, sizes = [], list(output_sizes)
    for index, size in enumerate(sizes):
        own = activation if activate_final or index + 1 < len(sizes) else None
        settings = {"name": f"{name}/linear_{index}", **sonnet_weights(**kwargs)}
        layers.append(new_layer(tf.keras.layers.Dense, size, own, use_bias, **settings))
    return in_turn(layers)


LSTMState = collections.namedtuple("LSTMState", ["hidden", "cell"])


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


def run_rnn(cell, inputs, sequence_length=None, initial_state=None):
    """Returns the outputs, zero past each sequence's end, and the state at that end."""
    mask = None
    if sequence_length is not None:
        mask = tf.sequence_mask(tf.cast(sequence_length, tf.int32), tf.shape(inputs)[1])
    if initial_state is None:
        initial_state = cell.zero_state(tf.shape(inputs)[0])
    outputs, final = cell.run(inputs, mask, initial_state)
    return outputs, final


def run_sonnet_lstm(layer, inputs):
    """Returns the outputs, zero past each sequence's end, and the state at that end."""
    mask = None
    outputs, hidden, cell = layer(inputs, mask=mask)
    return tf.identity(outputs), LSTMState(hidden, cell)  # The identity drops the mask.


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


class Module:
    """A block of layers that uses the same weights each time it is called."""

    def __init__(self, name=None):
        with layer_scope(None, name or type(self).__name__) as self._scope:
            pass

    def __call__(self, *args, **kwargs):
        with layer_scope(self._scope):
            return self._build(*args, **kwargs)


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


class Film(Module):
    def __init__(self):
        super(Film, self).__init__(name="film")

    def _build(self, image, context):
        gain = shared(tf.keras.layers.Dense(
            int(image.get_shape()[3]), **sonnet_weights(), name=scoped(default="linear")))(context)
        return image * (1 + gain[:, None, None])


class Grounded(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        unpacked_obs = restore_original_dimensions(obs, obs_space)

        with new_model(obs):
            outputs, features = self._build_network(unpacked_obs, num_outputs, model_config)
            if model_config["vf_share_layers"]:
                values = tf.keras.layers.Dense(
                    1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
            else:
                with layer_scope("value_function"):
                    values, _ = self._build_network(unpacked_obs, 1, model_config)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options):
        words = shared(tf.keras.layers.Embedding(
            5, 3, embeddings_initializer=tf.random_normal_initializer(stddev=1.0),
            name=scoped(default="embed")))(tf.cast(obs["mission"], tf.int32))
        _, final = run_sonnet_lstm(
            shared(tf.keras.layers.RNN(
                SonnetLSTMCell(4, use_layer_norm=True), return_sequences=True, return_state=True,
                zero_output_for_mask=True, name=scoped(default="lstm"))),
            words)
        # compat.v1, as a Keras initializer object repeats its first draw.
        initializers = {"b": tf.compat.v1.initializers.truncated_normal(stddev=0.1)}
        image = shared(tf.keras.layers.Conv2D(
            3, 2, **sonnet_weights(initializers), padding="valid",
            name=scoped(default="conv2d")))(obs["image"])
        film = Film()
        image = film(tf.nn.relu(film(image, final.hidden)), final.cell)
        features = tf.keras.layers.Flatten()(shared(
            tf.keras.layers.GroupNormalization(
                groups=1, epsilon=1e-5,
                name=scoped(default="layer_norm")))(shared(
                    tf.keras.layers.Conv2D(
                        2, 3, **sonnet_weights(), padding="same", strides=2,
                        name=scoped(default="conv2d")))(image)))
        return shared(tf.keras.layers.Dense(
            num_outputs, **sonnet_weights(), name=scoped(default="out")))(features), features

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs_flat"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class SonnetMemory(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        self.state_init = [np.zeros(4, np.float32)]
        state_in = [tf.keras.Input((4,))]
        count = tf.shape(seq_lens)[0]
        steps = tf.reshape(obs, [count, -1, 5])
        steps = batch_apply(mlp([6, 3], activation=tf.tanh, activate_final=True), steps)
        outputs, final = run_rnn(
            Recurrence(tf.keras.layers.RNN(
                SonnetGRUCell(4), return_sequences=True, return_state=True,
                zero_output_for_mask=True)),
            steps, sequence_length=seq_lens, initial_state=state_in[0])
        state_out = [final]
        features = merge_dims(outputs, start=0, size=2)
        logits = tf.keras.layers.Dense(num_outputs, **sonnet_weights())(features)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model([inputs, seq_lens, *state_in], [logits, values, *state_out])

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Whitened(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"free_log_std": False, "use_lstm": False, "vf_share_layers": True}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model needs {needed}.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        is_training = tf.keras.Input((), dtype=tf.bool, name="is_training")

        outputs, features = self._build_network(
            {"obs": obs, "is_training": is_training[0]}, num_outputs, model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        self.base_model = tf.keras.Model([obs, is_training], [outputs, values])

    def _build_network(self, input_dict, num_outputs, options):
        features = SonnetBatchNorm(scale=False, momentum=0.5)(
            input_dict["obs"], input_dict["is_training"])
        return tf.keras.layers.Dense(num_outputs, **sonnet_weights())(features), features

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(
            [input_dict["obs"], tf.reshape(self._is_training, [1])])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])

    def __call__(self, input_dict, state=None, seq_lens=None):
        # `forward` is handed a copy of the batch, which has lost this flag.
        if isinstance(input_dict, SampleBatch):
            self._is_training = input_dict.is_training
        else:  # Tracing leaves a plain dict, which holds actions only in training.
            self._is_training = input_dict.get("is_training", "actions" in input_dict)
        return super().__call__(input_dict, state, seq_lens)
