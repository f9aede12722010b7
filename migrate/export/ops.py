"""TensorFlow's arithmetic operations in PyTorch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rnn_migrate.export.code import ATOM, LOOSE, PRODUCT, SUM, UNARY, Expression, listed, slots
from rnn_migrate.export.context import Context
from rnn_migrate.export.folding import SCALAR_OPS
from rnn_migrate.export.shapes import items_of
from rnn_migrate.export.values import (
    ANCHOR,
    Form,
    Translated,
    Untranslatable,
    Value,
    constant,
    dims_of,
    number,
    scalar,
    torch_type,
)

_SAME_NAME = (
    "Abs Acos Asin Atan Ceil Cos Cosh Erf Erfc Exp Expm1 Floor IsFinite IsInf IsNan Log Log1p "
    "Reciprocal Relu Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh"
)
# Operation: its template, and how tightly that binds.
ELEMENTWISE: dict[str, tuple[str, int]] = {
    **{name: (template, binds) for name, (template, binds, _) in SCALAR_OPS.items()},
    **{name: (f"torch.{name.lower()}({{}})", ATOM) for name in _SAME_NAME.split()},
    **{
        name: (f"F.{name.lower()}({{}})", ATOM)
        for name in ("Elu", "Relu6", "Selu", "Softplus", "Softsign")
    },
    "BiasAdd": ("{:1} + {:2}", SUM),
    "Pow": ("{:4} ** {:4}", UNARY),
    "SquaredDifference": ("torch.square({:1} - {:2})", ATOM),
    "Maximum": ("torch.maximum({}, {})", ATOM),
    "Minimum": ("torch.minimum({}, {})", ATOM),
    "Atan2": ("torch.atan2({}, {})", ATOM),
    "LogicalAnd": ("{:4} & {:4}", LOOSE),
    "LogicalOr": ("{:4} | {:4}", LOOSE),
    "LogicalNot": ("~{:3}", UNARY),
    "StopGradient": ("{:4}.detach()", ATOM),
    "ZerosLike": ("torch.zeros_like({})", ATOM),
    "OnesLike": ("torch.ones_like({})", ATOM),
}
REDUCTIONS = {
    "Sum": "sum",
    "Mean": "mean",
    "Max": "amax",
    "Min": "amin",
    "Any": "any",
    "All": "all",
}


def elementwise(
    context: Context, op: Any, inputs: Sequence[Translated], template: str, binds: int = ATOM
) -> Value:
    """Apply an operation that broadcasts, in whichever form its operands already share."""
    if all(isinstance(item, np.ndarray) for item in inputs):
        inputs = [context.tensor(inputs[0]), *inputs[1:]]
    whole = _broadcast(context, inputs, template, binds)
    whole = replace(whole, dims=dims_of(op.outputs[0], whole.dims))
    if None in whole.dims or not any(getattr(item, "untiled", None) for item in inputs):
        return whole
    untiled = [getattr(item, "untiled", None) or item for item in inputs]
    small = _broadcast(context, untiled, template, binds)
    if small.dims == whole.dims:
        return small
    return whole if None in small.dims else replace(whole, untiled=small)


def _broadcast(context: Context, inputs: Sequence[Translated], template: str, binds: int) -> Value:
    shapes = [item.dims if isinstance(item, Value) else item.shape for item in inputs]
    rank = max(map(len, shapes))
    full = [
        (getattr(item, "form", Form.PLAIN), shape)
        for item, shape in zip(inputs, shapes, strict=True)
        if len(shape) == rank
    ]
    forms = {form for form, _ in full}
    if {form for form, shape in full if {*shape[1:-1]} != {1}} == {Form.CHANNELS_FIRST}:
        forms = {Form.CHANNELS_FIRST}  # The others have one number a channel, so they move.
    form = forms.pop() if len(forms) == 1 else Form.PLAIN
    if form is Form.CHANNELS_FIRST and any(0 < len(shape) < rank for shape in shapes):
        form = Form.PLAIN
    operands = [
        context.operand(item, form if len(shape) == rank else Form.PLAIN)
        for item, shape in zip(inputs, shapes, strict=True)
    ]
    columns = zip(*((1,) * (rank - len(shape)) + tuple(shape) for shape in shapes), strict=True)
    dims = [
        next((dim for dim in column if dim not in (1, None)), None if None in column else 1)
        for column in columns
    ]
    return Value(Expression(template, *operands, binds=binds), tuple(dims), form)


def _is_scalar(item: Translated) -> bool:
    return isinstance(item, np.ndarray) and item.ndim == 0


def _from_table(context: Context, op: Any, *inputs: Translated) -> Value:
    template, binds = ELEMENTWISE[op.type]
    if op.type in ("Maximum", "Minimum") and any(map(_is_scalar, inputs)):
        template = f"{{:4}}.clamp({'min' if op.type == 'Maximum' else 'max'}={{}})"
        inputs = tuple(sorted(inputs, key=_is_scalar))
    if op.type == "BiasAdd" and op.get_attr("data_format") != b"NHWC":
        raise Untranslatable("its channels come first")
    return elementwise(context, op, inputs, template, binds)


def _cast(context: Context, op: Any, x: Translated) -> Translated:
    source, wanted = (torch_type(op.get_attr(key).name) for key in ("SrcT", "DstT"))
    return x if source == wanted else elementwise(context, op, [x], f"{{:4}}.{wanted}()")


def _leaky_relu(context: Context, op: Any, x: Translated) -> Value:
    slope = number(np.float32(op.get_attr("alpha")))
    return elementwise(context, op, [x], f"F.leaky_relu({{}}, {slope})")


def _add_n(context: Context, op: Any, *inputs: Translated) -> Value:
    return elementwise(context, op, inputs, " + ".join(["{:2}"] * len(inputs)), SUM)


def _divide_or_zero(context: Context, op: Any, x: Translated, y: Translated) -> Value:
    y = context.tensor(y)
    template = "torch.where({:1} == 0, 0.0, {:2} / torch.where({:1} == 0, 1.0, {}))"
    return elementwise(context, op, [y, x, y, y], template)


def _select(context: Context, op: Any, condition: Translated, *choices: Translated) -> Value:
    mask = context.tensor(condition)
    extra = op.outputs[0].shape.rank - 1
    if op.type == "Select" and len(mask.dims) == 1 and extra:  # a vector picks whole rows
        mask = Value(
            Expression(f"{{:4}}[:{', None' * extra}]", mask.plain), (*mask.dims, *[1] * extra)
        )
    return elementwise(context, op, [mask, *choices], "torch.where({}, {}, {})")


def _matmul(context: Context, op: Any, left: Translated, right: Translated) -> Value:
    flags = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")
    turn_a, turn_b = map(op.get_attr, flags)
    a, b = context.tensor(left), context.tensor(right)
    form = Form.TIMED if a.form is Form.TIMED and not turn_a and len(b.dims) == 2 else Form.PLAIN
    template = f"{'{:4}.mT' if turn_a else '{:2}'} @ {'{:4}.mT' if turn_b else '{:3}'}"
    known = () if turn_a or len(a.dims) < len(b.dims) else a.dims[:-1]
    code = Expression(template, a.in_form(form), b.plain, binds=PRODUCT, name="product")
    return Value(code, dims_of(op.outputs[0], known), form)


def _einsum(context: Context, op: Any, *inputs: Translated) -> Value:
    codes = [context.tensor(item).plain for item in inputs]
    template = f'torch.einsum("{op.get_attr("equation").decode()}", {slots(len(codes))})'
    return Value(Expression(template, *codes, name="product"), dims_of(op.outputs[0]))


def _reduce(context: Context, op: Any, item: Translated, over: Translated) -> Value:
    x, keep = context.tensor(item), op.get_attr("keep_dims")
    axes = sorted({int(axis) % len(x.dims) for axis in np.ravel(constant(over, "axis"))})
    if not axes:
        return x
    if (op.type == "Prod" and len(axes) > 1) or (op.type == "Mean" and op.get_attr("T").is_integer):
        raise Untranslatable("it multiplies along several axes, or averages whole numbers")
    form = Form.TIMED if x.form is Form.TIMED and axes[0] else Form.PLAIN
    places = [-1 if axis == len(x.dims) - 1 else axis + (form is Form.TIMED) for axis in axes]
    code = x.in_form(form)
    if x.form is Form.CHANNELS_FIRST and axes == list(range(1, len(x.dims) - 1)) and not keep:
        code, places = x.code, [axis + 1 for axis in axes]
    arguments = f"{places[0] if len(places) == 1 else tuple(places)}{', keepdim=True' * keep}"
    name = REDUCTIONS.get(op.type, "prod")
    dims = [
        1 if axis in axes else dim for axis, dim in enumerate(x.dims) if keep or axis not in axes
    ]
    return Value(Expression(f"{{:4}}.{name}({arguments})", code, name=op.type), tuple(dims), form)


def _arg_extreme(context: Context, op: Any, item: Translated, axis: Translated) -> Value:
    x = context.tensor(item)
    place = constant(axis, "axis") % len(x.dims)
    code = Expression(f"{{:4}}.{op.type.lower()}({place})", x.plain, name="index")
    return Value(code, (*x.dims[:place], *x.dims[place + 1 :]))


def _softmax(context: Context, op: Any, item: Translated) -> Value:
    x = context.tensor(item)
    (code,), form, dim = context.along([x], -1)
    name = "softmax" if op.type == "Softmax" else "log_softmax"
    return Value(Expression(f"{{:4}}.{name}({dim})", code, name=name), x.dims, form)


def _cumsum(context: Context, op: Any, item: Translated, axis: Translated) -> Value:
    x = context.tensor(item)
    (code,), form, dim = context.along([x], constant(axis, "axis"))
    flip = f".flip({dim})" * op.get_attr("reverse")
    total = Expression(f"{{:4}}{flip}.cumsum({dim}){flip}", code, name="total")
    if op.get_attr("exclusive"):
        total = Expression("{:1} - {:2}", total, code, binds=SUM)
    return Value(total, x.dims, form)


def _one_hot(context: Context, op: Any, item: Translated, *settings: Translated) -> Value:
    x = context.tensor(item)
    depth, on, off = (constant(setting, "depth or values") for setting in settings)
    is_last = op.get_attr("axis") in (-1, len(x.dims))
    form = Form.TIMED if x.form is Form.TIMED and is_last else Form.PLAIN
    code = Expression(f"one_hot({{}}, {depth})", x.in_form(form), name="encoded")
    if (on, off) != (1, 0):
        code = Expression(f"torch.where({{:4}}.bool(), {number(on)}, {number(off)})", code)
    if (kind := torch_type(op.get_attr("T").name)) != "float":
        code = Expression(f"{{:4}}.{kind}()", code)
    if not is_last:
        return Value(
            Expression(f"{{:4}}.movedim(-1, {op.get_attr('axis')})", code), dims_of(op.outputs[0])
        )
    return Value(code, (*x.dims, depth), form)


def _fill(context: Context, op: Any, shape: Translated, value: Translated) -> Value:
    dims, kind = items_of(shape), torch_type(op.get_attr("T").name)
    dtype = "" if kind == "float" else f", dtype=torch.{kind}"
    size = listed([scalar(dim) for dim in dims])
    if isinstance(value, Value):
        code = Expression("{:4}.expand({})", value.code, size)
    elif value.item() == 0:
        code = Expression(f"{{}}.new_zeros({{}}{dtype})", ANCHOR, size, name="zeros")
    else:
        code = Expression(f"{{}}.new_full({{}}, {{}}{dtype})", ANCHOR, size, scalar(value))
    return Value(code, dims_of(op.outputs[0], dims))


def _range(context: Context, op: Any, *bounds: Translated) -> Value:
    start, stop, step = (context.operand(bound) for bound in bounds)
    from_zero = (start.template, step.template) == ("0", "1")
    operands = [stop] if from_zero else [start, stop, step]
    template = f"torch.arange({slots(len(operands))}, device={{}}.device)"
    known = items_of(bounds[1]) if from_zero and isinstance(bounds[1], np.ndarray) else [None]
    code = Expression(template, *operands, ANCHOR, name="positions")
    return Value(code, dims_of(op.outputs[0], known))


def _random(function: str, context: Context, op: Any, shape: Translated) -> Value:
    dims = items_of(shape)
    size = listed([scalar(dim) for dim in dims])
    template = f"torch.{function}({{}}, device={{}}.device)"
    code = Expression(template, size, ANCHOR, name="noise", scope=context.scope)
    return Value(code, dims_of(op.outputs[0], dims))


ARITHMETIC_OPS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(ELEMENTWISE, _from_table),
    **dict.fromkeys([*REDUCTIONS, "Prod"], _reduce),
    **dict.fromkeys(["MatMul", "BatchMatMul", "BatchMatMulV2"], _matmul),
    **dict.fromkeys(["Select", "SelectV2"], _select),
    **dict.fromkeys(["ArgMax", "ArgMin"], _arg_extreme),
    **dict.fromkeys(["Softmax", "LogSoftmax"], _softmax),
    "Cast": _cast,
    "LeakyRelu": _leaky_relu,
    "AddN": _add_n,
    "DivNoNan": _divide_or_zero,
    "Einsum": _einsum,
    "Cumsum": _cumsum,
    "OneHot": _one_hot,
    "Fill": _fill,
    "Range": _range,
    "RandomUniform": functools.partial(_random, "rand"),
    "RandomStandardNormal": functools.partial(_random, "randn"),
}
