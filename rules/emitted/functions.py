"""Layers as functions, for code that passes them, or their arguments, around."""

import functools

import tensorflow as tf

from .effects import SlimBatchNormalization
from .names import redrawn_dropout, tied
from .scopes import current, in_force, layer_scope, scoped, shared
from .tensors import honouring_trainable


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

slim_relu = functools.partial(slim_fully_connected, activation_fn=tf.nn.relu)


def slim_convolution(layer_class, default_scope):
    def convolve(inputs, num_outputs, kernel_size, stride=1, padding="same", *, rate=1, **kwargs):
        kwargs.update(filters=num_outputs, kernel_size=kernel_size, default_scope=default_scope)
        kwargs.update(strides=stride, padding=padding, dilation_rate=rate)
        return slim_weighted(layer_class, inputs, **kwargs)

    return add_arg_scope(convolve)


slim_conv1d = slim_convolution(tf.keras.layers.Conv1D, "Conv")

slim_conv2d = slim_convolution(tf.keras.layers.Conv2D, "Conv")

slim_conv3d = slim_convolution(tf.keras.layers.Conv3D, "Conv")

slim_conv2d_transpose = slim_convolution(tf.keras.layers.Conv2DTranspose, "Conv2d_transpose")


@add_arg_scope
def slim_conv(inputs, *args, **kwargs):
    """Convolves over as many axes as `inputs` has between its batch and its channels."""
    layer_class = getattr(tf.keras.layers, f"Conv{len(inputs.shape) - 2}D")
    return slim_convolution(layer_class, "Conv")(inputs, *args, **kwargs)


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
