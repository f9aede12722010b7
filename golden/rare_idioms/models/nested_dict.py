import tensorflow as tf
from ray.rllib.models import Model


class Part(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        obs = input_dict["obs"]
        x = tf.concat(list(obs.values()), 1) if isinstance(obs, dict) else obs
        x = tf.concat([x, input_dict["prev_rewards"][:, None]], 1)
        h = tf.layers.dense(x, 6, tf.nn.tanh, name="fc")
        return tf.layers.dense(h, num_outputs, name="out"), h


class Whole(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        with tf.variable_scope("part"):
            self.part = Part(self.input_dict, self.obs_space, self.action_space, 4, options)
        h = tf.concat([self.part.outputs, self.part.last_layer], 1)
        return tf.layers.dense(h, num_outputs, name="out"), h

    def custom_loss(self, policy_loss, loss_inputs):
        return policy_loss + tf.reduce_mean(self.part.outputs)
