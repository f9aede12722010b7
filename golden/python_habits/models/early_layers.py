import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


def block(x, size):
    return tf.layers.dense(tf.layers.dense(x, size, tf.nn.tanh), size, tf.nn.tanh)


class LayersInForward(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.is_registered = False

    def forward(self, input_dict, state, seq_lens):
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
            x = block(input_dict["obs"], 4)
            x = tf.layers.batch_normalization(x, training=input_dict["is_training"], name="norm")
            for _ in range(2):
                x = tf.layers.dense(x, 4, tf.nn.tanh, name="twice")
            logits = tf.layers.dense(x, self.num_outputs, name="logits")
            self.values = tf.layers.dense(x, 1, name="value")
        if not self.is_registered:
            self.register_variables(
                tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope=".*net/"))
            self.is_registered = True
        return logits, state

    def value_function(self):
        return tf.reshape(self.values, [-1])


class LayersInConstructor(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.policy = tf.layers.Dense(num_outputs, tf.nn.tanh, name="policy")
        self.critic = tf.layers.Dense(1)
        for layer in (self.policy, self.critic):
            layer.build((None,) + obs_space.shape)
        self.register_variables(self.policy.variables + self.critic.variables)

    def forward(self, input_dict, state, seq_lens):
        self.values = self.critic(input_dict["obs"])
        return self.policy.apply(input_dict["obs"]), state

    def value_function(self):
        return tf.reshape(self.values, [-1])
