"""Functions that find something used up or changed when they run again."""
import collections
import heapq
import itertools
import os
import types

import tensorflow as tf
from ray.rllib.models import Model


class UsedUp(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        ids = tf.cast(input_dict["obs"] + 1, tf.int32)
        table = tf.get_variable("table", [3, 2], initializer=tf.zeros_initializer())
        x = tf.reduce_sum(tf.nn.embedding_lookup(table, ids), 1)

        pairs = zip((1.0, 2.0), (3.0, 4.0))
        x = tf.layers.dense(x, 3, lambda t: tf.add_n([t] + [a * t + b for a, b in pairs]))
        queue = [0.5, 2.0, 3.0]
        x = tf.keras.layers.Lambda(lambda t: t * heapq.heappop(queue))(x)
        places = collections.defaultdict(itertools.count(1).__next__)
        for key in "ab":
            x = tf.keras.layers.Lambda(lambda t, key=key: t * (places[key] / len(places)))(x)

        os.environ["USED_UP_GAIN"] = "2"
        x = tf.keras.layers.Lambda(lambda t: t * float(os.environ["USED_UP_GAIN"]))(x)
        del os.environ["USED_UP_GAIN"]
        settings = types.SimpleNamespace(gain=2.0)
        x = tf.layers.dense(x, 3, lambda t: t * settings.gain)
        settings.__dict__.update(gain=3.0)
        try:
            raise ValueError(0.5)
        except ValueError as error:
            x = tf.keras.layers.Lambda(lambda t: t * error.args[0])(x)
        return tf.layers.dense(x * self.action_space.n ** -1, num_outputs), x
