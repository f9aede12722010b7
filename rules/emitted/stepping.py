"""Recurrences that are written as one step, and scanned over time."""

import tensorflow as tf

from .control import scan, tensors_in
from .names import drawn, weight_from
from .recurrence import LSTMStateTuple, Recurrence
from .scopes import ScopeName, current, layer_scope, scoped, shared
from .tensors import where_rows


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


class VariationalRecurrence(SteppedRecurrence):
    """Drops out the same units on every step and row of one forward pass."""

    def __init__(
        self, cell, input_keep_prob=1.0, output_keep_prob=1.0, state_keep_prob=1.0, input_size=None
    ):
        def gain(size, keep_prob):
            if not tf.is_tensor(keep_prob) and keep_prob >= 1:
                return 1.0
            noise = drawn(current("input"), tf.random.uniform, [1, *tf.TensorShape(size).as_list()])
            return tf.floor(keep_prob + noise) / keep_prob

        self.cell, self.output_size, self.state_size = cell, cell.output_size, cell.state_size
        self.input_gain = gain(input_size, input_keep_prob)
        self.state_gain = map_hidden(lambda size: gain(size, state_keep_prob), cell.state_size)
        self.output_gain = gain(cell.output_size, output_keep_prob)

    def __call__(self, inputs, state, scope=None):
        outputs, state = self.cell(inputs * self.input_gain, state)
        return outputs * self.output_gain, map_hidden(tf.multiply, state, self.state_gain)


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
