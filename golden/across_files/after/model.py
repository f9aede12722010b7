"""The hook is inherited; the encoder uses a raw variable and batch normalisation."""
import tensorflow as tf

from migrated_layers import Build, Weight, scoped
from parts import RecurrentBase, block


class GatedAgent(RecurrentBase):
    def encode(self, obs, training):
        gate = Weight(
            [obs.shape.as_list()[1]],
            initializer=tf.ones_initializer(),
            name=scoped("gate"))(Build.anchor)
        hidden = block(obs * tf.sigmoid(gate), 7, training, "first")
        return hidden + block(hidden, 7, training, "second")
