"""Cells that Keras lacks, wrappers, packed state, and state in an order of its own."""
import collections
import contextlib
import re

import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.sample_batch import SampleBatch


class ExtendedLSTMCell(tf.keras.layers.Layer):
    """An LSTM cell with optional peepholes, clipping and projection. Its state is [h, c]."""

    def __init__(
        self,
        units,
        use_peepholes=False,
        cell_clip=None,
        initializer=None,
        num_proj=None,
        proj_clip=None,
        forget_bias=1.0,
        activation=None,
        **kwargs,
    ):
        super().__init__(**kwargs)
        self.units, self.use_peepholes, self.num_proj = int(units), use_peepholes, num_proj
        self.cell_clip, self.proj_clip, self.forget_bias = cell_clip, proj_clip, forget_bias
        self.initializer = initializer
        self.activation = tf.keras.activations.get(activation or "tanh")
        self.output_size = int(num_proj or units)
        self.state_size = [self.output_size, self.units]

    def build(self, shape):
        def weight(name, *size):
            return self.add_weight(name, size, initializer=self.initializer)

        self.kernel = weight("kernel", int(shape[-1]) + self.output_size, 4 * self.units)
        self.bias = self.add_weight("bias", [4 * self.units], initializer="zeros")
        if self.use_peepholes:
            self.w_f_diag = weight("w_f_diag", self.units)
            self.w_i_diag = weight("w_i_diag", self.units)
            self.w_o_diag = weight("w_o_diag", self.units)
        if self.num_proj:
            self.projection = weight("projection", self.units, self.output_size)

    def call(self, inputs, states):
        h, c = states
        gates = tf.matmul(tf.concat([inputs, h], 1), self.kernel) + self.bias
        i, j, f, o = tf.split(gates, 4, axis=1)
        if self.use_peepholes:
            i, f = i + self.w_i_diag * c, f + self.w_f_diag * c
        c = tf.sigmoid(f + self.forget_bias) * c + tf.sigmoid(i) * self.activation(j)
        if self.cell_clip is not None:
            c = tf.clip_by_value(c, -self.cell_clip, self.cell_clip)
        h = tf.sigmoid(o + self.w_o_diag * c if self.use_peepholes else o) * self.activation(c)
        if self.num_proj:
            h = tf.matmul(h, self.projection)
            if self.proj_clip is not None:
                h = tf.clip_by_value(h, -self.proj_clip, self.proj_clip)
        return h, [h, c]


class LayerNormLSTMCell(tf.keras.layers.Layer):
    """An LSTM cell that normalises each gate and its memory. Its state is [h, c]."""

    def __init__(
        self,
        units,
        forget_bias=1.0,
        activation=tf.tanh,
        layer_norm=True,
        norm_gain=1.0,
        norm_shift=0.0,
        dropout_keep_prob=1.0,
        **kwargs,
    ):
        super().__init__(**kwargs)
        self.forget_bias, self.activation, self.layer_norm = forget_bias, activation, layer_norm
        self.norm_gain, self.norm_shift, self.rate = norm_gain, norm_shift, 1 - dropout_keep_prob
        self.units = self.output_size = int(units)
        self.state_size = [self.units, self.units]

    def build(self, shape):
        def constant(name, value):
            return self.add_weight(name, [self.units], initializer=tf.constant_initializer(value))

        self.kernel = self.add_weight("kernel", [int(shape[-1]) + self.units, 4 * self.units])
        if not self.layer_norm:
            self.bias = self.add_weight("bias", [4 * self.units], initializer="zeros")
            return
        self.gammas, self.betas = [], []
        for part in ("input", "transform", "forget", "output", "state"):
            self.gammas.append(constant(part + "_gamma", self.norm_gain))
            self.betas.append(constant(part + "_beta", self.norm_shift))

    def normalize(self, x, part):
        if not self.layer_norm:
            return x
        mean, variance = tf.nn.moments(x, [1], keepdims=True)
        gamma, beta = self.gammas[part], self.betas[part]
        return tf.nn.batch_normalization(x, mean, variance, beta, gamma, 1e-12)

    def call(self, inputs, states):
        h, c = states
        gates = tf.matmul(tf.concat([inputs, h], 1), self.kernel)
        gates = tf.split(gates if self.layer_norm else gates + self.bias, 4, axis=1)
        i, j, f, o = (self.normalize(gate, part) for part, gate in enumerate(gates))
        j = tf.nn.dropout(self.activation(j), self.rate) if self.rate else self.activation(j)
        c = c * tf.sigmoid(f + self.forget_bias) + tf.sigmoid(i) * j
        c = self.normalize(c, 4)
        h = self.activation(c) * tf.sigmoid(o)
        return h, [h, c]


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


