"""Convolution and pooling, with TensorFlow's padding, which can be one wider on the far side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rnn_migrate.export.code import Expression
from rnn_migrate.export.context import Context
from rnn_migrate.export.values import Form, Translated, Untranslatable, Value, dims_of

Padding = list[tuple[int, int]]


def padding_for(
    mode: str, x: Value, size: Sequence[int], stride: Sequence[int], dilation: Sequence[int]
) -> Padding:
    """What to add before and after each spatial dimension."""
    padding = []
    for length, width, step, gap in zip(x.dims[1:-1], size, stride, dilation, strict=True):
        reach = (width - 1) * gap
        if mode == "valid":
            padding.append((0, 0))
        elif mode == "causal":
            padding.append((reach, 0))
        elif mode == "same" and (step == 1 or isinstance(length, int)):
            total = max(reach - ((length - 1) % step if isinstance(length, int) else 0), 0)
            padding.append((total // 2, total - total // 2))
        else:
            raise Untranslatable("its padding is explicit, or depends on a size that varies")
    return padding


def pad_widths(padding: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """As `F.pad` takes them, the last dimension first."""
    return tuple(width for pair in reversed(padding) for width in pair)


def short(sizes: Sequence[int]) -> str:
    return str(sizes[0]) if len(set(sizes)) == 1 else str(tuple(sizes))


def padded(x: Value, padding: Padding, fill: str = "") -> tuple[Expression, str]:
    """The input with its channels first, and the argument that pads it where that is enough."""
    if any(before != after for before, after in padding):
        return Expression(
            f"F.pad({{}}, {pad_widths(padding)}{fill})", x.channels_first, name="padded"
        ), ""
    amounts = [before for before, _ in padding]
    return x.channels_first, f", padding={short(amounts)}" if any(amounts) else ""


def window_arguments(stride: Sequence[int], dilation: Sequence[int], groups: int = 1) -> str:
    options = {"stride": short(stride), "dilation": short(dilation), "groups": str(groups)}
    return "".join(f", {key}={value}" for key, value in options.items() if value != "1")


def image(code: Expression, output: Any, x: Value) -> Value:
    return Value(code, dims_of(output, x.dims[:1]), Form.CHANNELS_FIRST)


def _spatial(op: Any, attribute: str) -> list[int]:
    values = op.get_attr(attribute)
    if op.get_attr("data_format") not in (b"NHWC", b"NDHWC") or (values[0], values[-1]) != (1, 1):
        raise Untranslatable("its channels come first, or its window spans channels")
    return list(values[1:-1])


def _pool(context: Context, op: Any, item: Translated) -> Value:
    x, size, stride = context.tensor(item), _spatial(op, "ksize"), _spatial(op, "strides")
    mode = op.get_attr("padding").decode().lower()
    padding = padding_for(mode, x, size, stride, [1] * len(size))
    window = f"{short(size)}, {short(stride)}"
    if op.type.startswith("Max"):
        operand, argument = padded(x, padding, ", value=-torch.inf")
        template = f"F.max_pool{len(size)}d({{}}, {window}{argument})"
    elif any(pad_widths(padding)):
        operand = x.channels_first
        template = f"average_pool_same({{}}, {window}, {pad_widths(padding)})"
    else:
        operand, template = x.channels_first, f"F.avg_pool2d({{}}, {window})"
    return image(Expression(template, operand, name="pooled", is_layer=True), op.outputs[0], x)


def _convolve(context: Context, op: Any, item: Translated, weights: Translated) -> Value:
    x, kernel = context.tensor(item), context.tensor(weights)
    stride, dilation = _spatial(op, "strides"), _spatial(op, "dilations")
    *size, channels, _ = op.inputs[1].shape
    mode = op.get_attr("padding").decode().lower()
    operand, argument = padded(x, padding_for(mode, x, size, stride, dilation))
    arranged, groups = "permute(3, 2, 0, 1)", op.inputs[0].shape[-1] // channels
    if op.type == "DepthwiseConv2dNative":
        arranged, groups = "permute(2, 3, 0, 1).flatten(0, 1).unsqueeze(1)", channels
    options = window_arguments(stride, dilation, groups) + argument
    template = f"F.conv2d({{}}, {{:4}}.{arranged}{options})"
    return image(
        Expression(template, operand, kernel.plain, name="conv", is_layer=True), op.outputs[0], x
    )


IMAGE_OPS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["MaxPool", "MaxPool3D", "AvgPool"], _pool),
    **dict.fromkeys(["Conv2D", "DepthwiseConv2dNative"], _convolve),
}
