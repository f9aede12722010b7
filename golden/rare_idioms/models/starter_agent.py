import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.models.tf.misc import linear, normc_initializer
from ray.rllib.policy.rnn_sequencing import add_time_dimension
import tensorflow.contrib.rnn as rnn

use_tf100_api = tf.VERSION >= "1.0.0"


def flatten(x):
    return tf.reshape(x, [-1, np.prod(x.get_shape().as_list()[1:])])


def conv2d(x, num_filters, name, filter_size=(3, 3), stride=(1, 1), pad="SAME", dtype=tf.float32, collections=None):
    with tf.variable_scope(name):
        stride_shape = [1, stride[0], stride[1], 1]
        filter_shape = [filter_size[0], filter_size[1], int(x.get_shape()[3]), num_filters]
        fan_in = np.prod(filter_shape[:3])
        w_bound = np.sqrt(6. / (fan_in + num_filters))
        w = tf.get_variable("W", filter_shape, dtype, tf.random_uniform_initializer(-w_bound, w_bound),
                            collections=collections)
        b = tf.get_variable("b", [1, 1, 1, num_filters], initializer=tf.constant_initializer(0.0),
                            collections=collections)
        return tf.nn.conv2d(x, w, stride_shape, pad) + b


class StarterAgent(Model):
    def _build_layers(self, x, num_outputs, options):
        for i in range(2):
            x = tf.nn.elu(conv2d(x, 3, "l{}".format(i + 1), [3, 3], [2, 2]))
        x = add_time_dimension(flatten(x), self.seq_lens)
        size = 6
        if use_tf100_api:
            lstm = rnn.BasicLSTMCell(size, state_is_tuple=True)
        else:
            lstm = rnn.rnn_cell.BasicLSTMCell(size, state_is_tuple=True)
        c_init = np.zeros(lstm.state_size.c, np.float32)
        h_init = np.zeros(lstm.state_size.h, np.float32)
        self.state_init = [c_init, h_init]
        if self.state_in:
            c_in, h_in = self.state_in
        else:
            c_in = tf.placeholder(tf.float32, [None, lstm.state_size.c])
            h_in = tf.placeholder(tf.float32, [None, lstm.state_size.h])
            self.state_in = [c_in, h_in]
        if use_tf100_api:
            state_in = rnn.LSTMStateTuple(c_in, h_in)
        else:
            state_in = rnn.rnn_cell.LSTMStateTuple(c_in, h_in)
        lstm_out, lstm_state = tf.nn.dynamic_rnn(lstm, x, initial_state=state_in,
                                                 sequence_length=self.seq_lens, time_major=False)
        self.state_out = list(lstm_state)
        x = tf.reshape(lstm_out, [-1, size])
        return linear(x, num_outputs, "action", normc_initializer(0.01)), x