def scan(function, elements, initializer, **captured):
    """`tf.scan`, where `captured` holds what the function uses from around it."""
    initializer = tf.nest.map_structure(tf.identity, initializer)
    first = tf.nest.map_structure(lambda x: x[0], elements)
    body, call = build_body(function, [initializer, first], captured)

    def run(elements, initializer, *outer):
        return tf.scan(lambda carry, element: call(carry, element, outer), elements, initializer)

    return ControlFlow(run, [body])([elements, initializer, *tensors_in(captured)])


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


LSTMStateTuple = collections.namedtuple("LSTMStateTuple", ["c", "h"])


def zero_padding(steps, mask):
    if mask is None:
        return steps
    return tf.where(mask[(..., *[None] * (len(steps.shape) - 2))], steps, 0.0)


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


class LSTMRecurrence(Recurrence):
    """An LSTM whose state is (c, h), where Keras has [h, c]."""

    def pack(self, states):
        return LSTMStateTuple(*states[::-1])

    def unpack(self, state):
        return list(state)[::-1]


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


class PackedRecurrence(Recurrence):
    """Keeps a recurrence's states side by side in one tensor."""

    def __init__(self, cell):
        self.cell, self.output_size = cell, cell.output_size
        self.state_size = sum(tf.nest.flatten(cell.state_size))

    def run(self, inputs, mask, state):
        sizes = self.cell.state_size
        parts = tf.split(state, tf.nest.flatten(sizes), axis=1)
        outputs, final = self.cell.run(inputs, mask, tf.nest.pack_sequence_as(sizes, parts))
        return outputs, tf.concat(tf.nest.flatten(final), axis=1)


class ResidualRecurrence(Recurrence):
    """Adds a recurrence's inputs to its outputs."""

    def __init__(self, cell):
        self.cell, self.output_size, self.state_size = cell, cell.output_size, cell.state_size

    def run(self, inputs, mask, state):
        outputs, final = self.cell.run(inputs, mask, state)
        return outputs + zero_padding(inputs, mask), final


class DropoutRecurrence(Recurrence):
    """Drops out a recurrence's inputs and outputs, whether training or not."""

    def __init__(self, cell, input_keep_prob=1.0, output_keep_prob=1.0):
        self.cell, self.output_size, self.state_size = cell, cell.output_size, cell.state_size
        self.input_keep_prob, self.output_keep_prob = input_keep_prob, output_keep_prob

    def run(self, inputs, mask, state):
        outputs, final = self.cell.run(tf.nn.dropout(inputs, 1 - self.input_keep_prob), mask, state)
        return tf.nn.dropout(outputs, 1 - self.output_keep_prob), final


def run_rnn(cell, inputs, sequence_length=None, initial_state=None, time_major=False):
    """Returns the outputs, zero past each sequence's end, and the state at that end."""
    if time_major:
        inputs = tf.transpose(inputs, [1, 0, 2])
    mask = None
    if sequence_length is not None:
        mask = tf.sequence_mask(tf.cast(sequence_length, tf.int32), tf.shape(inputs)[1])
    if initial_state is None:
        initial_state = cell.zero_state(tf.shape(inputs)[0])
    outputs, final = cell.run(inputs, mask, initial_state)
    return tf.transpose(outputs, [1, 0, 2]) if time_major else outputs, final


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


def cells_in(cell):
    yield cell
    for part in tf.nest.flatten(list(vars(cell).values())):
        if isinstance(part, Recurrence):
            yield from cells_in(part)


class SteppedRecurrence(Recurrence):
    """Runs `self(inputs, state)` on each step, and holds the state past a sequence's end."""

    def run(self, inputs, mask, state):
        # The step is a model of its own, so it must be handed the tensors that the cells hold.
        cells = list(cells_in(self))
        outer = [{key: x for key, x in vars(cell).items() if tensors_in(x)} for cell in cells]

        def hold(tensors):
            for index, cell in enumerate(cells):
                vars(cell).update(tensors[index])

        def step(carry, element, held):
            hold(held)
            (zeros, *old), (x, live) = carry, element
            new = tf.nest.flatten(self(x, tf.nest.pack_sequence_as(state, old)))
            past_end = [tf.zeros_like(zeros), *old]
            return [where_rows(live, part, past_end[index]) for index, part in enumerate(new)]

        def swap_time(x):
            return tf.transpose(x, [1, 0, *range(2, len(x.shape))])

        if mask is None:
            mask = tf.ones(tf.shape(inputs)[:2], tf.bool)
        zeros = tf.zeros([tf.shape(inputs)[0], *tf.TensorShape(self.output_size)])
        start = [zeros, *tf.nest.flatten(state)]
        outputs, *states = scan(step, [swap_time(inputs), swap_time(mask)], start, held=outer)
        hold(outer)
        return swap_time(outputs), tf.nest.pack_sequence_as(state, [part[-1] for part in states])


