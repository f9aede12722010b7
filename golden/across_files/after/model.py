"""The hook is inherited; the encoder uses a raw variable and batch normalisation."""
import tensorflow as tf

from parts import RecurrentBase, block


class Weight(tf.keras.layers.Layer):
    """One variable, which Keras tracks once it is called on a tensor of the model."""

    def __init__(self, shape, initializer=None, regularizer=None, dtype="float32", **kwargs):
        super().__init__(dtype=dtype, **kwargs)
        self.arguments = tf.TensorShape(shape).as_list(), self.dtype, initializer, regularizer

    def build(self, _):
        self.value = self.add_weight("value", *self.arguments, trainable=self.trainable)

    def call(self, anchor):
        return tf.identity(self.value)


class GatedAgent(RecurrentBase):
    def encode(self, obs, training):
        gate = Weight([obs.shape.as_list()[1]], initializer=tf.ones_initializer(), name="gate")(obs)
        hidden = block(obs * tf.sigmoid(gate), 7, training, "first")
        return hidden + block(hidden, 7, training, "second")
