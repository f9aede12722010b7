import tensorflow as tf
from ray.rllib.models import Model


class Printing(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        obs = tf.check_numerics(input_dict["obs"], "bad obs")
        print("obs shape", obs.get_shape().as_list())
        h = tf.layers.dense(obs, 6, tf.nn.relu)
        h = tf.Print(h, [tf.reduce_mean(h), tf.shape(h)], message="h: ", first_n=2, summarize=5)
        with tf.control_dependencies([tf.assert_less(tf.reduce_max(h), 1e6)]):
            out = tf.layers.dense(h, num_outputs)
        return out, h
