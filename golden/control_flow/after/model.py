"""Recurrences written with tf.scan and tf.while_loop, and tf.cond and tf.map_fn over closures."""
import collections
import contextlib
import re

import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.sample_batch import SampleBatch


class ControlFlow(tf.keras.layers.Layer):
    """Runs an operation on real tensors, and holds the models that it calls."""

    def __init__(self, operation, bodies, **kwargs):
        super().__init__(autocast=False, **kwargs)
        self.operation, self.bodies = operation, bodies

    def __call__(self, inputs, *args, **kwargs):
        # In graph mode, Keras takes a constant only from an operation on one of its own tensors.
        inputs = tf.nest.pack_sequence_as(inputs, tf.identity_n(tf.nest.flatten(inputs)))
        return super().__call__(inputs, *args, **kwargs)

    def call(self, inputs):
        return self.operation(*inputs)


def tensors_in(structure):
    return [x for x in tf.nest.flatten(structure) if tf.is_tensor(x)]


def build_body(function, arguments, captured):
    """Returns `function` as a model, and a way to call that on all its tensors."""
    inputs = [tf.keras.Input(())]  # The first ties constant results to the model.

    def stand_in(x):
        if not tf.is_tensor(x):
            return x
        inputs.append(tf.keras.Input(x.shape, 1, dtype=x.dtype))  # Keras wants a batch axis.
        return inputs[-1][0]

    arguments, captured = tf.nest.map_structure(stand_in, (arguments, captured))
    with in_force("input", inputs[0]):
        result = function(*arguments, **captured)
    outputs = [tf.identity_n([x, inputs[0]])[0] for x in tf.nest.flatten(result)]
    model = tf.keras.Model(inputs, outputs)

    def call(*tensors):
        outputs = model([tf.zeros([1]), *(x[None] for x in tensors_in(tensors))])
        return tf.nest.pack_sequence_as(result, tf.nest.flatten(outputs))

    return model, call


def cond(predicate, true_fn, false_fn, **captured):
    """`tf.cond`, where `captured` holds what the two functions use from around them."""
    if_true, call_true = build_body(true_fn, [], captured)
    if_false, call_false = build_body(false_fn, [], captured)

    def run(predicate, *outer):
        return tf.cond(predicate, lambda: call_true(outer), lambda: call_false(outer))

    return ControlFlow(run, [if_true, if_false])([predicate, *tensors_in(captured)])


def scan(function, elements, initializer, **captured):
    """`tf.scan`, where `captured` holds what the function uses from around it."""
    initializer = tf.nest.map_structure(tf.identity, initializer)
    first = tf.nest.map_structure(lambda x: x[0], elements)
    body, call = build_body(function, [initializer, first], captured)

    def run(elements, initializer, *outer):
        return tf.scan(lambda carry, element: call(carry, element, outer), elements, initializer)

    return ControlFlow(run, [body])([elements, initializer, *tensors_in(captured)])


def scan_from_first(function, elements, **captured):
    """`scan` that starts from the first element."""
    first = tf.nest.map_structure(lambda x: x[0], elements)
    rest = scan(function, tf.nest.map_structure(lambda x: x[1:], elements), first, **captured)
    return tf.nest.map_structure(lambda a, b: tf.concat([a[None], b], 0), first, rest)


def map_fn(function, elements, dtype=None, **captured):
    """`tf.map_fn`, where `captured` holds what the function uses from around it."""
    first = tf.nest.map_structure(lambda x: x[0], elements)
    body, call = build_body(function, [first], captured)

    def run(elements, *outer):
        return tf.map_fn(lambda element: call(element, outer), elements, fn_output_signature=dtype)

    return ControlFlow(run, [body])([elements, *tensors_in(captured)])


class Rows(collections.namedtuple("Rows", ["values"])):
    """A tensor array that is full."""

    def read(self, index):
        return tf.gather(self.values, index)

    def stack(self):
        return self.values


class TensorArray:
    """An empty tensor array: to unstack a tensor into, or for `while_loop` to write once a step."""

    def __init__(self, dtype, size=0, dynamic_size=False):
        self.dtype, self.size, self.dynamic_size = dtype, tf.identity(size), dynamic_size

    def write(self, index, value):
        self.shape = value.shape
        return index, value


def while_loop(condition, body, loop_vars, **captured):
    """`tf.while_loop`, where `captured` holds what the two functions use from around them."""
    arrays = {i: part for i, part in enumerate(loop_vars) if isinstance(part, TensorArray)}
    start = [
        part if i in arrays else tf.nest.map_structure(tf.identity, part)
        for i, part in enumerate(loop_vars)
    ]
    test_model, test = build_body(condition, start, captured)
    step_model, step = build_body(body, start, captured)

    def step_and_write(state, outer):
        new = step([part for i, part in enumerate(state) if i not in arrays], outer)
        return [state[i].write(*part) if i in arrays else part for i, part in enumerate(new)]

    def run(*tensors):
        given = iter(tensors)
        state = tf.nest.map_structure(lambda x: next(given) if tf.is_tensor(x) else x, start)
        for i, array in arrays.items():
            size, grows = next(given), array.dynamic_size
            state[i] = tf.TensorArray(array.dtype, size, grows, element_shape=array.shape)
        outer = list(given)
        state = tf.while_loop(
            lambda *now: test([part for i, part in enumerate(now) if i not in arrays], outer),
            lambda *now: step_and_write(now, outer),
            state,
        )
        return [part.stack() if i in arrays else part for i, part in enumerate(state)]

    sizes = [array.size for array in arrays.values()]
    final = ControlFlow(run, [test_model, step_model])(tensors_in([start, sizes, captured]))
    return [Rows(part) if i in arrays else part for i, part in enumerate(final)]


