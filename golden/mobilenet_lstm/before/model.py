"""A MobileNetV2 in front of an LSTM."""
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class SeeAndRemember(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        eyes = tf.keras.applications.MobileNetV2(
            input_shape=(32, 32, 3), alpha=0.35, include_top=False, weights=None, pooling="avg")
        steps = add_time_dimension(eyes(input_dict["obs"]), self.seq_lens)
        self.state_init = [np.zeros(4, np.float32) for _ in range(2)]
        if not self.state_in:
            self.state_in = [tf.placeholder(tf.float32, [None, 4]) for _ in range(2)]
        outputs, final = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.LSTMCell(4), steps, self.seq_lens,
            tf.nn.rnn_cell.LSTMStateTuple(*self.state_in))
        self.state_out = list(final)
        features = tf.reshape(outputs, [-1, 4])
        return tf.layers.dense(features, num_outputs), features
