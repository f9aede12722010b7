"""Keras layers inside the hook: stock ones, one of the user's, and a Sequential on a tensor."""
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from tensorflow.keras import layers


class FeedForwardModel(TFModelV2):
    """The inputs, heads and RLlib methods around a network without state."""

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Gain(layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight("gain", [int(shape[-1])], initializer="ones")

    def call(self, x):
        return tf.math.log(1 + tf.exp(x * self.gain))


class KerasParts(FeedForwardModel):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"free_log_std": False, "use_lstm": False, "vf_share_layers": True}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model needs {needed}.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, features = self._build_network(obs, num_outputs, model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options):
        x = layers.TimeDistributed(layers.Dense(4, activation="relu"))(obs)
        # TensorFlow 1 had another default for recurrent_activation.
        x = layers.LSTM(3, return_sequences=True, recurrent_activation="hard_sigmoid")(x)
        # TensorFlow 1 had another default for recurrent_activation and reset_after.
        x = Gain()(layers.GRU(
            3, name="summary", recurrent_activation="hard_sigmoid", reset_after=False)(x))
        return layers.Dense(num_outputs, name="out")(x), x


class Chained(FeedForwardModel):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, features = self._build_network(obs, num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(obs, 1, model_config, scope="value_function/")
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options, scope=""):
        layer_out = obs
        layer_out = hidden = layers.Dense(6, activation="tanh", name=scope + "hidden")(layer_out)
        layer_out = layers.Dense(num_outputs, name=scope + "out")(layer_out)
        return layer_out, hidden
