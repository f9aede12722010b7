import numpy as np
import tensorflow as tf
import tensorflow.contrib.slim as slim
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class Penalties(Model):
    """Its loss collects the layers' penalties, and reads the inputs that RLlib kept."""

    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = slim.fully_connected(input_dict["obs"], 4, weights_regularizer=slim.l1_regularizer(0.1))
        x = tf.layers.dense(x, 4, kernel_regularizer=slim.l1_l2_regularizer(0.1, 0.2))
        return tf.layers.dense(x, num_outputs), x

    def custom_loss(self, policy_loss, loss_inputs):
        error = tf.nn.l2_loss(self.last_layer - self.input_dict["obs"])
        error *= tf.reduce_mean(self.input_dict["prev_rewards"])
        return policy_loss + tf.losses.get_regularization_loss() + error


class PenaltiesWithState(Model):
    """What it keeps for the loss depends on its options."""

    def _build_layers_v2(self, input_dict, num_outputs, options):
        w = tf.get_variable("w", [4, 4], regularizer=slim.l2_regularizer(0.1))
        steps = add_time_dimension(input_dict["obs"] @ w, self.seq_lens)
        self.state_init = [np.zeros(3, np.float32)]
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 3])]
        x, h = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(3), steps, self.seq_lens, self.state_in[0])
        self.state_out = [h]
        x = tf.reshape(x, [-1, 3])
        self.decodes = options["custom_options"].get("decodes")
        if self.decodes:
            self.decoded = tf.layers.dense(x, 4)
        self.extra = {"scale": 0.5, "size": tf.reduce_mean(x * x), "floor": tf.constant(0.1)}
        self.end_points = named = {}
        named["last"] = x
        self.terms = [(weight, tf.reduce_mean(x**power)) for weight, power in ((0.5, 2), (0.1, 4))]
        return tf.layers.dense(x, num_outputs), x

    def custom_loss(self, policy_loss, loss_inputs):
        if self.decodes:
            policy_loss += tf.nn.l2_loss(self.decoded - loss_inputs["obs"])
        policy_loss += self.extra["scale"] * self.extra["size"] + self.extra["floor"]
        policy_loss += tf.reduce_mean(self.end_points["last"])
        policy_loss += sum(weight * term for weight, term in self.terms)
        return policy_loss + tf.add_n(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES))
