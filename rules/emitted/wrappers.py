"""Recurrences that put other layers around the ones that they hold."""

import tensorflow as tf

from .recurrence import Recurrence, zero_padding
from .tensors import batch_apply


class InputProjection(Recurrence):
    """Applies a dense layer to a recurrence's inputs."""

    def __init__(self, cell, dense):
        self.cell, self.output_size, self.state_size = cell, cell.output_size, cell.state_size
        self.dense = dense

    def run(self, inputs, mask, state):
        return self.cell.run(self.dense(inputs), mask, state)


class OutputProjection(Recurrence):
    """Applies a dense layer to a recurrence's outputs."""

    def __init__(self, cell, dense):
        self.cell, self.output_size, self.state_size = cell, dense.units, cell.state_size
        self.dense = dense

    def run(self, inputs, mask, state):
        outputs, final = self.cell.run(inputs, mask, state)
        return zero_padding(self.dense(outputs), mask), final


class HighwayRecurrence(Recurrence):
    """Mixes a recurrence's inputs into its outputs, by a gate that reads the inputs."""

    def __init__(self, cell, carry_bias_init=1.0, **kwargs):
        self.cell, self.output_size, self.state_size = cell, cell.output_size, cell.state_size
        bias = tf.constant_initializer(carry_bias_init)
        self.gate = tf.keras.layers.Dense(
            cell.output_size, "sigmoid", bias_initializer=bias, **kwargs
        )

    def run(self, inputs, mask, state):
        outputs, final = self.cell.run(inputs, mask, state)
        carry = self.gate(inputs)
        return zero_padding(inputs * carry + outputs * (1 - carry), mask), final


class DeepRecurrence(Recurrence):
    """Recurrences and plain layers in a row. With skip connections each also sees the inputs."""

    def __init__(self, cores, skip_connections=True, concat_final_output_if_skip=True):
        self.cores, self.skips = list(cores), skip_connections
        self.joins = skip_connections and concat_final_output_if_skip
        self.cells = [core for core in self.cores if isinstance(core, Recurrence)]
        self.state_size = tuple(cell.state_size for cell in self.cells)
        last = self.cells if self.joins else self.cells[-1:]
        self.output_size = tf.TensorShape([sum(cell.output_size[0] for cell in last)])

    def run(self, inputs, mask, state):
        outputs, final = [], []
        for core in self.cores:
            steps = outputs[-1] if outputs else inputs
            if outputs and self.skips:
                steps = tf.concat([inputs, steps], -1)
            if isinstance(core, Recurrence):
                steps, part = core.run(steps, mask, state[len(final)])
                final.append(part)
            else:
                steps = zero_padding(batch_apply(core, steps), mask)
            outputs.append(steps)
        return tf.concat(outputs, -1) if self.joins else outputs[-1], tuple(final)
