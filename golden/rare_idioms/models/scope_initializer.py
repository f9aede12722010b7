import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.models.tf.misc import linear
from ray.rllib.policy.rnn_sequencing import add_time_dimension


def torso(x):
    return tf.layers.dense(x, 4, tf.nn.relu)


class InitScope(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        with tf.variable_scope("net", initializer=tf.orthogonal_initializer()):
            x = add_time_dimension(torso(input_dict["obs"]), self.seq_lens)
            cell = tf.nn.rnn_cell.BasicLSTMCell(4)
            self.state_init = [np.zeros(4, np.float32)] * 2
            if not self.state_in:
                self.state_in = [tf.placeholder(tf.float32, [None, 4]) for _ in range(2)]
            y, s = tf.nn.dynamic_rnn(cell, x, self.seq_lens, tf.nn.rnn_cell.LSTMStateTuple(*self.state_in))
        self.state_out = list(s)
        self.var_list = tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, tf.get_variable_scope().name)
        y = tf.reshape(y, [-1, 4])
        return linear(y, num_outputs, "pi"), y
