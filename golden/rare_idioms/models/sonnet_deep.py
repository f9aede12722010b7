import numpy as np
import sonnet as snt
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension


def placeholders(given, shapes):
    if not given:
        given = [tf.placeholder(tf.float32, [None] + shape) for shape in shapes]
    return given


class SonnetDeep(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        torso = snt.nets.ConvNet2D([3, 2], [3, 2], [2, 1], [snt.VALID])
        x = add_time_dimension(snt.BatchFlatten()(torso(input_dict["obs"])), self.seq_lens)

        plain = snt.DeepRNN([snt.Linear(4), tf.tanh, snt.GRU(2), snt.Linear(3)], False)
        x, _ = tf.nn.dynamic_rnn(plain, x, self.seq_lens, plain.initial_state(tf.shape(x)[0]))

        core = snt.DeepRNN([snt.LSTM(3), snt.VanillaRNN(5, activation=tf.nn.relu)])
        shapes = [size.as_list() for size in tf.nest.flatten(core.state_size)]
        self.state_init = [np.zeros(shape, np.float32) for shape in shapes]
        self.state_in = placeholders(self.state_in, shapes)
        start = tf.nest.pack_sequence_as(core.state_size, self.state_in)
        y, state = tf.nn.dynamic_rnn(core, x, self.seq_lens, start)
        self.state_out = tf.nest.flatten(state)
        y = tf.reshape(y, [-1, core.output_size[0].value])
        return snt.Linear(num_outputs)(y), y
