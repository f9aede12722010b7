"""Not an RLlib model."""
import tensorflow.compat.v1 as tf

from agents.blocks import encoder


def classify(size):
    return tf.layers.dense(encoder(tf.placeholder(tf.float32, [None, size])), 2)
