import tensorflow as tf
from ray.rllib.models import Model


def enc(x):
    a, b = tf.nn.rnn_cell.GRUCell(3), tf.nn.rnn_cell.GRUCell(3)
    s = t = x[:, 0]
    for step in tf.unstack(x, axis=1):
        _, s = a(step, s)
        _, t = b(s, t)
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.BasicRNNCell(3) for _ in range(2)])
    y, _ = tf.nn.dynamic_rnn(cell, x, initial_state=(s, t), scope="top")
    return y[:, -1]


class SteppedShared(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        out = []
        for part in input_dict["obs"]:
            with tf.variable_scope("e", reuse=tf.AUTO_REUSE):
                out.append(enc(part))
        with tf.variable_scope("other"):
            out.append(enc(part))
        h = tf.concat(out, 1)
        return tf.layers.dense(h, num_outputs), h
