import collections
import enum

import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.utils import merge_dicts
from tensorflow.python.ops import array_ops, math_ops


class Registry:
    table = {}

    @classmethod
    def add(cls, function):
        cls.table[function.__name__] = function
        return function


@Registry.add
def small(x):
    return tf.layers.dense(x, 3)


class Encoder:
    @classmethod
    def run(cls, x):
        return cls.body(x)

    @classmethod
    def body(cls, x):
        return x


class DeepEncoder(Encoder):
    @classmethod
    def body(cls, x):
        return tf.layers.dense(x, 4)


class Settings:
    pass


class Kind(enum.Enum):
    NARROW = 2

    def build(self, x):
        return tf.layers.dense(x, self.value)


settings = Settings()
settings.squash = tf.log_sigmoid
LAYERS = collections.OrderedDict()
LAYERS["wide"] = lambda x: tf.layers.dense(x, 5)


def tower(x, sizes):
    for size in [sizes] if isinstance(sizes, int) else sizes:
        x = tf.layers.dense(x, size)
    return x


class FilledTables(Model):
    """Its parts are put in place by statements that no hook runs."""

    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = settings.squash(Registry.table["small"](DeepEncoder.run(input_dict["obs"])))
        x = array_ops.concat([Kind.NARROW.build(x), math_ops.tanh(LAYERS["wide"](x))], 1)
        x = x / merge_dicts({"attention_dim": 2}, options)["attention_dim"]
        start = np.zeros(2, np.float32)
        bias = tf.constant_initializer(start)
        start[0] = 1
        x = tf.layers.dense(x, 2, bias_initializer=bias)
        with tf.control_dependencies([tf.print(tf.shape(x))]):
            x = tf.identity(x)
        print("weights:", sum(np.prod(v.shape.as_list()) for v in tf.trainable_variables()))
        return tower(tower(x, self.action_space.n), [num_outputs]), x
