"""A feed-forward model: RLlib adds the memory or the second network around it."""
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.models.utils import get_activation_fn


class AppendLogStd(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


class Trunk(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"free_log_std": True, "use_lstm": False, "vf_share_layers": False}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model needs {needed}.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        outputs, _ = self._build_network(obs, num_outputs // 2, model_config)
        outputs = AppendLogStd(name="log_std")(outputs)
        values, _ = self._build_network(obs, 1, model_config, scope="value_function/")
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options, scope=""):
        hidden = obs
        for index, size in enumerate(options["fcnet_hiddens"]):
            hidden = tf.keras.layers.Dense(
                size,
                activation=get_activation_fn(options["fcnet_activation"]),
                kernel_initializer=normc_initializer(1.0),
                name=scope + "fc{}".format(index))(hidden)
        return tf.keras.layers.Dense(num_outputs, name=scope + "out")(hidden), hidden

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])
