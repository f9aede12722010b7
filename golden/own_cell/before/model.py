"""A cell in the old style, which makes its variables in `__call__`."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class MinimalCell(tf.nn.rnn_cell.RNNCell):
    def __init__(self, units):
        self._units = units

    @property
    def state_size(self):
        return self._units

    @property
    def output_size(self):
        return self._units

    def __call__(self, inputs, state, scope=None):
        with tf.variable_scope(scope or "minimal", reuse=tf.AUTO_REUSE):
            with tf.variable_scope("gate"):
                gate = tf.layers.dense(tf.concat([inputs, state], 1), self._units, tf.sigmoid)
            with tf.variable_scope("candidate"):
                kernel = tf.get_variable("kernel", [inputs.shape[1].value, self._units])
            new = gate * state + (1 - gate) * tf.tanh(tf.matmul(inputs, kernel))
        return new, new


class Minimal(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        with tf.variable_scope("encoder"):
            x = tf.layers.dense(input_dict["obs"], 5, tf.nn.relu, name="fc")
        self.state_init = [np.zeros(4, np.float32)]
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 4])]
        outputs, final = tf.nn.dynamic_rnn(
            MinimalCell(4), add_time_dimension(x, self.seq_lens),
            sequence_length=self.seq_lens, initial_state=self.state_in[0])
        self.state_out = [final]
        features = tf.reshape(outputs, [-1, 4])
        return tf.layers.dense(features, num_outputs, name="out"), features
