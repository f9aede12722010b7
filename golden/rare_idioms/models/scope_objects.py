import tensorflow as tf
import tensorflow.contrib.slim as slim
from ray.rllib.models import Model


def block(x, name):
    with tf.variable_scope(name) as scope:
        x = slim.convolution(x, 3, 2, activation_fn=None)
        tf.add_to_collection("features", x)
        return tf.nn.relu(x, name=scope.name)


class Towers(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        columns = tf.unstack(tf.to_int32(input_dict["obs"]), axis=1)
        rows = [tf.one_hot(column, max(self.obs_space.nvec)) for column in columns]
        outputs = []
        with tf.variable_scope("tower") as scope:
            for index, row in enumerate(rows):
                if index > 0: scope.reuse_variables()
                outputs.append(slim.flatten(block(row[:, :, None], "conv")))
        h = tf.concat(outputs, 1)
        self.penalty = 0.0
        for output in outputs:
            self.penalty += tf.reduce_mean(output)
        return slim.linear(h, num_outputs), h

    def custom_loss(self, policy_loss, loss_inputs):
        return policy_loss + self.penalty
