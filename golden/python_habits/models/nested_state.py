import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class Memory(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.state_init = [np.zeros(3, np.float32)]
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 3])]
        steps = add_time_dimension(input_dict["obs"], self.seq_lens)
        out, h = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.GRUCell(3), steps, self.seq_lens, self.state_in[0])
        self.state_out = [h]
        x = tf.reshape(out, [-1, 3])
        return tf.layers.dense(x, num_outputs, name="out"), x


class TakesTheState(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tf.layers.dense(input_dict["obs"], 4, tf.nn.tanh)
        core = Memory({"obs": x}, self.obs_space, self.action_space, num_outputs, options,
                      self.state_in, self.seq_lens)
        self.state_init, self.state_in = core.state_init, core.state_in
        self.state_out = core.state_out
        return core.outputs, core.last_layer


class HandsTheStateOn(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        core = Memory(input_dict, self.obs_space, self.action_space, 2, options,
                      state_in=self.state_in, seq_lens=self.seq_lens)
        self.state_init = core.state_init
        self.state_out = core.state_out
        return tf.layers.dense(core.outputs, num_outputs), core.last_layer
