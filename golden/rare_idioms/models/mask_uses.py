import tensorflow as tf
import tensorflow.contrib.slim as slim
from ray.rllib.models import Model

layers = tf.keras.layers


class MaskUses(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        words = input_dict["obs"]
        x = layers.Embedding(5, 3, mask_zero=True)(words)
        x = layers.SimpleRNN(3, return_sequences=True)(slim.fully_connected(x, 4))
        known = words > 0
        y = layers.SimpleRNN(2, return_sequences=True)(x, mask=known)
        y = tf.reduce_sum(y * tf.to_float(known)[:, :, None] + x[:, :, :2], 1)

        def step(index, total):
            return index + 1, total + y * x[:, index, :2]

        count = tf.shape(x)[1]
        _, h = tf.while_loop(lambda index, *_: index < count, step, (0, y))
        initializer = tf.keras.initializers.normal(0, 0.1)
        return tf.layers.dense(h, num_outputs, kernel_initializer=initializer), h
