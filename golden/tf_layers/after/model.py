"""tf.layers as functions and as classes, with batch norm, dropout, initializers and regularizers."""
import contextlib
import re

import numpy as np
import tensorflow as tf
from ray.rllib.models.modelv2 import restore_original_dimensions
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.policy.sample_batch import SampleBatch


class UpdatingBatchNormalization(tf.keras.layers.BatchNormalization):
    """Moves its statistics within a training pass, in graph mode as in eager mode."""

    def build(self, shape):
        super().build(shape)
        if self.fused:  # TensorFlow 1's kernel took nothing smaller.
            self.epsilon = max(self.epsilon, 1.001e-5)

    def add_update(self, update):
        self.collect(update())

    def call(self, inputs, training=False):
        updates = []
        self.collect = updates.append
        outputs = super().call(inputs, training=training)
        with tf.control_dependencies(updates):
            return tf.identity(outputs)


def layer_function(layer_class, default_name):
    """A function that makes a layer in the current scope, and applies it to its first argument."""

    def apply(inputs, *args, name=None, reuse=None, training=None, **kwargs):
        name = scoped(name or (default_name if reuse else None), default_name)
        layer = shared(honouring_trainable(layer_class(*args, name=name, **kwargs)))
        inputs = tied(inputs, current("input"))
        return layer(inputs) if training is None else layer(inputs, training=training)

    return apply


def tied(value, anchor):
    """`value` as a tensor that Keras records, by hanging it on a model's input."""
    return tf.identity_n([value, tf.nest.flatten(anchor)[0]])[0]


@contextlib.contextmanager
def in_force(kind, value):
    """Makes `value` the `current` one of its kind, on the graph that is being built."""
    stack = tf.compat.v1.get_collection_ref(f"current {kind}")
    stack.append(value)
    try:
        yield value
    finally:
        stack.pop()


def current(kind, default=None):
    return [default, *tf.compat.v1.get_collection(f"current {kind}")][-1]


class ScopeName(str):
    """A scope's full name, which `layer_scope` returns to instead of nesting."""


class Names:
    """The names that one model has given out, and the weights that go with them."""

    def __init__(self, weights, of_policies):
        self.scope, self.opened, self.keys = ScopeName(""), set(), {}
        self.weights, self.of_policies = weights, of_policies


@contextlib.contextmanager
def new_model(anchor, weights=None, of_policies=None):
    """Starts afresh on layer names and shared weights. `anchor` is any input of the model."""
    names = Names({} if weights is None else weights, of_policies)
    with in_force("names", names), in_force("input", anchor):
        yield


def open_scope(name, default):
    """The full name for `name`, or else for the first free one of default, default_1, ..."""
    names = current("names")
    key, count = names.scope + (name or default), 0
    while not name and key in names.opened:
        count += 1
        key = f"{names.scope}{default}_{count}"
    names.opened.add(key)
    return key


def scoped(name=None, default=None):
    """A layer name in the current scope that no other layer of this model has."""
    key, keys = open_scope(name, default), current("names").keys
    unique = re.sub(r"[^A-Za-z0-9_./-]", "_", key).lstrip("/_-")
    while unique in keys:
        unique += "_"
    keys[unique] = key
    return unique


def shared(layer):
    """Makes `layer` use the weights of the first layer with the same scoped name."""
    names, owner = current("names"), getattr(layer, "cell", layer)
    key = names.keys[layer.name]
    first = names.first_of_policies(key[1:], layer) if key[0] == "/" else layer
    add_weight = owner.add_weight

    def reuse_or_add(name, *args, **kwargs):
        if first is not layer:
            return next(w for w in first.weights if w.name.split("/")[-1].startswith(f"{name}:"))
        if (key, name) not in names.weights:
            names.weights[key, name] = add_weight(name, *args, **kwargs)
        return names.weights[key, name]

    owner.add_weight = reuse_or_add
    return layer


def padded_constant(values):
    """An initializer that gives `values`, and then the last of them as often as needed."""

    def initialize(shape, dtype=None):
        missing = int(np.prod(shape)) - np.size(values)
        padded = np.pad(np.ravel(values), (0, missing), "edge")
        return tf.cast(padded.reshape(shape), dtype or tf.float32)

    return initialize


