"""Several RNNs in one model, and the less usual ways to come by state."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model


def in_sequences(rows, lengths):
    steps = tf.shape(rows)[0] // tf.shape(lengths)[0]
    return tf.reshape(rows, [-1, steps] + rows.get_shape().as_list()[1:])


class TwoMemories(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.state_init = [np.zeros(size, np.float32) for size in (4, 4, 3)]
        if self.state_in:
            # RLlib hands the state in as (h, c), whatever the branch below says.
            h, c, slow = self.state_in
        else:
            c = tf.placeholder(tf.float32, [None, 4])
            h = tf.placeholder(tf.float32, [None, 4])
            slow = tf.placeholder(tf.float32, [None, 3])
            self.state_in = [c, h, slow]
        seen = tf.concat([input_dict["obs"], input_dict["prev_actions"]], 1)
        fast, (c, h) = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.LSTMCell(4), in_sequences(seen, self.seq_lens), self.seq_lens,
            tf.nn.rnn_cell.LSTMStateTuple(c, h), scope="fast")
        # No lengths here, so this one runs on through the padding.
        outputs, slow = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.GRUCell(3), tf.layers.dense(fast, 4), initial_state=slow, scope="slow")
        self.state_out = [h, c, slow]
        features = tf.reshape(outputs, [-1, 3])
        return tf.layers.dense(features, num_outputs), features


class GivenState(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.state_init = [np.zeros(4, np.float32), np.zeros(4, np.float32)]
        c, h = self.state_in
        outputs, final = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.LSTMCell(4), in_sequences(input_dict["obs"], self.seq_lens),
            self.seq_lens, tf.nn.rnn_cell.LSTMStateTuple(0.5 * c, h))
        self.state_out = final
        features = tf.reshape(outputs, [-1, 4])
        return tf.layers.dense(features, num_outputs), features


class AlwaysCreates(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = in_sequences(input_dict["obs"], self.seq_lens)
        for depth in range(2):
            state = tf.placeholder(tf.float32, [None, 3], name="state")
            self.state_in.append(state)
            self.state_init.append(np.full(3, 0.5))
            x, final = tf.nn.dynamic_rnn(
                tf.nn.rnn_cell.GRUCell(3, name="gru%d" % depth), x, self.seq_lens, state)
            self.state_out.append(final)
        features = tf.reshape(x, [-1, 3])
        return tf.layers.dense(features, num_outputs), features
