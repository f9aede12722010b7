"""curious.py as a user would port it: the loss's own layer is made with the others."""

import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class Curious(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        dense, obs = tf.keras.layers.Dense, tf.keras.Input(obs_space.shape)
        code = dense(4, "tanh", name="encoder")(obs)
        value, logits = dense(1, name="value")(code), dense(num_outputs, name="pi")(code)
        guess = dense(6, name="decoder")(dense(2, name="summary")(code))
        self.net = tf.keras.Model(obs, [logits, value, guess])

    def forward(self, input_dict, state, seq_lens):
        self.seen = input_dict["obs"]
        logits, self.value, self.guess = self.net(self.seen)
        return logits, state

    def value_function(self):
        return tf.reshape(self.value, [-1])

    def custom_loss(self, policy_loss, loss_inputs):
        return [loss + tf.reduce_mean(tf.square(self.guess - self.seen)) for loss in policy_loss]
