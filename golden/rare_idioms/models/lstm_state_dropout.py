import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class StateDrop(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        kp = tf.where(input_dict["is_training"], 0.7, 1.0)
        cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.BasicLSTMCell(5), state_keep_prob=kp)
        self.state_init = [np.zeros(5), np.zeros(5)]
        self.state_in = self.state_in or [tf.placeholder(tf.float32, [None, 5]) for _ in range(2)]
        y, (c, h) = tf.nn.dynamic_rnn(cell, add_time_dimension(input_dict["obs"], self.seq_lens), self.seq_lens,
                                      tf.nn.rnn_cell.LSTMStateTuple(*self.state_in))
        self.state_out = [c, h]
        y = tf.reshape(y, [-1, 5])
        return tf.layers.dense(y, num_outputs), y
