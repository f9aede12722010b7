import tensorflow as tf
from ray.rllib.models import Model


class ClassAttributes(Model):
    """Its attributes have the names of ModelV2's members."""

    context = 3
    metrics = ["unused"]
    name, width = "narrow", context + 1
    half = property(lambda self: self.context / 2)

    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = input_dict["obs"][:, -self.context:] / type(self).context
        x = x * len(getattr(self, "name", "")) / ClassAttributes.context / self.half
        x = tf.layers.dense(x, self.width, tf.nn.tanh)
        return tf.layers.dense(x, num_outputs), x
