"""Moved operations, renamed keywords, row-wise tf.where, gym's spaces and MultiDiscrete inputs."""
import gym
import tensorflow as tf
from ray import rllib


class Spellings(rllib.models.Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        obs = input_dict["obs"]
        assert isinstance(self.action_space, gym.spaces.Box)
        _, rows, columns = obs["grid"].get_shape()
        grid = tf.reshape(tf.log(obs["grid"]), [-1, rows.value * columns.value])
        spread = tf.reduce_max(grid, reduction_indices=1, keep_dims=True)
        best = tf.to_float(tf.expand_dims(tf.argmax(grid, dimension=1), dim=1))
        kinds = tf.where(obs["slots"][:, 0] > 0, obs["kind"], tf.ones_like(obs["kind"]))
        x = tf.concat([tf.div(grid, 3.0), spread, best / 9, kinds, obs["slots"]], axis=1)
        x = tf.nn.dropout(tf.nn.softmax(x, dim=-1), keep_prob=1.0) * tf.rsqrt(1 + spread**2)
        weights = tf.get_variable("weights", [x.shape[1].value, 4])
        features = tf.nn.leaky_relu(tf.matmul(x, weights))
        tf.summary.histogram("features", features)
        return tf.layers.dense(features, num_outputs), features


class Flat(rllib.models.Model):
    def _build_layers(self, inputs, num_outputs, options):
        if num_outputs == 1:
            return tf.layers.dense(inputs, 1), inputs
        hidden = tf.layers.dense(inputs, 4, getattr(tf.nn, options["fcnet_activation"]))
        return tf.layers.dense(hidden, num_outputs), hidden
