"""Plain recurrent layers, one upon another."""

import tensorflow as tf

from .recurrence import LSTMStateTuple


def run_lstm_stack(layers, steps, lengths, states):
    """Runs LSTM layers in turn. Each state is (c, h), where Keras has [h, c]."""
    final = []
    for layer, (c, h) in zip(layers, states, strict=True):
        mask = tf.sequence_mask(lengths, tf.shape(steps)[1])
        steps, h, c = layer(steps, mask=mask, initial_state=[h, c])
        final.append(LSTMStateTuple(c, h))
    return tf.identity(steps), tuple(final)  # The identity drops Keras's mask.


def run_rnn_stack(layers, steps, lengths, states):
    """Runs recurrent layers in turn, each with one tensor of state."""
    final = []
    for layer, state in zip(layers, states, strict=True):
        mask = tf.sequence_mask(lengths, tf.shape(steps)[1])
        steps, state = layer(steps, mask=mask, initial_state=state)
        final.append(state)
    return tf.identity(steps), tuple(final)  # The identity drops Keras's mask.
