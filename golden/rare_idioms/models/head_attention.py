import tensorflow as tf
from ray.rllib.models import Model
from tensorflow.keras import backend as K


class HeadAttention(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        items = tf.layers.dense(input_dict["obs"], 6, tf.tanh)
        sizes = tf.shape(items)
        heads = tf.transpose(tf.reshape(items, tf.stack([-1, sizes[1], 2, 3])), [0, 2, 1, 3])
        weights = tf.nn.softmax(K.batch_dot(heads, heads, axes=[3, 3]))
        mixed = K.batch_dot(weights, heads)
        shape = tf.concat([[-1], tf.shape(mixed)[3:]], 0)
        rows = tf.reshape(tf.layers.dense(tf.reshape(mixed, shape), 3), [-1, 8, 3])
        query = tf.layers.dense(items[:, 0], 3)
        scores = K.batch_dot(rows, query, axes=[2, 1])
        features = tf.concat([scores, K.batch_dot(scores, rows, axes=1)], 1)
        return tf.layers.dense(features, num_outputs), features