def map_hidden(function, state, *others):
    """Applies `function` to each part of a state, except for an LSTM's memory."""
    if isinstance(state, LSTMStateTuple):
        return LSTMStateTuple(state.c, function(state.h, *(other.h for other in others)))
    if isinstance(state, tuple):
        rows = ([part, *(other[index] for other in others)] for index, part in enumerate(state))
        return tuple(map_hidden(function, *row) for row in rows)
    return function(state, *others)


class StateDropoutRecurrence(SteppedRecurrence):
    """Drops out a recurrence's state after each step."""

    def __init__(self, cell, keep_prob):
        self.cell, self.output_size, self.state_size = cell, cell.output_size, cell.state_size
        self.keep_prob = keep_prob

    def __call__(self, inputs, state, scope=None):
        outputs, state = self.cell(inputs, state)
        return outputs, map_hidden(lambda part: tf.nn.dropout(part, 1 - self.keep_prob), state)


class CustomCell(SteppedRecurrence):
    """A cell that defines `call` and perhaps `build`, or else `__call__`."""

    built, dtype, _own_scope = False, tf.float32, None

    def __init__(self, name=None, dtype=None, _reuse=None):
        pass

    def add_weight(self, name, shape=None, dtype=None, initializer=None):
        weight = weight_from(shape, initializer, dtype=dtype, name=scoped(name))
        return shared(weight)(current("input"))

    add_variable = add_weight

    def build(self, input_shape):
        pass

    def _enter(self, input_shape):
        """The scope in which each call finds the same weights."""
        self._own_scope = self._own_scope or ScopeName(scoped(default="cell") + "/")
        if not self.built:
            with layer_scope(self._own_scope):
                self.build(input_shape)
            self.built = True
        return layer_scope(self._own_scope)

    def __call__(self, inputs, state, scope=None):
        with self._enter(inputs.shape):
            return self.call(inputs, state)

    def run(self, inputs, mask, state):
        if type(self).__call__ is CustomCell.__call__:
            self._enter(inputs.shape[:1].concatenate(inputs.shape[2:]))
        with layer_scope(ScopeName(scoped(default="rnn") + "/")):
            return super().run(inputs, mask, state)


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
        is_training = tf.keras.Input((), dtype=tf.bool, name="is_training")
        self.seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        with new_model(inputs):
            logits, features = self._build_network(
                {"obs": obs, "is_training": is_training[0]}, num_outputs, model_config)
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, is_training, self.seq_lens, *self.state_in], [logits, values, *self.state_out])

    def forward(self, input_dict, state, seq_lens):
        self._extra_inputs = [tf.reshape(self._is_training, [1])]
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model(
            [inputs, *self._extra_inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])

    def __call__(self, input_dict, state=None, seq_lens=None):
        # `forward` is handed a copy of the batch, which has lost this flag.
        if isinstance(input_dict, SampleBatch):
            self._is_training = input_dict.is_training
        else:  # Tracing leaves a plain dict, which holds actions only in training.
            self._is_training = input_dict.get("is_training", "actions" in input_dict)
        return super().__call__(input_dict, state, seq_lens)


class RecurrentModel2(RecurrentNetwork):
    """The inputs, heads and RLlib methods around a network with its own state."""

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


def placeholders(sizes):
    return [tf.keras.Input((size,)) for size in sizes]


class Peepholes(RecurrentModel2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        self.seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        with new_model(inputs):
            logits, features = self._build_network(obs, num_outputs, model_config)
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, self.seq_lens, *self.state_in], [logits, values, *self.state_out])

    def _build_network(self, obs, num_outputs, options):
        cell = LSTMRecurrence(tf.keras.layers.RNN(
            ExtendedLSTMCell(
                6, use_peepholes=True, cell_clip=0.8, num_proj=3, proj_clip=0.4, forget_bias=0.7,
                activation=tf.nn.softsign),
            return_sequences=True, return_state=True, zero_output_for_mask=True,
            name=scoped(default="keras_rnn")))
        self.state_init = [np.zeros(size, np.float32) for size in cell.state_size]
        self.state_in = placeholders(cell.state_size)
        steps = tf.transpose(
            add_time_dimension(obs, seq_lens=self.seq_lens), [1, 0, 2])
        outputs, final = run_rnn(
            cell, steps, sequence_length=self.seq_lens,
            initial_state=LSTMStateTuple(*self.state_in), time_major=True)
        self.state_out = list(final)
        features = tf.reshape(tf.transpose(outputs, [1, 0, 2]), [-1, cell.output_size])
        return shared(
            tf.keras.layers.Dense(num_outputs, name=scoped(default="dense")))(features), features


