"""A legacy model whose policies share a layer that is not their first."""

import tensorflow as tf
from ray.rllib.models import Model


class Teammate(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        seen = tf.layers.dense(input_dict["obs"], 5, tf.nn.tanh, name="eyes")
        team = tf.VariableScope(tf.AUTO_REUSE, "team")
        with tf.variable_scope(team, reuse=tf.AUTO_REUSE, auxiliary_name_scope=False):
            plan = tf.layers.dense(seen, 4, tf.nn.tanh, name="plan")
        return tf.layers.dense(plan, num_outputs, name="own"), plan
