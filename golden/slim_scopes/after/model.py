"""slim's defaults, arg_scope, repeat, stack and normalizer_fn."""
import contextlib
import functools
import re

import tensorflow as tf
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


class SlimBatchNormalization(UpdatingBatchNormalization):
    """Normalises a matrix as an image of one pixel, whose moving variance is the unbiased one."""

    def __call__(self, inputs, *args, **kwargs):
        if len(inputs.shape) != 2 or self.fused is False:
            return super().__call__(inputs, *args, **kwargs)
        return super().__call__(inputs[:, None, None], *args, **kwargs)[:, 0, 0]


def layer_function(layer_class, default_name):
    """A function that makes a layer in the current scope, and applies it to its first argument."""

    def apply(inputs, *args, name=None, reuse=None, training=None, **kwargs):
        name = scoped(name or (default_name if reuse else None), default_name)
        layer = shared(honouring_trainable(layer_class(*args, name=name, **kwargs)))
        inputs = tied(inputs, current("input"))
        return layer(inputs) if training is None else layer(inputs, training=training)

    return apply


def arg_scope(functions, **kwargs):
    """Gives `functions` default arguments. What it yields can be entered again in their place."""
    outer = current("arg_scope", {})
    if not isinstance(functions, dict):
        functions = {**outer, **{one: {**outer.get(one, {}), **kwargs} for one in functions}}
    return in_force("arg_scope", functions)


def add_arg_scope(function):
    @functools.wraps(function)
    def with_defaults(*args, **kwargs):
        return function(*args, **{**current("arg_scope", {}).get(with_defaults, {}), **kwargs})

    return with_defaults


def slim_weighted(
    layer_class,
    inputs,
    activation_fn=tf.nn.relu,
    normalizer_fn=None,
    normalizer_params=None,
    weights_initializer=None,
    weights_regularizer=None,
    biases_initializer="zeros",
    biases_regularizer=None,
    reuse=None,
    *,
    scope=None,
    default_scope="Conv",
    kernels=("kernel",),
    **kwargs,
):
    """A layer, then its normalizer in place of a bias, then its activation."""
    for kernel in kernels:
        kwargs[f"{kernel}_initializer"] = weights_initializer
        kwargs[f"{kernel}_regularizer"] = weights_regularizer
    kwargs["use_bias"] = normalizer_fn is None and biases_initializer is not None
    with layer_scope(scope, default_scope):
        outputs = layer_function(layer_class, "weight")(
            inputs,
            bias_initializer=biases_initializer,
            bias_regularizer=biases_regularizer,
            **kwargs,
        )
        if normalizer_fn:
            outputs = normalizer_fn(outputs, **(normalizer_params or {}))
        return activation_fn(outputs) if activation_fn else outputs


@add_arg_scope
def slim_fully_connected(inputs, num_outputs, *args, **kwargs):
    kwargs.update(units=num_outputs, default_scope="fully_connected")
    return slim_weighted(tf.keras.layers.Dense, inputs, *args, **kwargs)


slim_linear = functools.partial(slim_fully_connected, activation_fn=None)


def slim_convolution(layer_class, default_scope):
    def convolve(inputs, num_outputs, kernel_size, stride=1, padding="same", *, rate=1, **kwargs):
        kwargs.update(filters=num_outputs, kernel_size=kernel_size, default_scope=default_scope)
        kwargs.update(strides=stride, padding=padding, dilation_rate=rate)
        return slim_weighted(layer_class, inputs, **kwargs)

    return add_arg_scope(convolve)


slim_conv2d = slim_convolution(tf.keras.layers.Conv2D, "Conv")


@add_arg_scope
def slim_separable_conv2d(
    inputs, num_outputs, kernel_size, depth_multiplier=1, stride=1, padding="same", **kwargs
):
    """Without `num_outputs`, only the depthwise half."""
    kwargs.update(kernel_size=kernel_size, depth_multiplier=depth_multiplier, strides=stride)
    kwargs.update(
        padding=padding, dilation_rate=kwargs.pop("rate", 1), default_scope="SeparableConv2d"
    )
    if num_outputs is None:
        return slim_weighted(
            tf.keras.layers.DepthwiseConv2D, inputs, kernels=["depthwise"], **kwargs
        )
    kwargs.update(filters=num_outputs, kernels=["depthwise", "pointwise"])
    return slim_weighted(tf.keras.layers.SeparableConv2D, inputs, **kwargs)


