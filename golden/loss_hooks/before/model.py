"""custom_loss and custom_stats over tensors that the hook kept, and a py_func that watches."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension

SEEN = []


class Reconstructing(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.weight = options["custom_options"]["weight"]
        self.seen = input_dict["obs"]
        penalty = tf.contrib.layers.l2_regularizer(0.1)
        code = tf.layers.dense(self.seen, 3, tf.nn.tanh, kernel_regularizer=penalty)
        self.rebuilt = tf.layers.dense(code, 5)
        return tf.layers.dense(code, num_outputs), code

    def custom_loss(self, policy_loss, loss_inputs):
        self.error = tf.reduce_mean(tf.squared_difference(self.rebuilt, self.seen))
        return policy_loss + self.weight * self.error

    def custom_stats(self):
        return {"error": self.error, "activity": tf.reduce_mean(tf.abs(self.last_layer))}


class Watched(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        def watch(steps, state):
            SEEN.append((steps.shape, state.shape))
            return 0

        self.state_init = [np.zeros(3, np.float32)]
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 3])]
        steps = add_time_dimension(input_dict["obs"], self.seq_lens)
        outputs, final = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.BasicRNNCell(3), steps, self.seq_lens, self.state_in[0])
        self.state_out = [final]
        watched = tf.py_func(watch, [steps, self.state_out], tf.int64)
        with tf.control_dependencies([watched]):
            features = tf.reshape(outputs, [-1, 3])
        return tf.layers.dense(features, num_outputs), features
