"""A cell with `build` and `call`, a state of two parts, and a second use of its weights."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from tensorflow.contrib import rnn


class CoupledCell(rnn.RNNCell):
    def __init__(self, units):
        super(CoupledCell, self).__init__()
        self.units = units

    @property
    def state_size(self):
        return rnn.LSTMStateTuple(self.units, self.units)

    @property
    def output_size(self):
        return self.units

    def build(self, shape):
        self.kernel = self.add_variable("kernel", [shape[1].value + self.units, 2 * self.units])
        self.built = True

    def call(self, inputs, state):
        gate, new = tf.split(tf.matmul(tf.concat([inputs, state.h], 1), self.kernel), 2, axis=1)
        c = tf.sigmoid(gate) * state.c + tf.sigmoid(-gate) * tf.tanh(new)
        h = tf.layers.dense(c, self.units, tf.tanh, name="read")
        return h, rnn.LSTMStateTuple(c, h)


class Coupled(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        cell, obs = CoupledCell(3), input_dict["obs"]
        self.state_init = [np.zeros(3, np.float32) for _ in range(2)]
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 3]) for _ in range(2)]
        outputs, final = tf.nn.dynamic_rnn(
            cell, add_time_dimension(obs, self.seq_lens), self.seq_lens,
            rnn.LSTMStateTuple(*self.state_in))
        self.state_out = list(final)
        glance, _ = cell(obs, cell.zero_state(tf.shape(obs)[0], tf.float32))
        features = tf.reshape(outputs, [-1, 3]) + glance
        return tf.layers.dense(features, num_outputs), features
