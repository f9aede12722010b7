import tensorflow as tf
from ray.rllib.models import Model
import sonnet as snt


class SntStart(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = input_dict["obs"]
        core = snt.LSTM(3)
        state = core.initial_state(tf.shape(x)[0])
        for step in tf.unstack(x, axis=1):
            h, state = core(step, state)
        h = snt.LayerNorm()(tf.stack([h, h * 2], 1))[:, 0]
        return snt.Linear(num_outputs)(h), h
