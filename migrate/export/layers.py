"""Keras's feed-forward layers as PyTorch modules. Activations are translated as operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from rnn_migrate.export.code import Expression
from rnn_migrate.export.context import Context
from rnn_migrate.export.images import image, padded, padding_for, short, window_arguments
from rnn_migrate.export.values import Form, Translated, Untranslatable, Value, dims_of, number

layers = tf.keras.layers


def call_member(
    name: str, *operands: Expression, template: str = "{}", **options: Any
) -> Expression:
    return Expression(f"self.{name}({template})", *operands, name=name, is_layer=True, **options)


def _weights(layer: Any, *names: str) -> list[Any]:
    """By attribute, since a layer that reuses variables may not list them."""
    return [weight for name in names if (weight := getattr(layer, name, None)) is not None]


def _carry(context: Context, layer: Any, path: str, role: str, **options: Any) -> None:
    variable = getattr(layer, role, None)
    if variable is not None:
        initializer = getattr(layer, f"{role.removesuffix('_kernel')}_initializer")
        trainable = layer.trainable and variable.trainable
        context.members.weight(path, variable, initializer, trainable=trainable, **options)


def _rowwise(x: Value) -> Form:
    return Form.TIMED if x.form is Form.TIMED else Form.PLAIN


def _no_bias(layer: Any) -> str:
    return "" if layer.use_bias else ", bias=False"


def _dense(context: Context, layer: Any, output: Any, inputs: Translated) -> Value:
    x, (rows, units) = context.tensor(inputs), layer.kernel.shape
    constructor = f"nn.Linear({rows}, {units}{_no_bias(layer)})"
    name, is_new = context.members.module(layer, constructor, _weights(layer, "kernel", "bias"))
    if is_new:
        _carry(context, layer, f"{name}.weight", "kernel", axes=(1, 0))
        _carry(context, layer, f"{name}.bias", "bias")
    return Value(call_member(name, x.in_form(_rowwise(x))), (*x.dims[:-1], units), _rowwise(x))


def _channels_last(layer: Any, x: Value) -> None:
    if layer.data_format != "channels_last" or len(x.dims) != layer.rank + 2:
        raise Untranslatable("its channels come first, or it has several batch dimensions")


def _convolution(context: Context, layer: Any, output: Any, inputs: Translated) -> Value:
    x, rank = context.tensor(inputs), layer.rank
    _channels_last(layer, x)
    window = layer.kernel_size, layer.strides, layer.dilation_rate
    operand, padding = padded(x, padding_for(layer.padding, x, *window))
    is_depthwise = isinstance(layer, layers.DepthwiseConv2D)
    role = "depthwise_kernel" if is_depthwise else "kernel"
    groups = layer.depthwise_kernel.shape[-2] if is_depthwise else layer.groups
    options = window_arguments(layer.strides, layer.dilation_rate, groups) + padding
    sizes = f"{x.dims[-1]}, {output.shape[-1]}, {short(layer.kernel_size)}"
    constructor = f"nn.Conv{rank}d({sizes}{options}{_no_bias(layer)})"
    name, is_new = context.members.module(layer, constructor, _weights(layer, role, "bias"))
    if is_new:
        path, channels = f"{name}.weight", (rank, rank + 1) if is_depthwise else (rank + 1, rank)
        _carry(context, layer, path, role, axes=(*channels, *range(rank)))
        _carry(context, layer, f"{name}.bias", "bias")
        weights = context.members.weights
        weights[path] = weights[path].reshape(output.shape[-1], -1, *layer.kernel_size)
    return image(call_member(name, operand), output, x)


def _transposed(context: Context, layer: Any, output: Any, inputs: Translated) -> Value:
    x = context.tensor(inputs)
    _channels_last(layer, x)
    if layer.output_padding or set(layer.dilation_rate) != {1} or None in output.shape[1:]:
        raise Untranslatable("it has output padding or dilation, or its size varies")
    sizes = f"{x.dims[-1]}, {layer.filters}, {short(layer.kernel_size)}, {short(layer.strides)}"
    constructor = f"nn.ConvTranspose2d({sizes}{_no_bias(layer)})"
    name, is_new = context.members.module(layer, constructor, _weights(layer, "kernel", "bias"))
    if is_new:
        _carry(context, layer, f"{name}.weight", "kernel", axes=(3, 2, 0, 1))
        _carry(context, layer, f"{name}.bias", "bias")
    code, crops = call_member(name, x.channels_first), []
    for size, stride, wanted in zip(
        layer.kernel_size, layer.strides, output.shape[1:3], strict=True
    ):
        if size < stride:
            raise Untranslatable("its stride is larger than its kernel")
        start = (size - stride) // 2 if layer.padding == "same" else 0
        crops.append(f"{start}:{start + wanted}")
    if layer.padding == "same":
        code = Expression(f"{{:4}}[..., {', '.join(crops)}]", code)
    return image(code, output, x)


def _embedding(context: Context, layer: Any, output: Any, inputs: Translated) -> Value:
    x = context.tensor(inputs)
    constructor = f"nn.Embedding({layer.input_dim}, {layer.output_dim})"
    name, is_new = context.members.module(layer, constructor, [layer.embeddings])
    if is_new:
        _carry(context, layer, f"{name}.weight", "embeddings")
    indices = x.in_form(_rowwise(x))
    is_long = indices.template.endswith(".long()")
    code = call_member(name, indices, template="{}" if is_long else "{:4}.long()")
    return Value(code, (*x.dims, layer.output_dim), _rowwise(x))


def _batch_norm(
    context: Context,
    layer: Any,
    output: Any,
    inputs: Translated,
    training: Any = None,
    mask: Any = None,
) -> Value:
    x = context.tensor(inputs)
    if layer.renorm or layer.virtual_batch_size or layer.adjustment or mask is not None:
        raise Untranslatable("it uses renorm, virtual batches, an adjustment or a mask")
    if list(layer.axis) != [len(x.dims) - 1]:
        raise Untranslatable("it does not normalise the last axis")
    options = {"scale=False": not layer.scale, "shift=False": not layer.center}
    options["unbiased=True"] = bool(layer.fused and layer._bessels_correction_test_only)
    # TensorFlow's momentum is the share that stays, and PyTorch's the share that moves.
    arguments = [f"{x.dims[-1]}, eps={number(layer.epsilon)}, momentum={1 - layer.momentum:.6g}"]
    constructor = f"BatchNorm({', '.join(arguments + [key for key in options if options[key]])})"
    variables = _weights(layer, "gamma", "beta", "moving_mean", "moving_variance")
    name, is_new = context.members.module(layer, constructor, variables)
    if is_new:
        _carry(context, layer, f"{name}.weight", "gamma", default=1)
        _carry(context, layer, f"{name}.bias", "beta", default=0)
        for path, role, default in (("mean", "mean", 0), ("var", "variance", 1)):
            variable, start = (
                getattr(layer, f"moving_{role}{end}") for end in ("", "_initializer")
            )
            context.members.weight(f"{name}.running_{path}", variable, start, default=default)
    flag = context.flag(training if layer.trainable else False)
    form = Form.PLAIN if len(x.dims) == 2 else Form.CHANNELS_FIRST
    operand = x.plain if form is Form.PLAIN else x.channels_first
    code = call_member(name, operand, flag, template="{}, training={}", scope=context.scope)
    return Value(code, x.dims, form)


def _layer_norm(context: Context, layer: Any, output: Any, inputs: Translated) -> Value:
    x = context.tensor(inputs)
    if list(layer.axis) != list(range(len(x.dims)))[-len(layer.axis) :] or 0 in layer.axis:
        raise Untranslatable("it does not normalise the last axes")
    shape = list(x.dims[-len(layer.axis) :])
    constructor = f"nn.LayerNorm({shape}, eps={number(layer.epsilon)})"
    name, is_new = context.members.module(layer, constructor, _weights(layer, "gamma", "beta"))
    if is_new:
        for path, role, default in (("weight", "gamma", 1), ("bias", "beta", 0)):
            _carry(context, layer, f"{name}.{path}", role, default=default)
            if getattr(layer, role) is None:
                context.members.add(f"self.{name}.{path} = None")
    return Value(call_member(name, x.in_form(_rowwise(x))), x.dims, _rowwise(x))


def _dropout(
    context: Context, layer: Any, output: Any, inputs: Translated, training: Any = None
) -> Translated:
    x, flag = context.tensor(inputs), context.flag(training)
    if flag.template == "False" or layer.rate == 0:
        return x
    if (
        layer.noise_shape is not None
        or type(layer)._get_noise_shape != layers.Dropout._get_noise_shape
    ):
        raise Untranslatable("it drops whole rows or channels")
    template = f"F.dropout({{}}, {layer.rate:.6g}, training={{}})"
    code = Expression(template, x.code, flag, name="dropped", scope=context.scope)
    return Value(code, dims_of(output, x.dims), x.form)


LAYERS: dict[type, Callable[..., Any]] = {
    layers.Conv2DTranspose: _transposed,
    **dict.fromkeys(
        [layers.DepthwiseConv2D, layers.Conv1D, layers.Conv2D, layers.Conv3D], _convolution
    ),
    layers.Dense: _dense,
    layers.Embedding: _embedding,
    layers.BatchNormalization: _batch_norm,
    layers.LayerNormalization: _layer_norm,
    layers.Dropout: _dropout,
}
