import tensorflow as tf
from ray.rllib.models import Model


class MaskLeak(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        e = tf.keras.layers.Embedding(6, 3, mask_zero=True)(input_dict["obs"])
        d = tf.layers.dense(e, 3)
        y, s = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(3), e, dtype=tf.float32)
        z = tf.keras.layers.GlobalAveragePooling1D()(d)
        b = tf.layers.batch_normalization(e, training=True)
        h = tf.concat([s, z, y[:, 1], b[:, 0]], 1)
        return tf.layers.dense(h, num_outputs), h
