import tensorflow as tf
from ray.rllib.models import Model, ModelCatalog
from ray.rllib.models.tf.misc import flatten


class Conv(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tf.layers.conv2d(input_dict["obs"], options["custom_options"]["filters"], 3, activation=tf.nn.relu)
        x = tf.layers.dense(flatten(x), 6)
        return tf.layers.dense(x, num_outputs), x


def register():
    ModelCatalog.register_custom_model("conv", Conv)
