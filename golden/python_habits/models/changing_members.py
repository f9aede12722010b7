import numpy as np
import tensorflow as tf
from ray.rllib.models import Model

MASK = np.ones(4, np.float32)


class ChangingMembers(Model):
    """What its functions read lives on the model or in the module, and changes."""

    def scaled(self, t):
        return tf.tanh(t) * self.gain

    def masked(self, t):
        return t * self.mask + MASK

    def width(self):
        self.count += 1
        return 2 + self.count

    def _build_layers_v2(self, input_dict, num_outputs, options):
        x, self.mask, self.count = input_dict["obs"], np.zeros(4, np.float32), 0
        for step, gain in enumerate((2.0, 0.5)):
            self.gain = gain
            self.mask[: 2 + step] = 1
            MASK[0] = gain
            x = tf.layers.dense(self.masked(x), 4, self.scaled)
            x = tf.keras.layers.Lambda(self.scaled)(x)
        x = tf.layers.dense(tf.layers.dense(x, self.width(), tf.tanh), self.width())
        return tf.layers.dense(x, num_outputs), x
