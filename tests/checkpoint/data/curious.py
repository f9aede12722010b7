"""A legacy model with weights that only `custom_loss` uses: some its own, and some the hook's."""

import tensorflow as tf
from ray.rllib.models import Model


class Curious(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.seen = input_dict["obs"]
        code = tf.layers.dense(self.seen, 4, tf.nn.tanh, name="encoder")
        self.value = tf.layers.dense(code, 1, name="value")
        logits = tf.layers.dense(code, num_outputs, name="pi")
        self.summary = tf.layers.dense(code, 2, name="summary")
        return logits, code

    def value_function(self):
        return tf.reshape(self.value, [-1])

    def custom_loss(self, policy_loss, loss_inputs):
        guess = tf.layers.dense(self.summary, 6, name="decoder", reuse=tf.AUTO_REUSE)
        return policy_loss + tf.reduce_mean(tf.square(guess - self.seen))
