"""Blocks that the agent shares with a plain TensorFlow 1 classifier."""
import numpy as np
import tensorflow as tf2
import tensorflow.compat.v1 as tf
from ray.rllib.policy.rnn_sequencing import add_time_dimension


def squash(x):
    return tf2.tanh(x) * 0.5


def encoder(x):
    return squash(tf.layers.dense(x, 6, name="encoder"))


def encoder_keras(x):
    return squash(tf2.keras.layers.Dense(6, name="encoder")(x))


def remember(model, x, units):
    model.state_init = [np.zeros(units, np.float32)] * 2
    model.state_in = [tf2.keras.Input((units,)) for _ in range(2)]
    lstm = tf2.keras.layers.LSTM(
        units, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
        zero_output_for_mask=True)
    steps = add_time_dimension(x, seq_lens=model.seq_lens)
    outputs, h, c = lstm(
        steps, mask=tf2.sequence_mask(model.seq_lens, tf2.shape(steps)[1]),
        initial_state=[*reversed(model.state_in)])
    model.state_out = [c, h]
    return tf2.reshape(outputs, [-1, units])
