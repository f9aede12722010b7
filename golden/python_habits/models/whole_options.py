import tensorflow as tf
from ray.rllib.models import Model

KEY = "custom_options"


def tower(x, fcnet_hiddens, custom_options, free_log_std, post_fcnet_activation="tanh", **rest):
    for size in fcnet_hiddens:
        x = tf.layers.dense(x, size, getattr(tf.nn, post_fcnet_activation))
    return x * custom_options["gain"] * (0.5 if free_log_std else 1.0)


class WholeOptions(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tower(input_dict["obs"], **options) / options.get("attention_dim", 2)
        options = options[KEY]
        return tf.layers.dense(x * options["gain"], num_outputs), x
