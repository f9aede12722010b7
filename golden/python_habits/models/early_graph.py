import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class EarlyGraph(TFModelV2):
    """Its `forward` ran in a graph, and has lines that nothing fetched."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.hidden = [tf.keras.layers.Dense(4, "tanh")]
        self.heads = dict(pi=tf.keras.layers.Dense(num_outputs), v=tf.keras.layers.Dense(1))
        for layer in self.hidden + list(self.heads.values()):
            layer.build((None, 4))
            self.register_variables(layer.variables)
        self.count = tf.Variable(0.0, trainable=False)
        self.register_variables([self.count])

    def forward(self, input_dict, state, seq_lens):
        x = input_dict["obs"]
        tf.debugging.assert_positive(x)
        self.count.assign_add(1.0)
        print(x.name)
        if hasattr(x, "numpy") or tf.executing_eagerly():
            x = -x
        self.features = self.hidden[0](x + self.count)
        return self.heads["pi"](self.features), state

    def value_function(self):
        return self.heads["v"](self.features)[:, 0]

    def custom_loss(self, policy_loss, loss_inputs):
        going_on = 1 - tf.cast(loss_inputs["dones"], tf.float32)
        following = self.hidden[0](loss_inputs["new_obs"])[:, 0]
        return policy_loss + tf.reduce_mean(going_on * following * loss_inputs["prev_rewards"])
