import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.models.tf.misc import linear
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class InlinedCond(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.state_init = [np.zeros(5, np.float32)]
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 5])]
        x = tf.cond(input_dict["is_training"], lambda: input_dict["obs"] * 2, lambda: input_dict["obs"])
        y, s = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(5), add_time_dimension(x, self.seq_lens), self.seq_lens, self.state_in[0])
        self.state_out = [s]
        y = tf.reshape(y, [-1, 5])
        return linear(y, num_outputs, "pi"), y
