import numpy as np
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.models.tf.visionnet_v2 import VisionNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.utils import try_import_tf

tf = try_import_tf()
layers = tf.keras.layers
import tensorflow as tf


class MaskAsInput(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        steps, state = layers.Input((None, 5)), layers.Input((4,))
        mask = layers.Input((None,), dtype=tf.bool)
        gru = layers.GRU(4, return_sequences=True, return_state=True)
        y, final = gru(tf.tanh(steps), mask=mask, initial_state=state)
        heads = [layers.Dense(num_outputs // 2)(y), layers.Dense(1)(y)]
        self.core = tf.keras.Model([steps, mask, state], [*heads, final])
        self.log_std = tf.get_variable(
            "log_std", [num_outputs // 2], initializer=tf.zeros_initializer())
        self.register_variables(self.core.variables + [self.log_std])

    def forward(self, input_dict, state, seq_lens):
        steps = add_time_dimension(input_dict["obs"], seq_lens)
        mean, self.values, final = self.core([steps, tf.sequence_mask(seq_lens), *state])
        self.mean = tf.reshape(mean, [-1, self.num_outputs // 2])
        return tf.concat([self.mean, 0 * self.mean + self.log_std], 1), [final]

    def get_initial_state(self):
        return [np.zeros(4, np.float32)]

    def value_function(self):
        return tf.reshape(self.values, [-1])


class Imitating(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.eyes = VisionNetwork(obs_space, action_space, num_outputs, model_config, name)
        self.register_variables(self.eyes.variables())

    def forward(self, input_dict, state, seq_lens):
        return self.eyes(input_dict, state, seq_lens)

    def value_function(self):
        return self.eyes.value_function()

    def custom_loss(self, policy_loss, loss_inputs):
        """Keeps the logits small on the mirrored image."""
        logits, _ = self.from_batch({"obs": loss_inputs["obs"][:, :, ::-1]})
        return policy_loss + tf.reduce_mean(tf.square(logits))


class Normalizing(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        with tf.variable_scope("heads"):
            self.heads = {}
            for key, size in (("policy", num_outputs), ("value", 1)):
                obs = layers.Input(obs_space.shape)
                outputs = layers.Dense(size)(layers.BatchNormalization()(obs))
                self.heads[key] = tf.keras.Model(obs, outputs)
        self.register_variables([v for head in self.heads.values() for v in head.variables])

    def forward(self, input_dict, state, seq_lens):
        self.values = self.heads["value"](input_dict["obs"])
        return self.heads["policy"](input_dict["obs"], training=input_dict["is_training"]), state

    def value_function(self):
        return tf.reshape(self.values, [-1])
