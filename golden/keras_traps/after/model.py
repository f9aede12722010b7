"""What Keras would quietly get wrong: frozen weights, layers on constants, and naming order."""
import contextlib
import re

import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class Recurrence:
    """A Keras RNN layer that runs over sequences or, when called, takes one step."""

    def __init__(self, layer):
        self.layer = layer
        self.output_size = layer.cell.output_size
        self.state_size = self.pack(tf.nest.flatten(layer.cell.state_size))

    def pack(self, states):
        return states[0]

    def unpack(self, state):
        return [state]

    def zero_state(self, batch_size, dtype=tf.float32):
        return tf.nest.map_structure(
            lambda size: tf.zeros([batch_size, *tf.TensorShape(size).as_list()], dtype),
            self.state_size,
        )

    def run(self, inputs, mask, state):
        start = [tf.identity(part) for part in self.unpack(state)]
        # In graph mode, Keras no longer follows ops on a tensor once it has been a mask.
        mask = None if mask is None else tf.identity(mask)
        outputs, *final = self.layer(inputs, mask=mask, initial_state=start)
        # The identity drops the mask, which Keras would hand on to later layers.
        return tf.identity(outputs), self.pack(final)

    def __call__(self, inputs, state, scope=None):
        outputs, state = self.run(inputs[:, None], None, state)
        return outputs[:, 0], state


class ScopeName(str):
    """A scope's full name, which `layer_scope` returns to instead of nesting."""


class Build:
    """The model under construction."""

    anchor = None
    scope = ScopeName("")
    opened = keys = weights = policy_weights = None


@contextlib.contextmanager
def new_model(anchor):
    """Starts afresh on layer names and shared weights. `anchor` is any input of the model."""
    Build.anchor, Build.opened, Build.keys, Build.weights = anchor, set(), {}, {}
    try:
        yield
    finally:
        Build.anchor = Build.opened = Build.keys = Build.weights = Build.policy_weights = None


def open_scope(name, default):
    """The full name for `name`, or else for the first free one of default, default_1, ..."""
    key, count = Build.scope + (name or default), 0
    while not name and key in Build.opened:
        count += 1
        key = f"{Build.scope}{default}_{count}"
    Build.opened.add(key)
    return key


@contextlib.contextmanager
def layer_scope(name, default=None):
    """Prefixes the names of the layers that are made inside."""
    outer, opened = Build.scope, set(Build.opened)
    if not isinstance(name, ScopeName):
        name = ScopeName(open_scope(name, default) + "/")
        opened.add(name[:-1])
    Build.scope = name
    try:
        yield name
    finally:
        # Unnamed layers are numbered from the start when a scope is entered again.
        Build.scope, Build.opened = outer, opened


def scoped(name=None, default=None):
    """A layer name in the current scope that no other layer of this model has."""
    key = open_scope(name, default)
    unique = re.sub(r"[^A-Za-z0-9_./-]", "_", key).lstrip("/_-")
    while unique in Build.keys:
        unique += "_"
    Build.keys[unique] = key
    return unique


def shared(layer):
    """Makes `layer` use the weights of the first layer that was given the same scoped name."""
    key, owner = Build.keys[layer.name], getattr(layer, "cell", layer)
    weights = Build.policy_weights if key.startswith("/") else Build.weights
    add_weight = owner.add_weight

    def reuse_or_add(name, *args, **kwargs):
        if (key, name) not in weights:
            weights[key, name] = add_weight(name, *args, **kwargs)
        return weights[key, name]

    owner.add_weight = reuse_or_add
    return layer


def tied(value):
    """`value` as a tensor that Keras records, even if it is a constant."""
    return tf.identity_n([value, Build.anchor])[0]


class Weight(tf.keras.layers.Layer):
    """One variable as a tensor. Keras tracks a variable only inside a layer."""

    def __init__(self, shape=None, initializer=None, regularizer=None, **kwargs):
        if not callable(initializer) and not isinstance(initializer, (str, type(None))):
            initial = tf.convert_to_tensor(initializer)
            shape, initializer = initial.shape, lambda shape, dtype: initial
            kwargs["dtype"] = initial.dtype.base_dtype
        super().__init__(**kwargs)
        self.weight_shape = tf.TensorShape(shape)
        self.initializer, self.regularizer = initializer, regularizer

    def build(self, _):
        arguments = self.weight_shape.as_list(), self.dtype, self.initializer, self.regularizer
        self.value = self.add_weight("value", *arguments, trainable=self.trainable)

    def call(self, anchor):
        return tf.identity(self.value)


