import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.models.tf.fcnet_v2 import FullyConnectedNetwork
from ray.rllib.models.tf.misc import normc_initializer, get_activation_fn


class EarlyFf(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        i = tf.keras.layers.Input(obs_space.shape)
        init = tf.keras.initializers.RandomNormal()
        h = tf.keras.layers.Dense(model_config["custom_options"]["n"], get_activation_fn("tanh"), kernel_initializer=init)(i)
        self.log_t = tf.Variable(0.5, name="t")
        self.m = tf.keras.Model(i, [tf.keras.layers.Dense(num_outputs)(h), tf.keras.layers.Dense(1)(h)])
        self.register_variables(self.m.variables + [self.log_t])

    def forward(self, input_dict, state, seq_lens):
        o, self.v = self.m(tf.to_float(input_dict["obs"]))
        return tf.where(o[:, 0] > 0, o * tf.exp(self.log_t), o), state

    def value_function(self):
        return tf.squeeze(self.v, 1)