def slim_pooling(layer_class):
    def pool(inputs, kernel_size, stride=2, padding="valid", *, scope=None):
        return layer_class(kernel_size, stride, padding)(inputs)

    return add_arg_scope(pool)


slim_max_pool2d = slim_pooling(tf.keras.layers.MaxPooling2D)


slim_avg_pool2d = slim_pooling(tf.keras.layers.AveragePooling2D)


@add_arg_scope
def slim_flatten(inputs, *, scope=None):
    return tf.keras.layers.Flatten()(inputs)


@add_arg_scope
def slim_dropout(inputs, keep_prob=0.5, noise_shape=None, is_training=True, *, scope=None):
    if tf.is_tensor(keep_prob) or noise_shape is not None:
        return redrawn_dropout(
            inputs, tf.cast(is_training, tf.float32) * (1 - keep_prob), noise_shape
        )
    return tf.keras.layers.Dropout(1 - keep_prob)(inputs, training=is_training)


@add_arg_scope
def slim_batch_norm(
    inputs,
    decay=0.999,
    center=True,
    scale=False,
    epsilon=0.001,
    activation_fn=None,
    *,
    is_training=True,
    updates_collections=None,
    fused=None,
    reuse=None,
    scope=None,
):
    settings = {"momentum": decay, "center": center, "scale": scale, "epsilon": epsilon}
    with layer_scope(scope, "BatchNorm"):
        normalize = layer_function(SlimBatchNormalization, "weight")
        outputs = normalize(
            inputs, training=is_training, fused=False if fused is False else None, **settings
        )
    return activation_fn(outputs) if activation_fn else outputs


@add_arg_scope
def slim_layer_norm(inputs, center=True, scale=True, activation_fn=None, reuse=None, *, scope=None):
    with layer_scope(scope, "LayerNorm"):
        normalize = layer_function(tf.keras.layers.GroupNormalization, "weight")
        outputs = normalize(inputs, groups=1, epsilon=1e-12, center=center, scale=scale)
    return activation_fn(outputs) if activation_fn else outputs


def slim_stack(inputs, layer, stack_args, scope=None, **kwargs):
    """Applies `layer` once for each entry of `stack_args`."""
    with layer_scope(scope, "Stack"):
        for number, args in enumerate(stack_args, 1):
            args = args if isinstance(args, (list, tuple)) else [args]
            inputs = layer(inputs, *args, scope=f"{scope or 'layer'}_{number}", **kwargs)
    return inputs


def slim_repeat(inputs, repetitions, layer, *args, **kwargs):
    return slim_stack(inputs, layer, [args] * repetitions, **kwargs)


def tied(value, anchor):
    """`value` as a tensor that Keras records, by hanging it on a model's input."""
    return tf.identity_n([value, tf.nest.flatten(anchor)[0]])[0]


def redrawn_dropout(x, rate, noise_shape=None, seed=None, name=None):
    """In graph mode, Keras would draw a mask of a fixed shape only once."""
    if isinstance(noise_shape, (list, tuple)) and any(n is None for n in noise_shape):
        noise_shape = [tf.shape(x)[i] if n is None else n for i, n in enumerate(noise_shape)]
    if not tf.executing_eagerly():
        if noise_shape is None:
            noise_shape = tf.shape(x)
        elif not any(map(tf.is_tensor, tf.nest.flatten(noise_shape))):
            given = tf.TensorShape(noise_shape).as_list()
            noise_shape = [size or x.shape.as_list()[i] for i, size in enumerate(given)]
        noise_shape = tied(tf.identity(noise_shape), x)
    return tf.nn.dropout(x, rate, noise_shape, seed, name)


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


@contextlib.contextmanager
def layer_scope(name, default=None):
    """Prefixes the names of the layers that are made inside."""
    names = current("names")
    outer, opened = names.scope, set(names.opened)
    if not isinstance(name, ScopeName):
        name = ScopeName(open_scope(name, default) + "/")
        opened.add(name[:-1])
    names.scope = name
    try:
        yield name
    finally:
        # Unnamed layers are numbered from the start when a scope is entered again.
        names.scope, names.opened = outer, opened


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


