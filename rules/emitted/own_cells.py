"""The base for a cell of the user's own, whose step Keras runs over time."""

import tensorflow as tf

from .names import Weight, numbered


def as_model(step, *arguments):
    """A function of tensors as a Keras model, so that its layers are made once."""
    inputs = tf.nest.map_structure(lambda x: tf.keras.Input(x.shape[1:], dtype=x.dtype), arguments)
    return tf.keras.Model(tf.nest.flatten(inputs), tf.nest.flatten(step(*inputs)))


class StepCell(tf.keras.layers.Layer):
    """A model from inputs and state to outputs and state, as a cell for `RNN`."""

    def __init__(self, step):
        super().__init__(autocast=False)
        self.step = step
        self.output_size, *self.state_size = [part.shape[1:] for part in step.outputs]

    def call(self, inputs, states):
        outputs, *states = self.step([inputs, *states])
        return outputs, states


class OwnCell:
    """A cell whose `__call__` takes one step."""

    dtype = tf.float32

    def __init__(self, name=None, dtype=None, _reuse=None):
        pass

    def zero_state(self, batch_size, dtype=tf.float32):
        return tf.nest.map_structure(
            lambda size: tf.zeros([batch_size, *tf.TensorShape(size).as_list()], dtype),
            self.state_size,
        )

    def get_initial_state(self, inputs=None, batch_size=None, dtype=tf.float32):
        return self.zero_state(tf.shape(inputs)[0] if batch_size is None else batch_size, dtype)

    def run(self, inputs, mask, state):
        flags = {"return_sequences": True, "return_state": True, "zero_output_for_mask": True}
        layer = tf.keras.layers.RNN(StepCell(as_model(self, inputs[:, 0], state)), **flags)
        # Keras hands a mask on, and in graph mode loses a tensor that was one.
        mask = None if mask is None else tf.identity(mask)
        start = [tf.identity(part) for part in tf.nest.flatten(state)]
        outputs, *final = layer(inputs, mask=mask, initial_state=start)
        return tf.identity(outputs), tf.nest.pack_sequence_as(state, final)


class LayerCell(OwnCell):
    """A cell that defines `call` and perhaps `build`, whose layers are made once."""

    built, _step = False, None

    def __call__(self, inputs, state, scope=None):
        def step(inputs, state):
            self.step_inputs = inputs
            self.build(inputs.shape)
            return self.call(inputs, state)

        self._step = self._step or as_model(step, inputs, state)
        outputs, *new = self._step(tf.nest.flatten([inputs, state]))
        return outputs, tf.nest.pack_sequence_as(state, new)

    def build(self, input_shape):
        pass

    def add_weight(self, name, shape=(), dtype=None, initializer=None):
        return Weight(shape, initializer, dtype=dtype, name=numbered(name))(self.step_inputs)

    def add_variable(self, *args, **kwargs):
        return self.add_weight(*args, **kwargs)
