import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.models.tf.misc import linear
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class ReuseArg(Model):
    def lstm_cell(self):
        return tf.contrib.rnn.BasicLSTMCell(4, forget_bias=0.0, state_is_tuple=True, reuse=tf.get_variable_scope().reuse)

    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = add_time_dimension(input_dict["obs"], self.seq_lens)
        cell = tf.contrib.rnn.MultiRNNCell([self.lstm_cell()], state_is_tuple=True)
        self.state_init = [np.zeros(4, np.float32)] * 2
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 4]) for _ in range(2)]
        y, (s,) = tf.nn.dynamic_rnn(cell, x, self.seq_lens, (tf.nn.rnn_cell.LSTMStateTuple(*self.state_in),))
        self.state_out = list(s)
        y = tf.reshape(y, [-1, 4])
        return linear(y, num_outputs, "pi"), y