def numbered(name):
    """Keras needs each layer's name to be unique, where TensorFlow 1 had scopes."""
    return name and name + "__" + str(tf.keras.backend.get_uid(name))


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


def where_rows(condition, x, y):
    """`tf.where`, except that a vector of conditions picks whole rows."""
    if len(condition.shape) == 1:
        condition = tf.reshape(condition, [-1] + [1] * (len(x.shape) - 1))
    return tf.where(condition, x, y)


class RecurrentModel(RecurrentNetwork):
    """The inputs, heads and RLlib methods around a network with its own state."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        self.seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        logits, features = self._build_network(obs, num_outputs, model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, self.seq_lens, *self.state_in], [logits, values, *self.state_out])

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Scanned(RecurrentModel):
    def _build_network(self, obs, num_outputs, options):
        self.state_init = [np.zeros(4, np.float32)]
        self.state_in = [tf.keras.Input((4,))]
        steps = tf.transpose(
            add_time_dimension(obs, seq_lens=self.seq_lens), [1, 0, 2])
        alive = tf.transpose(tf.sequence_mask(self.seq_lens, tf.shape(steps)[0]))
        feedback = Weight([4, 4], name="feedback")(steps)

        def step(state, inputs, feedback):
            x, is_alive = inputs
            new = tf.tanh(
                tf.keras.layers.Dense(4, name=numbered("drive"))(x) + tf.matmul(state, feedback))
            return where_rows(is_alive, new, state)

        states = scan(step, (steps, alive), self.state_in[0], feedback=feedback)
        self.state_out = [states[-1]]
        features = tf.reshape(tf.transpose(states, [1, 0, 2]), [-1, 4])
        return tf.keras.layers.Dense(num_outputs)(features), features


class Looped(RecurrentModel):
    def _build_network(self, obs, num_outputs, options):
        cell = Recurrence(tf.keras.layers.GRU(
            4, recurrent_initializer="glorot_uniform",
            bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 4)), reset_after=False,
            return_sequences=True, return_state=True, zero_output_for_mask=True))
        self.state_init = [np.zeros(4, np.float32)]
        self.state_in = [tf.keras.Input((4,))]
        steps = add_time_dimension(obs, seq_lens=self.seq_lens)
        count, lengths = tf.shape(steps)[1], self.seq_lens

        def step(t, state, outputs, count, steps, lengths):
            output, new = cell(steps[:, t], state)
            return t + 1, where_rows(t < lengths, new, state), outputs.write(t, output)

        _, final, outputs = while_loop(
            lambda t, state, outputs, count, steps, lengths: t < count, step,
            [0, self.state_in[0], TensorArray(tf.float32, size=count)], count=count, steps=steps,
            lengths=lengths)
        self.state_out = [final]
        features = tf.reshape(tf.transpose(outputs.stack(), [1, 0, 2]), [-1, 4])
        return tf.keras.layers.Dense(num_outputs)(features), features


class Branches(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        is_training = tf.keras.Input((), dtype=tf.bool, name="is_training")
        input_dict = {"obs": obs, "is_training": is_training[0]}

        with new_model(obs):
            outputs, features = self._build_network(input_dict, num_outputs, model_config)
            if model_config["vf_share_layers"]:
                values = tf.keras.layers.Dense(
                    1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
            else:
                with layer_scope("value_function"):
                    values, _ = self._build_network(input_dict, 1, model_config)
        self.base_model = tf.keras.Model([obs, is_training], [outputs, values])

    def _build_network(self, input_dict, num_outputs, options):
        rows = input_dict["obs"]
        scale = weight_from(
            initializer=tf.random.uniform([4], 0.5, 1.5), name=scoped("scale"))(current("input"))
        rows = scan_from_first(
            lambda mean, row: mean * Weight([4], name=scoped("decay"))(current("input")) + row,
            tf.transpose(rows, [1, 0, 2]))
        rows = tf.transpose(rows, [1, 0, 2])
        pooled = map_fn(lambda row, scale: tf.reduce_max(row * scale, 0), rows, scale=scale)
        features = cond(
            input_dict["is_training"],
            lambda pooled: tf.keras.layers.Dense(4, name=scoped(default="dense"))(pooled),
            lambda pooled: pooled * 0.5,
            pooled=pooled)
        return tf.keras.layers.Dense(num_outputs, name=scoped(default="dense"))(features), features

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