class Wrapped(RecurrentModel):
    def _build_network(self, input_dict, num_outputs, options):
        keep = tf.where(input_dict["is_training"], 0.75, 1.0)
        cell = StackedRecurrence([
            ResidualRecurrence(LSTMRecurrence(tf.keras.layers.RNN(
                LayerNormLSTMCell(5), return_sequences=True, return_state=True,
                zero_output_for_mask=True, name=scoped(default="keras_rnn")))),
            DropoutRecurrence(
                Recurrence(tf.keras.layers.GRU(
                    5, recurrent_initializer="glorot_uniform",
                    bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 5)),
                    reset_after=False, return_sequences=True, return_state=True,
                    zero_output_for_mask=True, name=scoped(default="keras_gru"))),
                output_keep_prob=keep),
            Recurrence(tf.keras.layers.SimpleRNN(
                4, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
                zero_output_for_mask=True, name=scoped(default="keras_simple_rnn"))),
        ])
        self.state_init = [np.zeros(size, np.float32) for size in (5, 5, 5, 4)]
        self.state_in = placeholders([5, 5, 5, 4])
        gru, h, c, plain = self.state_in
        outputs, final = run_rnn(
            cell, add_time_dimension(input_dict["obs"], seq_lens=self.seq_lens),
            sequence_length=self.seq_lens, initial_state=(LSTMStateTuple(c, h), gru, plain))
        self.state_out = [final[1], final[0].h, final[0].c, final[2]]
        features = tf.reshape(outputs, [-1, 4])
        return shared(
            tf.keras.layers.Dense(num_outputs, name=scoped(default="dense")))(features), features


class Packed(RecurrentModel2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        self.seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        with new_model(inputs):
            logits, features = self._build_network(obs, num_outputs, model_config)
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, self.seq_lens, *self.state_in], [logits, values, *self.state_out])
        # Old RLlib started from zeros, whatever `state_init` held.
        self.state_init = [np.zeros(part.shape.as_list()[1:], np.float32) for part in self.state_in]

    def _build_network(self, obs, num_outputs, options):
        cells = [
            PackedRecurrence(LSTMRecurrence(tf.keras.layers.LSTM(
                4, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
                zero_output_for_mask=True, name=scoped(default="keras_lstm")))),
            Recurrence(tf.keras.layers.GRU(
                3, recurrent_initializer="glorot_uniform",
                bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 3)),
                reset_after=False, return_sequences=True, return_state=True,
                zero_output_for_mask=True, name=scoped(default="keras_gru")))]
        cell = PackedRecurrence(StackedRecurrence(cells))
        self.state_init = [np.ones(cell.state_size, np.float32)]
        self.state_in = placeholders([cell.state_size])
        outputs, final = run_rnn(
            cell, add_time_dimension(obs, seq_lens=self.seq_lens),
            sequence_length=self.seq_lens, initial_state=self.state_in[0])
        self.state_out = [final]
        features = tf.reshape(outputs, [-1, 3])
        return shared(
            tf.keras.layers.Dense(num_outputs, name=scoped(default="dense")))(features), features


class Leaky(CustomCell):
    """A cell of the user's own, which holds a tensor and makes variables in both usual ways."""

    def __init__(self, units, leak, reuse=None):
        super(Leaky, self).__init__(_reuse=reuse)
        self.units, self.leak = units, leak

    @property
    def state_size(self):
        return self.units

    @property
    def output_size(self):
        return self.units

    def build(self, shape):
        self.drive = self.add_variable("drive", [getattr(shape[1], "value", shape[1]), self.units])
        self.built = True

    def call(self, inputs, state):
        bias = shared(Weight([self.units], name=scoped("bias")))(current("input"))
        new = tf.tanh(tf.matmul(inputs, self.drive) + tf.matmul(state, self.leak) + bias)
        return 2 * new, new


class Homemade(RecurrentModel):
    def _build_network(self, input_dict, num_outputs, options):
        keep = where_rows(input_dict["is_training"], 0.75, 1.0)
        cell = StackedRecurrence([
            LSTMRecurrence(tf.keras.layers.LSTM(
                4, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
                zero_output_for_mask=True, name=scoped(default="keras_lstm"))),
            DropoutRecurrence(StateDropoutRecurrence(
                Leaky(3, shared(Weight([3, 3], name=scoped("leak")))(current("input"))), keep)),
        ])
        self.state_init = [np.zeros(size, np.float32) for size in (4, 4, 3)]
        self.state_in = placeholders([4, 4, 3])
        c, h, own = self.state_in
        outputs, ((c, h), own) = run_rnn(
            cell, add_time_dimension(input_dict["obs"], seq_lens=self.seq_lens),
            sequence_length=self.seq_lens, initial_state=(LSTMStateTuple(c, h), own))
        self.state_out = [c, h, own]
        features = tf.reshape(outputs, [-1, 3])
        return shared(
            tf.keras.layers.Dense(num_outputs, name=scoped(default="dense")))(features), features
