"""Recurrent layers for code that passes cells and their nested states around."""

import collections
import functools

import tensorflow as tf

from .scopes import current, layer_scope, open_scope, shared

LSTMStateTuple = collections.namedtuple("LSTMStateTuple", ["c", "h"])

LSTMState = collections.namedtuple("LSTMState", ["hidden", "cell"])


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

    def get_initial_state(self, inputs=None, batch_size=None, dtype=tf.float32):
        return self.zero_state(tf.shape(inputs)[0] if batch_size is None else batch_size, dtype)

    def __call__(self, inputs, state, scope=None):
        outputs, state = self.run(inputs[:, None], None, state)
        return outputs[:, 0], state


class LSTMRecurrence(Recurrence):
    """An LSTM whose state is (c, h), where Keras has [h, c]."""

    def pack(self, states):
        return LSTMStateTuple(*states[::-1])

    def unpack(self, state):
        return list(state)[::-1]


class SonnetRecurrence(Recurrence):
    """An LSTM whose state is (hidden, cell)."""

    def pack(self, states):
        return LSTMState(*states)

    def unpack(self, state):
        return list(state)


class KerasRecurrence(Recurrence):
    """A Keras cell, whose state keeps the structure that it is given in."""

    def __init__(self, cell):
        flags = {"return_sequences": True, "return_state": True, "zero_output_for_mask": True}
        super().__init__(tf.keras.layers.RNN(cell, **flags))
        self.state_size = cell.state_size

    def pack(self, states):
        return states

    def unpack(self, state):
        return tf.nest.flatten(state)

    def run(self, inputs, mask, state):
        outputs, final = super().run(inputs, mask, state)
        return outputs, tf.nest.pack_sequence_as(state, final)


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


def run_sonnet_lstm(layer, inputs, sequence_length=None, initial_state=None):
    """Returns the outputs, zero past each sequence's end, and the state at that end."""
    mask = None
    if sequence_length is not None:
        mask = tf.sequence_mask(tf.cast(sequence_length, tf.int32), tf.shape(inputs)[1])
    if initial_state is not None:
        layer = functools.partial(layer, initial_state=[*map(tf.identity, initial_state)])
    outputs, hidden, cell = layer(inputs, mask=mask)
    return tf.identity(outputs), LSTMState(hidden, cell)  # The identity drops the mask.


def run_rnn_steps(cell, inputs, sequence_length=None, initial_state=None):
    """`run_rnn` for a list with one tensor per step."""
    outputs, final = run_rnn(cell, tf.stack(inputs, 1), sequence_length, initial_state)
    return tf.unstack(outputs, len(inputs), axis=1), final


def run_bidirectional_rnn(
    cell_fw,
    cell_bw,
    inputs,
    sequence_length=None,
    initial_state_fw=None,
    initial_state_bw=None,
    time_major=False,
):
    """Returns the (forward, backward) outputs and the (forward, backward) final states."""

    def reverse(steps):
        time, batch = (0, 1) if time_major else (1, 0)
        if sequence_length is None:
            return tf.reverse(steps, [time])
        return tf.reverse_sequence(steps, tf.cast(sequence_length, tf.int32), time, batch)

    forward, final_fw = run_rnn(cell_fw, inputs, sequence_length, initial_state_fw, time_major)
    backward, final_bw = run_rnn(
        cell_bw, reverse(inputs), sequence_length, initial_state_bw, time_major
    )
    return (forward, reverse(backward)), (final_fw, final_bw)


def run_bidirectional_rnn_steps(cell_fw, cell_bw, inputs, **kwargs):
    """`run_bidirectional_rnn` for a list with one tensor per step, with the outputs joined."""
    outputs, final = run_bidirectional_rnn(cell_fw, cell_bw, tf.stack(inputs, 1), **kwargs)
    return (tf.unstack(tf.concat(outputs, 2), len(inputs), axis=1), *final)


def run_bidirectional_stack(
    cells_fw, cells_bw, inputs, initial_states_fw=None, initial_states_bw=None, **kwargs
):
    """Each pair of cells reads the joined outputs of the pair before it."""
    finals = []
    for index, cell_fw in enumerate(cells_fw):
        kwargs["initial_state_fw"] = initial_states_fw[index] if initial_states_fw else None
        kwargs["initial_state_bw"] = initial_states_bw[index] if initial_states_bw else None
        outputs, final = run_bidirectional_rnn(cell_fw, cells_bw[index], inputs, **kwargs)
        inputs = tf.concat(outputs, 2)
        finals.append(final)
    return inputs, tuple(fw for fw, _ in finals), tuple(bw for _, bw in finals)


def time_major_rnn(cell):
    """A function that runs `cell` over a whole time-major tensor, or a list of steps."""

    def run(inputs, initial_state=None, dtype=None, sequence_length=None):
        if isinstance(inputs, list):
            return run_rnn_steps(cell, inputs, sequence_length, initial_state)
        return run_rnn(cell, inputs, sequence_length, initial_state, time_major=True)

    return run
