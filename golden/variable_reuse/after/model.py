"""Variables shared by scope name: inside one model, and between policies."""
import contextlib
import re

import tensorflow as tf
from ray.rllib.evaluation.rollout_worker import get_global_worker
from ray.rllib.models.modelv2 import restore_original_dimensions
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


def tied(value, anchor):
    """`value` as a tensor that Keras records, by hanging it on a model's input."""
    return tf.identity_n([value, tf.nest.flatten(anchor)[0]])[0]


def drawn(anchor, function, shape, *args, **kwargs):
    """A random draw on each forward pass, though its shape may be a constant."""
    sizes = shape if tf.is_tensor(shape) else tf.stack(list(shape) or tf.range(0))
    noise = function(tied(sizes, anchor), *args, **kwargs)
    return tf.ensure_shape(noise, tf.zeros(shape).shape)


class Weight(tf.keras.layers.Layer):
    """One variable, which Keras tracks once it is called on a tensor of the model."""

    def __init__(self, shape, initializer=None, regularizer=None, dtype="float32", **kwargs):
        super().__init__(dtype=dtype, **kwargs)
        self.arguments = tf.TensorShape(shape).as_list(), self.dtype, initializer, regularizer

    def build(self, _):
        self.value = self.add_weight("value", *self.arguments, trainable=self.trainable)

    def call(self, anchor):
        return tf.identity(self.value)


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


class StackedRecurrence(Recurrence):
    """Feeds each recurrence with the outputs of the one before."""

    def __init__(self, cells):
        self.cells = list(cells)
        self.output_size = self.cells[-1].output_size
        self.state_size = tuple(cell.state_size for cell in self.cells)

    def run(self, inputs, mask, state):
        final = []
        for index, cell in enumerate(self.cells):
            inputs, part = cell.run(inputs, mask, state[index])
            final.append(part)
        return inputs, tuple(final)


class ScopedRecurrence(Recurrence):
    """Runs a recurrence inside a scope."""

    def __init__(self, cell, name, default=None):
        self.cell, self.output_size, self.state_size = cell, cell.output_size, cell.state_size
        self.name, self.default = name, default

    def run(self, inputs, mask, state):
        with layer_scope(self.name, self.default):
            return self.cell.run(inputs, mask, state)


class SharedRecurrence(Recurrence):
    """Uses the weights of the first cell that first ran under the same scoped name."""

    def __init__(self, cell, default, name=None):
        self.cell, self.output_size, self.state_size = cell, cell.output_size, cell.state_size
        self.name, self.default = name, default

    def run(self, inputs, mask, state):
        layer = self.cell.layer
        if not layer.built:
            current("names").keys[layer.name] = open_scope(self.name, self.default)
            shared(layer)
        return self.cell.run(inputs, mask, state)


def scoped_stack(cells):
    """A `StackedRecurrence` that gives each cell a scope of its own."""
    cells = [ScopedRecurrence(cell, f"cell_{index}") for index, cell in enumerate(cells)]
    return ScopedRecurrence(StackedRecurrence(cells), None, "multi_rnn_cell")


def run_rnn(cell, inputs, sequence_length=None, initial_state=None):
    """Returns the outputs, zero past each sequence's end, and the state at that end."""
    mask = None
    if sequence_length is not None:
        mask = tf.sequence_mask(tf.cast(sequence_length, tf.int32), tf.shape(inputs)[1])
    if initial_state is None:
        initial_state = cell.zero_state(tf.shape(inputs)[0])
    outputs, final = cell.run(inputs, mask, initial_state)
    return outputs, final


def run_rnn_steps(cell, inputs, sequence_length=None, initial_state=None):
    """`run_rnn` for a list with one tensor per step."""
    outputs, final = run_rnn(cell, tf.stack(inputs, 1), sequence_length, initial_state)
    return tf.unstack(outputs, len(inputs), axis=1), final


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


class SharedLayers:
    """The layers that several policies train together, each as one object."""

    def __init__(self):
        self.layers = {}
        self.model_names = {}  # by policy

    def share(self, layer, key=None):
        """`layer`, or the one that was shared earlier under the same name or key."""
        return self.layers.setdefault(key or layer.name, layer)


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


def template(name, function):
    """`function`, with the same weights in each call."""
    scope = None

    def call(*args, **kwargs):
        nonlocal scope
        with layer_scope(scope, name) as scope:
            return function(*args, **kwargs)

    return call


def frozen(layer):
    """Keeps a layer from being trained. RLlib asks its variables, and not the layer itself."""
    owner = getattr(layer, "cell", layer)
    add_weight = owner.add_weight
    owner.add_weight = lambda *args, **kwargs: add_weight(*args, **{**kwargs, "trainable": False})
    return layer


def tower(x, activation):
    x = shared(tf.keras.layers.Dense(
        5, activation=activation, kernel_initializer=scope_initializer(),
        name=scoped(default="dense")))(x)
    gain = shared(
        Weight([5], initializer=tf.ones_initializer(), name=scoped("gain")))(current("input"))
    return shared(tf.keras.layers.Dense(
        5, kernel_initializer=scope_initializer(), name=scoped(default="dense")))(x * gain)


def read(x):
    cell = scoped_stack([SharedRecurrence(
        Recurrence(tf.keras.layers.SimpleRNN(
            3, kernel_initializer=scope_initializer(), recurrent_initializer=scope_initializer(),
            return_sequences=True, return_state=True, zero_output_for_mask=True)),
        "basicrnncell")])
    return run_rnn_steps(ScopedRecurrence(cell, "rnn"), [x])[0][0]


class Siamese(TFModelV2):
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
        left, right = obs
        with layer_scope("tower"):
            left = tower(left, tf.nn.relu)
        with layer_scope("tower"):
            right = tower(right, tf.nn.tanh)
        with initializing_scope("reader", tf.ones_initializer()):
            left, right = read(left), read(right)
        with layer_scope("mix"):
            a = shared(tf.keras.layers.Dense(
                3, kernel_initializer=scope_initializer(), name=scoped("shared")))(left)
            b = shared(tf.keras.layers.Dense(
                3, kernel_initializer=scope_initializer(), name=scoped("shared")))(right)
        squash = template(
            "squash",
            lambda x: shared(tf.keras.layers.Dense(
                2, activation=tf.tanh, kernel_initializer=scope_initializer(),
                name=scoped(default="dense")))(x))
        noise = drawn(current("input"), tf.random.normal, [4], stddev=0.1)
        features = tf.concat([squash(a), squash(b)], 1) + noise
        return shared(tf.keras.layers.Dense(
            num_outputs, kernel_initializer=scope_initializer(),
            name=scoped(default="dense")))(features), features

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs_flat"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Teammate(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"free_log_std": False, "use_lstm": False, "vf_share_layers": True}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model needs {needed}.")
        self._shared = shared_layers_for(self.name)
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, features = self._build_network(obs, num_outputs, model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options):
        features = self._shared.share(frozen(
            tf.keras.layers.Dense(
                6, activation=tf.nn.tanh, name="team/eyes")))(obs)
        return tf.keras.layers.Dense(num_outputs, name="own")(features), features

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])
