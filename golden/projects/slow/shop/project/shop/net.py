import tensorflow as tf
from ray.rllib.models.model import Model
from ray.rllib.models.tf.misc import normc_initializer


class Memory(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        obs = input_dict["obs"]
        x = tf.concat([obs["price"], obs["cash"]], 1) if isinstance(obs, dict) else obs
        x = tf.layers.dense(x, options["custom_options"]["width"], tf.tanh, kernel_initializer=normc_initializer(1.0))
        return tf.layers.dense(x, num_outputs), x
