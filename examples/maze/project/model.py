"""A policy that remembers the sign at the maze's entrance."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model, ModelCatalog
from ray.rllib.models.tf.misc import linear, normc_initializer
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class MazePolicy(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        size = options["custom_options"]["memory"]
        seen = tf.layers.dense(input_dict["obs"], 16, tf.nn.tanh, name="eyes")

        # The sign is long out of sight when the agent has to turn.
        cell = tf.nn.rnn_cell.LSTMCell(size)
        self.state_init = [np.zeros(size, np.float32), np.zeros(size, np.float32)]
        c_in, h_in = self.state_in
        outputs, (c, h) = tf.nn.dynamic_rnn(
            cell,
            add_time_dimension(seen, self.seq_lens),
            sequence_length=self.seq_lens,
            initial_state=tf.nn.rnn_cell.LSTMStateTuple(c_in, h_in),
        )
        self.state_out = [c, h]

        features = tf.reshape(outputs, [-1, size])
        return linear(features, num_outputs, "turn", normc_initializer(0.01)), features


ModelCatalog.register_custom_model("maze_policy", MazePolicy)