def frozen(layer):
    """Keeps a layer from being trained. RLlib asks its variables, and not the layer itself."""
    owner = getattr(layer, "cell", layer)
    add_weight = owner.add_weight
    owner.add_weight = lambda *args, **kwargs: add_weight(*args, **{**kwargs, "trainable": False})
    return layer


def honouring_trainable(layer):
    return layer if layer.trainable else frozen(layer)


class FeedForwardModel(TFModelV2):
    """The inputs, heads and RLlib methods around a network without state."""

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


class SlimTower(FeedForwardModel):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        is_training = tf.keras.Input((), dtype=tf.bool, name="is_training")
        input_dict = {"obs": obs, "is_training": is_training[0]}

        with new_model(obs):
            outputs, features = self._build_network(input_dict, num_outputs, model_config)
            if model_config["vf_share_layers"]:
                values = tf.keras.layers.Dense(
                    1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
            else:
                with layer_scope("value_function"):
                    values, _ = self._build_network(input_dict, 1, model_config)
        self.base_model = tf.keras.Model([obs, is_training], [outputs, values])

    def _build_network(self, input_dict, num_outputs, options):
        norm = {"is_training": input_dict["is_training"], "decay": 0.9}
        with arg_scope(
                    [slim_conv2d, slim_fully_connected], activation_fn=tf.nn.elu,
                    weights_regularizer=tf.keras.regularizers.L2(0.005)):
            # Two blocks, each normalised.
            net = slim_repeat(input_dict["obs"], 2, slim_conv2d, 3, [3, 3], scope="block",
                              normalizer_fn=slim_batch_norm, normalizer_params=norm)
            net = slim_max_pool2d(net, [2, 2])
            with arg_scope([slim_conv2d], padding="VALID"):
                net = slim_conv2d(net, 4, 2, biases_initializer=None)
            net = tf.keras.layers.GroupNormalization(
                groups=-1, epsilon=1e-6,
                name=scoped(default="InstanceNorm"))(slim_separable_conv2d(net, 3, 2, 2))
            net = slim_layer_norm(slim_avg_pool2d(net, 2, stride=1))
            net = slim_stack(slim_flatten(net), slim_fully_connected, [7, 6], scope="fc")
        net = slim_dropout(net, 0.8, is_training=input_dict["is_training"])
        # compat.v1, as a Keras initializer object repeats its first draw.
        net = slim_fully_connected(
            net, 5, normalizer_fn=slim_layer_norm,
            weights_initializer=tf.compat.v1.initializers.variance_scaling(2.0, "fan_in"))
        return slim_fully_connected(net, num_outputs, activation_fn=None), net


def house_style(is_training, normalize):
    norm = {"decay": 0.5, "epsilon": 1e-5, "updates_collections": None}
    norm["is_training"] = is_training
    with arg_scope(
                [slim_separable_conv2d, slim_fully_connected],
                activation_fn=tf.tanh,
                normalizer_fn=slim_batch_norm if normalize else None,
                normalizer_params=norm) as scope:
        return scope


@add_arg_scope
def unit(net, depth, scope=None, **kwargs):
    with layer_scope(scope, default="unit"):
        net = slim_separable_conv2d(net, None, 2, depth_multiplier=2, normalizer_fn=None)
        return slim_conv2d(net, depth, 1, **kwargs)


class HouseStyle(FeedForwardModel):
    """Its arguments are settled at run time: by a kept scope, a condition and `**kwargs`."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        needed = {"free_log_std": False, "use_lstm": False, "vf_share_layers": True}
        if any(model_config[key] != value for key, value in needed.items()):
            raise ValueError(f"This model needs {needed}.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        is_training = tf.keras.Input((), dtype=tf.bool, name="is_training")

        with new_model(obs):
            outputs, features = self._build_network(
                {"obs": obs, "is_training": is_training[0]}, num_outputs, model_config)
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        self.base_model = tf.keras.Model([obs, is_training], [outputs, values])

    def _build_network(self, input_dict, num_outputs, options):
        with arg_scope(house_style(input_dict["is_training"], num_outputs > 1)):
            with arg_scope([unit], activation_fn=tf.nn.elu):
                net = slim_flatten(slim_repeat(input_dict["obs"], 2, unit, 2))
            net = slim_fully_connected(net, 4)
        return slim_linear(net, num_outputs), net
