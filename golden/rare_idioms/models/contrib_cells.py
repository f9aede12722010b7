import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension

rnn = tf.contrib.rnn


class ContribCells(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.state_init = [np.zeros(5, np.float32), np.zeros(4, np.float32), np.zeros(4, np.float32)]
        gru = self.state_in[0] if self.state_in else tf.placeholder(tf.float32, [None, 5])
        c = self.state_in[1] if self.state_in else tf.placeholder(tf.float32, [None, 4])
        h = self.state_in[2] if self.state_in else tf.placeholder(tf.float32, [None, 4])
        self.state_in = [gru, c, h]

        frames = add_time_dimension(input_dict["obs"], self.seq_lens)
        eye = rnn.Conv2DLSTMCell(input_shape=[3, 3, 2], output_channels=2, kernel_shape=[2, 2])
        seen, _ = tf.nn.dynamic_rnn(eye, frames, self.seq_lens, dtype=tf.float32)
        seen = tf.contrib.layers.layer_norm(seen, begin_norm_axis=2)
        tf.summary.scalar("sparsity_{}".format(0), tf.nn.zero_fraction(seen))
        x = tf.reduce_mean(seen, [2, 3])

        cell = rnn.InputProjectionWrapper(rnn.GRUBlockCell(5), 6, activation=tf.nn.relu)
        x, gru = tf.nn.dynamic_rnn(rnn.OutputProjectionWrapper(cell, 7), x, self.seq_lens, gru)
        highway = rnn.HighwayWrapper(rnn.BasicRNNCell(7))
        x, _ = tf.nn.dynamic_rnn(highway, x, self.seq_lens, dtype=tf.float32, scope="highway")

        fused = rnn.LSTMBlockFusedCell(4, forget_bias=0.5)
        y, (c, h) = fused(
            tf.transpose(x, [1, 0, 2]), initial_state=(c, h), sequence_length=self.seq_lens)
        self.state_out = [gru, c, h]
        y = tf.reshape(tf.concat([x, tf.transpose(y, [1, 0, 2])], 2), [-1, 11])
        return tf.layers.dense(y, num_outputs), y
