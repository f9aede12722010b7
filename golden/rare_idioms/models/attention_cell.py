import tensorflow as tf
from ray.rllib.models import Model


class Attend(tf.nn.rnn_cell.RNNCell):
    def __init__(self, memory):
        super().__init__()
        self.memory = memory

    @property
    def state_size(self):
        return tf.TensorShape([3])

    output_size = 3

    def call(self, x, h):
        q = tf.layers.dense(tf.concat([x, h], 1), 3)
        a = tf.nn.softmax(tf.einsum("bnd,bd->bn", self.memory, q))
        h = tf.tanh(tf.layers.dense(tf.reduce_sum(a[:, :, None] * self.memory, 1), 3))
        return h, h


class Glimpses(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = input_dict["obs"]
        cell = Attend(x)
        (fw, bw), (h, _) = tf.nn.bidirectional_dynamic_rnn(cell, cell, x, dtype=tf.float32)
        for t in range(2):
            _, h = cell(fw[:, t] + bw[:, t], h)
        return tf.layers.dense(h, num_outputs), h
