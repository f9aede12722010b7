"""Feed-forward models: under use_lstm, around RLlib's network, and with batch norm."""
from ray.rllib.models.tf.fcnet import FullyConnectedNetwork
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.models.tf.visionnet import VisionNetwork
from ray.rllib.utils.framework import try_import_tf

tf1, tf, tfv = try_import_tf()


class Features(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        seen = tf.keras.Input(obs_space.shape)
        dense = tf.keras.layers.Dense(9, "tanh", kernel_initializer=normc_initializer(1.0))
        self.net, self.num_outputs = tf.keras.Model(seen, dense(seen)), 9

    def forward(self, input_dict, state, seq_lens):
        return self.net(input_dict["obs"]), state


class Guarded(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        seen = obs_space.original_space[0]
        self.inner = FullyConnectedNetwork(seen, action_space, num_outputs, model_config, "inner")

    def forward(self, input_dict, state, seq_lens):
        seen, mask = input_dict["obs"]
        logits, _ = self.inner({"obs": seen})
        return tf.where(mask > 0.5, logits, -1e9 * tf.ones_like(logits)), state

    def value_function(self):
        return self.inner.value_function()


class Sighted(VisionNetwork):
    def forward(self, input_dict, state, seq_lens):
        scaled = {"obs": tf.cast(input_dict["obs"], tf.float32) / 255.0}
        return super().forward(scaled, state, seq_lens)


class Steady(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        seen = tf.keras.Input(obs_space.shape)
        x = tf.keras.layers.BatchNormalization()(tf.keras.layers.Dense(6)(seen))
        x = tf.keras.layers.Dropout(0.3)(tf.keras.layers.LeakyReLU()(x))
        self.net = tf.keras.Model(seen, [tf.keras.layers.Dense(n)(x) for n in (num_outputs, 1)])
        self.register_variables(self.net.variables)

    def forward(self, input_dict, state, seq_lens):
        logits, self._value = self.net(input_dict["obs"], training=input_dict.is_training)
        return logits, state

    def value_function(self):
        return tf.squeeze(self._value, -1)