def frozen(layer):
    """Keeps a layer from being trained. RLlib asks its variables, and not the layer itself."""
    owner = getattr(layer, "cell", layer)
    add_weight = owner.add_weight
    owner.add_weight = lambda *args, **kwargs: add_weight(*args, **{**kwargs, "trainable": False})
    return layer


def honouring_trainable(layer):
    return layer if layer.trainable else frozen(layer)


def dense(x, units, **kwargs):
    kwargs.setdefault("activation", tf.tanh)
    return layer_function(tf.keras.layers.Dense, "dense")(x, units, **kwargs)


class Vision(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        is_training = tf.keras.Input((), dtype=tf.bool, name="is_training")
        input_dict = {"obs": obs, "is_training": is_training[0]}

        outputs, features = self._build_network(input_dict, num_outputs, model_config)
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = self._build_network(input_dict, 1, model_config, scope="value_function/")
        self.base_model = tf.keras.Model([obs, is_training], [outputs, values])

    def _build_network(self, input_dict, num_outputs, options, scope=""):
        training = input_dict["is_training"]
        # halves the image
        x = tf.keras.layers.Conv2D(
            3, 3, strides=2, padding="SAME",
            kernel_initializer=tf.keras.initializers.TruncatedNormal(stddev=0.1),
            name=scope + "conv")(input_dict["obs"])
        x = tf.nn.relu(UpdatingBatchNormalization(momentum=0.9)(x, training=training))
        x = tf.keras.layers.Conv2DTranspose(2, 2, strides=2, activation=tf.nn.elu)(x)
        x = UpdatingBatchNormalization(momentum=0.5, fused=False)(x, training=training)
        x = tf.keras.layers.SeparableConv2D(4, 3, depth_multiplier=2)(x)
        x = tf.keras.layers.MaxPooling2D(2, strides=1, name=scope + "pool")(x)
        x = tf.keras.layers.AveragePooling2D(2, strides=2, padding="same")(x)
        x = tf.keras.layers.Dropout(0.25)(tf.keras.layers.Flatten()(x), training=training)
        x = tf.keras.layers.Dense(
            6, activation=tf.nn.tanh, bias_initializer=tf.constant_initializer(0.1))(x)
        return tf.keras.layers.Dense(num_outputs, name=scope + "out")(x), x

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(
            [input_dict["obs"], tf.reshape(self._is_training, [1])])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])

    def __call__(self, input_dict, state=None, seq_lens=None):
        # `forward` is handed a copy of the batch, which has lost this flag.
        if isinstance(input_dict, SampleBatch):
            self._is_training = input_dict.is_training
        else:  # Tracing leaves a plain dict, which holds actions only in training.
            self._is_training = input_dict.get("is_training", "actions" in input_dict)
        return super().__call__(input_dict, state, seq_lens)


class Signals(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"free_log_std": False, "use_lstm": False, "vf_share_layers": True}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model needs {needed}.")
        obs = tf.keras.Input(obs_space.shape, name="obs")

        with new_model(obs):
            outputs, features = self._build_network(
                restore_original_dimensions(obs, obs_space), num_outputs, model_config)
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        self.base_model = tf.keras.Model(obs, [outputs, values])

    def _build_network(self, obs, num_outputs, options):
        # compat.v1, as a Keras initializer object repeats its first draw.
        spread = tf.compat.v1.initializers.variance_scaling(scale=2.0)
        wave = tf.keras.layers.Conv1D(
            3, 2, dilation_rate=2, kernel_initializer=spread,
            name=scoped(default="conv1d"))(obs["wave"])
        wave = tf.keras.layers.Flatten()(tf.keras.layers.MaxPooling1D(2, strides=2)(wave))
        word = tf.keras.layers.Embedding(
            6, 4, embeddings_initializer="glorot_uniform",
            name=scoped(default="EmbedSequence"))(tf.cast(obs["word"], tf.int32))
        project = tf.keras.layers.Dense(
            4, activation=tf.tanh, kernel_initializer=spread, name=scoped(default="dense"))
        first, last = project(word[:, 0]), project(word[:, -1])
        x = tf.concat([wave, first, last], 1)
        x = dense(x, 4, name="mix", bias_initializer=padded_constant([0.1, 0.2]))
        return tf.keras.layers.Dense(
            num_outputs, kernel_initializer=tf.random_normal_initializer(stddev=1.0),
            name=scoped(default="dense"))(x), x

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out = self.base_model(input_dict["obs_flat"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])
