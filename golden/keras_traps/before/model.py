"""What Keras would quietly get wrong: frozen weights, layers on constants, and naming order."""
import tensorflow as tf
from ray.rllib.models import Model


class Scale(tf.keras.layers.Layer):
    def build(self, input_shape):
        self.scale = self.add_weight("scale", [input_shape[-1].value])

    def call(self, x):
        return x * self.scale


def fc(x, size):
    return tf.layers.dense(x, size) if isinstance(x, tf.Tensor) else x


class Traps(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tf.layers.dense(input_dict["obs"], 4, trainable=False)
        x = x * tf.get_variable("fixed", [4], trainable=False)
        places = tf.contrib.layers.embed_sequence(tf.range(2), 2, 4)
        x = fc(x, 4) + tf.reduce_sum(places + fc(tf.eye(2), 4), 0)
        x = tf.keras.layers.Multiply()([Scale()(x), tf.constant([[0.5, 1, 1, 2]])])
        for size in (4, 4):
            x = tf.keras.layers.Dense(size, trainable=False, name="fc_{}".format(size))(x)
        xavier = tf.contrib.layers.xavier_initializer()
        x = tf.matmul(x, tf.Variable(xavier([4, 4])))
        return tf.layers.dense(x, num_outputs), x


class Reused(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tf.layers.Dense(5, name="own")(tf.layers.Dense(5, name="own")(input_dict["obs"]))
        with tf.variable_scope("twice"):
            x = tf.layers.dense(tf.layers.dense(x, 5, tf.tanh), 5)
        with tf.variable_scope("twice", reuse=True):
            x = tf.layers.dense(x, 5, tf.tanh)
            x = tf.layers.dense(x, 5)
        cell = tf.nn.rnn_cell.GRUCell(3)
        state = cell.zero_state(tf.shape(x)[0], tf.float32)
        with tf.variable_scope("steps"):
            for step in range(2):
                if step > 0:
                    tf.get_variable_scope().reuse_variables()
                output, state = cell(x, state)
        return tf.layers.dense(output, num_outputs), output