def honouring_trainable(layer):
    """Marks a frozen layer's variables as frozen too, since RLlib looks only at those."""
    if not layer.trainable:
        owner = getattr(layer, "cell", layer)
        add_weight = owner.add_weight
        owner.add_weight = lambda *args, **kwargs: add_weight(
            *args, **{**kwargs, "trainable": False}
        )
    return layer


class FeedForwardModel(TFModelV2):
    """What old RLlib did around a network without state."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"free_log_std": False, "use_lstm": False}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model needs {needed}.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        with new_model(obs):
            outputs, features = self._build_network({"obs": obs}, num_outputs, model_config)
            if model_config["vf_share_layers"]:
                values = tf.keras.layers.Dense(
                    1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
            else:
                with layer_scope("value_function"):
                    values, _ = self._build_network({"obs": obs}, 1, model_config)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


class Scale(tf.keras.layers.Layer):
    def build(self, input_shape):
        self.scale = self.add_weight("scale", [getattr(input_shape[-1], "value", input_shape[-1])])

    def call(self, x):
        return x * self.scale


def fc(x, size):
    return tf.keras.layers.Dense(
        size, name=scoped(default="dense"))(tied(x)) if tf.is_tensor(x) else x


class Traps(FeedForwardModel):
    def _build_network(self, input_dict, num_outputs, options):
        x = honouring_trainable(tf.keras.layers.Dense(
            4, trainable=False, name=scoped(default="dense")))(input_dict["obs"])
        x = x * Weight([4], trainable=False, name=scoped("fixed"))(Build.anchor)
        places = tf.keras.layers.Embedding(
            2,
            4,
            embeddings_initializer="glorot_uniform",
            name=scoped(default="EmbedSequence"))(tied(tf.range(2)))
        x = fc(x, 4) + tf.reduce_sum(places + fc(tf.eye(2), 4), 0)
        x = tf.keras.layers.Multiply()([tied(Scale()(x)), tied(tf.constant([[0.5, 1, 1, 2]]))])
        for size in (4, 4):
            x = tf.keras.layers.Dense(
                size, trainable=False, name=scoped("fc_{}".format(size)))(tied(x))
        xavier = tf.compat.v1.initializers.glorot_uniform()
        x = tf.matmul(
            x, Weight(initializer=xavier([4, 4]), name=scoped(default="variable"))(Build.anchor))
        return tf.keras.layers.Dense(num_outputs, name=scoped(default="dense"))(tied(x)), x


class Reused(FeedForwardModel):
    def _build_network(self, input_dict, num_outputs, options):
        x = tf.keras.layers.Dense(5, name=scoped(default="own"))(
            tf.keras.layers.Dense(5, name=scoped(default="own"))(input_dict["obs"]))
        with layer_scope("twice"):
            x = (
                lambda value: shared(
                    tf.keras.layers.Dense(5, name=scoped(default="dense")))(value))(
                        shared(tf.keras.layers.Dense(
                            5, activation=tf.tanh, name=scoped(default="dense")))(x))
        with layer_scope("twice"):
            x = shared(
                tf.keras.layers.Dense(5, activation=tf.tanh, name=scoped(default="dense")))(x)
            x = shared(tf.keras.layers.Dense(5, name=scoped(default="dense")))(x)
        cell = Recurrence(tf.keras.layers.GRU(
            3,
            recurrent_initializer="glorot_uniform",
            bias_initializer=tf.constant_initializer(np.repeat([1, 1, 0], 3)),
            reset_after=False,
            return_sequences=True,
            return_state=True,
            zero_output_for_mask=True,
            name=scoped(default="keras_gru")))
        state = cell.zero_state(tf.shape(x)[0], tf.float32)
        with layer_scope("steps"):
            for step in range(2):
                output, state = cell(x, state)
        return shared(
            tf.keras.layers.Dense(num_outputs, name=scoped(default="dense")))(output), output
