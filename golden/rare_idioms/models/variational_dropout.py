import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.models.tf.misc import linear
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class Variational(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(4), 0.9, 0.8, 0.7, variational_recurrent=True,
                                             input_size=5, dtype=tf.float32)
        self.state_init = [np.zeros(4, np.float32)]
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 4])]
        y, s = tf.nn.dynamic_rnn(cell, add_time_dimension(input_dict["obs"], self.seq_lens), self.seq_lens, self.state_in[0])
        self.state_out = [s]
        y = tf.reshape(y, [-1, 4])
        return linear(y, num_outputs, "pi"), y
