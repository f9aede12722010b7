import tensorflow as tf
from ray.rllib.models import Model, ModelCatalog


class Net(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        h = tf.layers.dense(input_dict["obs"], options["custom_options"]["width"], tf.nn.relu)
        return tf.layers.dense(h, num_outputs), h


def register():
    ModelCatalog.register_custom_model("net", Net)
