"""Keras layers inside the hook: stock ones, one of the user's, and a Sequential on a tensor."""
import tensorflow as tf
from ray.rllib.models import Model
from tensorflow.keras import Sequential, layers


class Gain(layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight("gain", [int(shape[-1])], initializer="ones")

    def call(self, x):
        return tf.log(1 + tf.exp(x * self.gain))


class KerasParts(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = layers.TimeDistributed(layers.Dense(4, activation="relu"))(input_dict["obs"])
        x = layers.LSTM(3, return_sequences=True)(x)
        x = Gain()(layers.GRU(3, name="summary")(x))
        return layers.Dense(num_outputs, name="out")(x), x


class Chained(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.net = Sequential()
        self.net.add(layers.InputLayer(input_tensor=input_dict["obs"]))
        self.net.add(layers.Dense(6, activation="tanh", name="hidden"))
        self.net.add(layers.Dense(num_outputs, name="out"))
        return self.net.output, self.net.get_layer("hidden").output
