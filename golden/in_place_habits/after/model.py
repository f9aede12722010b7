"""A hook that changes its input dict, fixes arguments with partial, and has a Keras batch norm."""

import tensorflow as tf
from ray.rllib.models.modelv2 import restore_original_dimensions
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.policy.sample_batch import SampleBatch


class Habits(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        is_training = tf.keras.Input((), dtype=tf.bool, name="is_training")
        input_dict = {
            "obs": restore_original_dimensions(obs, obs_space), "is_training": is_training[0]}

        outputs, features = self._build_network(
            tf.nest.map_structure(lambda part: part, input_dict), num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(
                tf.nest.map_structure(lambda part: part, input_dict), 1, model_config)
        self.base_model = tf.keras.Model([obs, is_training], [outputs, values])

    def _build_network(self, input_dict, num_outputs, options):
        input_dict["obs"]["seen"] = input_dict["obs"]["seen"] / 2
        legal = input_dict["obs"].pop("legal")
        with tf.device("/cpu:0"), tf.name_scope("body"):
            x = tf.keras.layers.Dense(
                3, activation=tf.nn.tanh, use_bias=True,
                kernel_initializer=tf.keras.initializers.Orthogonal(gain=3))(
                    tf.keras.layers.Dense(
                        4, activation=tf.nn.tanh, use_bias=False,
                        kernel_initializer=tf.keras.initializers.Orthogonal(gain=3))(
                            input_dict["obs"]["seen"]))
        x = tf.keras.layers.BatchNormalization(momentum=1.0)(x, training=input_dict["is_training"])
        return tf.keras.layers.Dense(num_outputs)(x) * tf.reduce_sum(legal, 1, True), x

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(
            [input_dict["obs_flat"], tf.reshape(self._is_training, [1])])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])

    def __call__(self, input_dict, state=None, seq_lens=None):
        # `forward` is handed a copy of the batch, which has lost this flag.
        if isinstance(input_dict, SampleBatch):
            self._is_training = input_dict.is_training
        else:  # Tracing leaves a plain dict, which holds actions only in training.
            self._is_training = input_dict.get("is_training", "actions" in input_dict)
        return super().__call__(input_dict, state, seq_lens)
