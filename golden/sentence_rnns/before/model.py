"""RNNs that do not use RLlib's state: over a sentence, and along the batch axis."""
import tensorflow as tf
from ray.rllib.models import Model

cells = tf.nn.rnn_cell


class Reader(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        words = input_dict["obs"]["words"]
        length = tf.to_int32(input_dict["obs"]["length"][:, 0])
        both, (forward, backward) = tf.nn.bidirectional_dynamic_rnn(
            cells.LSTMCell(3), cells.GRUCell(2), words, length, dtype=tf.float32)
        steps = tf.unstack(tf.concat(both, 2), axis=1)
        outputs, _ = tf.nn.static_rnn(cells.BasicRNNCell(3), steps, dtype=tf.float32, scope="static")

        cell = cells.BasicLSTMCell(2, name="stepped")
        state = cell.zero_state(tf.shape(words)[0], tf.float32)
        for step in outputs:
            last, state = cell(step, state)
        features = tf.concat([forward.h, backward, last], 1)
        return tf.layers.dense(features, num_outputs), features


class AlongTheBatch(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        cell = cells.LSTMCell(4)
        start = cell.zero_state(1, tf.float32)
        outputs, _ = tf.nn.dynamic_rnn(cell, input_dict["obs"][None], initial_state=start)
        outputs, _, _ = tf.contrib.rnn.stack_bidirectional_dynamic_rnn(
            [cells.BasicRNNCell(2)], [cells.BasicRNNCell(2)], outputs, dtype=tf.float32)
        features = tf.reshape(outputs, [-1, 4])
        return tf.layers.dense(features, num_outputs), features
