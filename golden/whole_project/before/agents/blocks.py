"""Blocks that the agent shares with a plain TensorFlow 1 classifier."""
import numpy as np
import tensorflow.compat.v1 as tf
from ray.rllib.policy.rnn_sequencing import add_time_dimension


def squash(x):
    return tf.tanh(x) * 0.5


def encoder(x):
    return squash(tf.layers.dense(x, 6, name="encoder"))


def remember(model, x, units):
    model.state_init = [np.zeros(units, np.float32)] * 2
    if not model.state_in:
        model.state_in = [tf.placeholder(tf.float32, [None, units]) for _ in range(2)]
    outputs, final = tf.nn.dynamic_rnn(
        tf.nn.rnn_cell.LSTMCell(units), add_time_dimension(x, model.seq_lens), model.seq_lens,
        tf.nn.rnn_cell.LSTMStateTuple(*model.state_in))
    model.state_out = list(final)
    return tf.reshape(outputs, [-1, units])
