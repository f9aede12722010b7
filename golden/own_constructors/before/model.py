"""Own constructors, a subclass, a factory, and names that clash with generated ones."""
import tensorflow as tf
from ray.rllib.models import Model as LegacyModel
from ray.rllib.models import ModelCatalog


def AppendLogStd(x):
    return tf.clip_by_value(x, -2.0, 2.0)


class Sized(LegacyModel):
    def __init__(self, input_dict, obs_space, action_space, num_outputs, options,
                 state_in=None, seq_lens=None):
        self.width = options["custom_options"]["width"]
        self.name = options["custom_options"]["name"]
        super(Sized, self).__init__(
            input_dict, obs_space, action_space, num_outputs, options, state_in, seq_lens)
        self.ready = True

    def forward(self, x):
        return tf.layers.dense(x, self.width, tf.nn.tanh, name=self.name)

    def _build_layers_v2(this, batch, count, settings):
        this.base_model = this.forward(batch["obs"])
        return AppendLogStd(tf.layers.dense(this.base_model, this.num_outputs, name="obs")), this.base_model


class Deeper(Sized):
    def __init__(self, *args, **kwargs):
        self.depth = 2
        super().__init__(*args, **kwargs)

    def forward(self, x):
        for _ in range(self.depth):
            x = tf.layers.dense(x, 5, tf.nn.elu)
        return super().forward(x)


class Prepared(LegacyModel):
    def __init__(self, input_dict, obs_space, action_space, num_outputs, options, **kwargs):
        self.head = tf.layers.Dense(num_outputs)
        LegacyModel.__init__(self, input_dict, obs_space, action_space, num_outputs, options, **kwargs)

    def _build_layers_v2(self, input_dict, num_outputs, options):
        hidden = tf.layers.dense(input_dict["obs"], 4, tf.nn.tanh)
        return self.head(hidden), hidden


def make_model(width=4):
    class Made(LegacyModel):
        def _build_layers_v2(self, input_dict, num_outputs, options):
            hidden = tf.layers.dense(input_dict["obs"], width, tf.nn.relu, name="hidden")
            return tf.layers.dense(hidden, num_outputs), hidden

    ModelCatalog.register_custom_model("made", Made)
    return Made
