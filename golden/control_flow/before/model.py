"""Recurrences written with tf.scan and tf.while_loop, and tf.cond and tf.map_fn over closures."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class Scanned(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.state_init = [np.zeros(4, np.float32)]
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 4])]
        steps = tf.transpose(add_time_dimension(input_dict["obs"], self.seq_lens), [1, 0, 2])
        alive = tf.transpose(tf.sequence_mask(self.seq_lens, tf.shape(steps)[0]))
        feedback = tf.get_variable("feedback", [4, 4])

        def step(state, inputs):
            x, is_alive = inputs
            new = tf.tanh(tf.layers.dense(x, 4, name="drive") + tf.matmul(state, feedback))
            return tf.where(is_alive, new, state)

        states = tf.scan(step, (steps, alive), self.state_in[0])
        self.state_out = [states[-1]]
        features = tf.reshape(tf.transpose(states, [1, 0, 2]), [-1, 4])
        return tf.layers.dense(features, num_outputs), features


class Looped(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        cell = tf.nn.rnn_cell.GRUCell(4)
        self.state_init = [np.zeros(4, np.float32)]
        self.state_in = self.state_in or [tf.placeholder(tf.float32, [None, 4])]
        steps = add_time_dimension(input_dict["obs"], self.seq_lens)
        count, lengths = tf.shape(steps)[1], self.seq_lens

        def step(t, state, outputs):
            output, new = cell(steps[:, t], state)
            return t + 1, tf.where(t < lengths, new, state), outputs.write(t, output)

        _, final, outputs = tf.while_loop(
            lambda t, state, outputs: t < count, step,
            [0, self.state_in[0], tf.TensorArray(tf.float32, count)])
        self.state_out = [final]
        features = tf.reshape(tf.transpose(outputs.stack(), [1, 0, 2]), [-1, 4])
        return tf.layers.dense(features, num_outputs), features


class Branches(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        rows = input_dict["obs"]
        scale = tf.Variable(tf.random_uniform([4], 0.5, 1.5), name="scale")
        rows = tf.scan(lambda mean, row: mean * tf.get_variable("decay", [4]) + row,
                       tf.transpose(rows, [1, 0, 2]))
        rows = tf.transpose(rows, [1, 0, 2])
        pooled = tf.map_fn(lambda row: tf.reduce_max(row * scale, 0), rows)
        features = tf.cond(
            input_dict["is_training"], lambda: tf.layers.dense(pooled, 4), lambda: pooled * 0.5)
        return tf.layers.dense(features, num_outputs), features
