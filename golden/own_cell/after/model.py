"""A cell in the old style, which makes its variables in `__call__`."""
import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class Weight(tf.keras.layers.Layer):
    """One variable, which Keras tracks once it is called on a tensor of the model."""

    def __init__(self, shape, initializer=None, regularizer=None, dtype="float32", **kwargs):
        super().__init__(dtype=dtype, **kwargs)
        self.arguments = tf.TensorShape(shape).as_list(), self.dtype, initializer, regularizer

    def build(self, _):
        self.value = self.add_weight("value", *self.arguments, trainable=self.trainable)

    def call(self, anchor):
        return tf.identity(self.value)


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

    def run(self, inputs, mask, state):
        flags = {"return_sequences": True, "return_state": True, "zero_output_for_mask": True}
        layer = tf.keras.layers.RNN(StepCell(as_model(self, inputs[:, 0], state)), **flags)
        # Keras hands a mask on, and in graph mode loses a tensor that was one.
        mask = None if mask is None else tf.identity(mask)
        start = [tf.identity(part) for part in tf.nest.flatten(state)]
        outputs, *final = layer(inputs, mask=mask, initial_state=start)
        return tf.identity(outputs), tf.nest.pack_sequence_as(state, final)


def run_rnn(cell, inputs, sequence_length=None, initial_state=None):
    """Returns the outputs, zero past each sequence's end, and the state at that end."""
    mask = None
    if sequence_length is not None:
        mask = tf.sequence_mask(tf.cast(sequence_length, tf.int32), tf.shape(inputs)[1])
    if initial_state is None:
        initial_state = cell.zero_state(tf.shape(inputs)[0])
    outputs, final = cell.run(inputs, mask, initial_state)
    return outputs, final


class MinimalCell(OwnCell):
    def __init__(self, units):
        self._units = units

    @property
    def state_size(self):
        return self._units

    @property
    def output_size(self):
        return self._units

    def __call__(self, inputs, state, scope=None):
        with tf.name_scope(scope or "minimal"):
            with tf.name_scope("gate"):
                gate = tf.keras.layers.Dense(
                    self._units, activation=tf.sigmoid)(tf.concat([inputs, state], 1))
            with tf.name_scope("candidate"):
                kernel = Weight([inputs.shape.as_list()[1], self._units], name="kernel")(inputs)
            new = gate * state + (1 - gate) * tf.tanh(tf.matmul(inputs, kernel))
        return new, new


class Minimal(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        with tf.name_scope("encoder"):
            x = tf.keras.layers.Dense(5, activation=tf.nn.relu, name="fc")(obs)
        self.state_init = [np.zeros(4, np.float32)]
        state_in = [tf.keras.Input((4,))]
        outputs, final = run_rnn(
            MinimalCell(4), add_time_dimension(x, seq_lens=seq_lens), sequence_length=seq_lens,
            initial_state=state_in[0])
        state_out = [final]
        features = tf.reshape(outputs, [-1, 4])
        logits = tf.keras.layers.Dense(num_outputs, name="out")(features)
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
