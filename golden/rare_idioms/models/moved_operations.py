import tensorflow as tf
from ray.rllib.models import Model


class Ops(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = input_dict["obs"]
        k = tf.get_variable("k", [2, 2, 2, 2])
        x = tf.nn.convolution(x, k, "SAME", dilation_rate=[2, 2])
        x = tf.nn.pool(x, [2, 2], "AVG", "SAME", strides=[1, 1])
        x = tf.image.crop_to_bounding_box(tf.image.pad_to_bounding_box(x, 1, 1, 6, 6), 0, 0, 4, 4)
        x = tf.image.central_crop(x, 1.0)
        p = tf.extract_image_patches(x, [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID")
        h = tf.layers.flatten(p)
        h = tf.concat([h, tf.to_float(tf.argmax(h, 1))[:, None], tf.math.top_k(h, 2)[0]], 1)
        h = tf.math.reduce_std(h, 1, True) + tf.nn.log_softmax(h)
        h = h + tf.sort(h) + tf.manip.roll(h, 1, 1) + tf.dtypes.cast(h, tf.float32)
        return tf.layers.dense(h, num_outputs), h
