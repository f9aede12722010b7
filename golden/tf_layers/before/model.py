"""tf.layers as functions and as classes, with batch norm, dropout, initializers and regularizers."""
import tensorflow as tf
from ray.rllib.models import Model


def dense(x, units, **kwargs):
    kwargs.setdefault("activation", tf.tanh)
    return tf.layers.dense(x, units, **kwargs)


class Vision(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        training = input_dict["is_training"]
        x = tf.layers.conv2d(
            input_dict["obs"], 3, 3,
            strides=2,  # halves the image
            padding="SAME",
            kernel_initializer=tf.truncated_normal_initializer(stddev=0.1),
            name="conv")
        x = tf.nn.relu(tf.layers.batch_normalization(x, momentum=0.9, training=training))
        x = tf.layers.conv2d_transpose(x, 2, 2, 2, activation=tf.nn.elu)
        x = tf.layers.batch_normalization(x, momentum=0.5, training=training, fused=False)
        x = tf.layers.separable_conv2d(x, 4, 3, depth_multiplier=2)
        x = tf.layers.max_pooling2d(x, 2, 1, name="pool")
        x = tf.layers.average_pooling2d(x, 2, 2, "same", name="pool")
        x = tf.layers.dropout(tf.layers.flatten(x), 0.25, training=training)
        x = tf.layers.dense(x, 6, tf.nn.tanh, bias_initializer=tf.constant_initializer(0.1))
        return tf.layers.dense(x, num_outputs, name="out"), x


class Signals(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        obs = input_dict["obs"]
        spread = tf.variance_scaling_initializer(2.0)
        wave = tf.layers.Conv1D(3, 2, dilation_rate=2, kernel_initializer=spread)(obs["wave"])
        wave = tf.layers.Flatten()(tf.layers.MaxPooling1D(2, 2)(wave))
        word = tf.contrib.layers.embed_sequence(tf.to_int32(obs["word"]), 6, 4)
        project = tf.layers.Dense(4, activation=tf.tanh, kernel_initializer=spread)
        first, last = project.apply(word[:, 0]), project(word[:, -1])
        x = tf.concat([wave, first, last], 1)
        x = dense(x, 4, name="mix", bias_initializer=tf.constant_initializer([0.1, 0.2]))
        return tf.layers.dense(x, num_outputs, kernel_initializer=tf.random_normal_initializer), x
