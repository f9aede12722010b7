"""Sonnet 1: stock modules, cores, and a module of the user's that is called twice."""
import numpy as np
import sonnet as snt
import tensorflow as tf
from ray.rllib.models import Model


class Film(snt.AbstractModule):
    def __init__(self):
        super(Film, self).__init__(name="film")

    def _build(self, image, context):
        gain = snt.Linear(int(image.get_shape()[3]))(context)
        return image * (1 + gain[:, None, None])


class Grounded(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        obs = input_dict["obs"]
        words = snt.Embed(5, 3)(tf.cast(obs["mission"], tf.int32))
        _, final = tf.nn.dynamic_rnn(snt.LSTM(4, use_layer_norm=True), words, dtype=tf.float32)
        initializers = {"b": tf.truncated_normal_initializer(stddev=0.1)}
        image = snt.Conv2D(3, 2, padding=snt.VALID, initializers=initializers)(obs["image"])
        film = Film()
        image = film(tf.nn.relu(film(image, final.hidden)), final.cell)
        features = snt.BatchFlatten()(snt.LayerNorm()(snt.Conv2D(2, 3, stride=2)(image)))
        return snt.Linear(num_outputs, name="out")(features), features


class SonnetMemory(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.state_init = [np.zeros(4, np.float32)]
        self.state_in = self.state_in or [tf.placeholder(tf.float32, [None, 4])]
        count = tf.shape(self.seq_lens)[0]
        steps = tf.reshape(input_dict["obs"], [count, -1, 5])
        steps = snt.BatchApply(snt.nets.MLP([6, 3], tf.tanh, activate_final=True))(steps)
        outputs, final = tf.nn.dynamic_rnn(snt.GRU(4), steps, self.seq_lens, self.state_in[0])
        self.state_out = [final]
        features = snt.MergeDims(0, 2)(outputs)
        return snt.Linear(num_outputs)(features), features


class Whitened(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        features = snt.BatchNorm(decay_rate=0.5)(input_dict["obs"], input_dict["is_training"])
        return snt.Linear(num_outputs)(features), features
