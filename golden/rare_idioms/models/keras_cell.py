import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.models.tf.misc import linear
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class KerasCellV1(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        cell = tf.keras.layers.LSTMCell(4)
        self.state_init = [np.zeros(4, np.float32)] * 2
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 4]) for _ in range(2)]
        y, s = tf.nn.dynamic_rnn(cell, add_time_dimension(input_dict["obs"], self.seq_lens), self.seq_lens, list(self.state_in))
        self.state_out = list(s)
        y = tf.reshape(y, [-1, 4])
        return linear(y, num_outputs, "pi"), y
