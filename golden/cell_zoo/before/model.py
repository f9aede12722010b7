"""Cells that Keras lacks, wrappers, packed state, and state in an order of its own."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from tensorflow.contrib import rnn


def placeholders(sizes):
    return [tf.placeholder(tf.float32, [None, size]) for size in sizes]


class Peepholes(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        cell = rnn.LSTMCell(6, use_peepholes=True, cell_clip=0.8, num_proj=3, proj_clip=0.4,
                            forget_bias=0.7, activation=tf.nn.softsign)
        self.state_init = [np.zeros(size, np.float32) for size in cell.state_size]
        self.state_in = self.state_in or placeholders(cell.state_size)
        steps = tf.transpose(add_time_dimension(input_dict["obs"], self.seq_lens), [1, 0, 2])
        outputs, final = tf.nn.dynamic_rnn(
            cell, steps, self.seq_lens, rnn.LSTMStateTuple(*self.state_in), time_major=True)
        self.state_out = list(final)
        features = tf.reshape(tf.transpose(outputs, [1, 0, 2]), [-1, cell.output_size])
        return tf.layers.dense(features, num_outputs), features


class Wrapped(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        keep = tf.cond(input_dict["is_training"], lambda: 0.75, lambda: 1.0)
        cell = rnn.MultiRNNCell([
            rnn.ResidualWrapper(rnn.LayerNormBasicLSTMCell(5)),
            rnn.DropoutWrapper(rnn.GRUCell(5), output_keep_prob=keep),
            rnn.BasicRNNCell(4),
        ])
        self.state_init = [np.zeros(size, np.float32) for size in (5, 5, 5, 4)]
        if len(self.state_in) == 0:
            self.state_in = placeholders([5, 5, 5, 4])
        gru, h, c, plain = self.state_in
        outputs, final = tf.nn.dynamic_rnn(
            cell, add_time_dimension(input_dict["obs"], self.seq_lens),
            sequence_length=self.seq_lens, initial_state=(rnn.LSTMStateTuple(c, h), gru, plain))
        self.state_out = [final[1], final[0].h, final[0].c, final[2]]
        features = tf.reshape(outputs, [-1, 4])
        return tf.layers.dense(features, num_outputs), features


class Packed(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        cells = [rnn.BasicLSTMCell(4, state_is_tuple=False), rnn.GRUCell(3)]
        cell = rnn.MultiRNNCell(cells, state_is_tuple=False)
        self.state_init = [np.ones(cell.state_size, np.float32)]
        if not self.state_in:
            self.state_in = placeholders([cell.state_size])
        outputs, final = tf.nn.dynamic_rnn(
            cell, add_time_dimension(input_dict["obs"], self.seq_lens),
            sequence_length=self.seq_lens, initial_state=self.state_in[0])
        self.state_out = [final]
        features = tf.reshape(outputs, [-1, 3])
        return tf.layers.dense(features, num_outputs), features


class Leaky(rnn.RNNCell):
    """A cell of the user's own, which holds a tensor and makes variables in both usual ways."""

    def __init__(self, units, leak, reuse=None):
        super(Leaky, self).__init__(_reuse=reuse)
        self.units, self.leak = units, leak

    @property
    def state_size(self):
        return self.units

    @property
    def output_size(self):
        return self.units

    def build(self, shape):
        self.drive = self.add_variable("drive", [shape[1].value, self.units])
        self.built = True

    def call(self, inputs, state):
        bias = tf.get_variable("bias", [self.units])
        new = tf.tanh(tf.matmul(inputs, self.drive) + tf.matmul(state, self.leak) + bias)
        return 2 * new, new


class Homemade(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        keep = tf.where(input_dict["is_training"], 0.75, 1.0)
        cell = rnn.MultiRNNCell([
            rnn.LSTMBlockCell(4),
            rnn.DropoutWrapper(Leaky(3, tf.get_variable("leak", [3, 3])), state_keep_prob=keep),
        ])
        self.state_init = [np.zeros(size, np.float32) for size in (4, 4, 3)]
        self.state_in = self.state_in or placeholders([4, 4, 3])
        c, h, own = self.state_in
        outputs, ((c, h), own) = tf.nn.dynamic_rnn(
            cell, add_time_dimension(input_dict["obs"], self.seq_lens), self.seq_lens,
            (rnn.LSTMStateTuple(c, h), own))
        self.state_out = [c, h, own]
        features = tf.reshape(outputs, [-1, 3])
        return tf.layers.dense(features, num_outputs), features
