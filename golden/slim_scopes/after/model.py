"""slim's defaults, arg_scope, repeat, stack and normalizer_fn."""
import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.policy.sample_batch import SampleBatch



class UpdatingBatchNormalization(tf.keras.layers.BatchNormalization):
    """Moves its statistics within a training pass, in graph mode as in eager mode."""

    def add_update(self, update):
        self.collect(update())

    def call(self, inputs, training=False):
        updates = []
        self.collect = updates.append
        outputs = super().call(inputs, training=training)
        with tf.control_dependencies(updates):
            return tf.identity(outputs)


class AppendLogStd(tf.keras.layers.Layer):
    """Appends a learned log-std that does not depend on the observation."""

    def build(self, shape):
        self.log_std = self.add_weight("log_std", shape[-1:], initializer="zeros")

    def call(self, mean):
        return tf.concat([mean, tf.zeros_like(mean) + self.log_std], 1)


class SlimTower(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        obs = tf.keras.Input(obs_space.shape, name="obs")
        is_training = tf.keras.Input((), dtype=tf.bool, name="is_training")
        input_dict = {"obs": obs, "is_training": is_training[0]}

        if num_outputs is None:  # RLlib's use_lstm wrapper asks for the features.
            _, self.num_outputs = ModelCatalog.get_action_dist(action_space, model_config)
            _, features = self._build_network(input_dict, self.num_outputs, model_config)
            outputs, self.num_outputs = features, int(features.shape[-1])
        elif model_config["free_log_std"]:
            mean, features = self._build_network(input_dict, num_outputs // 2, model_config)
            outputs = AppendLogStd(name="log_std")(mean)
        else:
            outputs, features = self._build_network(input_dict, num_outputs, model_config)

        if num_outputs is None:
            values = features  # Never read: the wrapper has a value head of its own.
        elif model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(input_dict, 1, model_config, scope="value_function/")
        self.base_model = tf.keras.Model([obs, is_training], [outputs, values])

    def _build_network(self, input_dict, num_outputs, options, scope=""):
        # Two blocks, each normalised.
        net = input_dict["obs"]
        for index in range(2):
            net = tf.nn.elu(UpdatingBatchNormalization(momentum=0.9, scale=False)(
                tf.keras.layers.Conv2D(
                    3,
                    [3, 3],
                    kernel_regularizer=tf.keras.regularizers.L2(0.005),
                    padding="same",
                    use_bias=False,
                    name=scope + "block/block_%d" % (index + 1))(net),
                training=input_dict["is_training"]))
        net = tf.keras.layers.MaxPooling2D([2, 2], strides=2)(net)
        net = tf.keras.layers.Conv2D(
            4,
            2,
            activation=tf.nn.elu,
            kernel_regularizer=tf.keras.regularizers.L2(0.005),
            padding="VALID",
            use_bias=False)(net)
        net = tf.keras.layers.GroupNormalization(groups=1, epsilon=1e-12)(
            tf.keras.layers.AveragePooling2D(2, strides=1)(net))
        net = tf.keras.layers.Flatten()(net)
        for index_, size in enumerate([7, 6]):
            net = tf.keras.layers.Dense(
                size,
                activation=tf.nn.elu,
                kernel_regularizer=tf.keras.regularizers.L2(0.005),
                name=scope + "fc/fc_%d" % (index_ + 1))(net)
        net = tf.keras.layers.Dropout(0.2)(net, training=input_dict["is_training"])
        net = tf.nn.relu(tf.keras.layers.GroupNormalization(groups=1, epsilon=1e-12)(
            tf.keras.layers.Dense(
                5,
                kernel_initializer=tf.keras.initializers.VarianceScaling(2.0, "fan_in"),
                use_bias=False)(net)))
        return tf.keras.layers.Dense(num_outputs)(net), net

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(
            [input_dict["obs"], tf.reshape(self._is_training, [1])])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])

    def __call__(self, input_dict, state=None, seq_lens=None):
        # `forward` is handed a copy of the batch, which has lost this flag.
        if isinstance(input_dict, SampleBatch):
            self._is_training = input_dict.is_training
        else:
            # Tracing leaves a plain dict, which holds actions only in training.
            self._is_training = input_dict.get("is_training", "actions" in input_dict)
        return super().__call__(input_dict, state, seq_lens)
