"""Operations that move numbers about. Reshapes that only split or merge time leave no code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rnn_migrate.export.code import Expression, listed, slots
from rnn_migrate.export.context import Context
from rnn_migrate.export.images import pad_widths
from rnn_migrate.export.values import (
    BATCH,
    ROWS,
    STEPS,
    Form,
    Size,
    Translated,
    Untranslatable,
    Value,
    as_size,
    constant,
    dims_of,
    host,
    scalar,
)


def items_of(item: Translated) -> list[Any]:
    """The entries of a shape or of slice bounds, as numbers, sizes or code."""
    if isinstance(item, np.ndarray):
        return list(item.reshape(-1).tolist())
    if not isinstance(item.dims[0], int):
        raise Untranslatable("its rank is not known")
    return [Expression(f"int({{:4}}[{index}])", item.plain) for index in range(item.dims[0])]


def sizes_of(x: Value) -> list[Any]:
    return [
        Expression(f"{{:4}}.shape[{axis}]", x.plain, name="size") if dim is None else dim
        for axis, dim in enumerate(x.dims)
    ]


def reshape(x: Value, wanted: Sequence[Any]) -> Value:
    wanted = _fill_in(x, list(wanted))
    if tuple(wanted) == x.dims:
        return x
    x = x.reshaped_from or x
    dims = tuple(dim if as_size(dim) and dim != -1 else None for dim in wanted)
    if dims[:1] == (ROWS,):
        timed = _reshape_code(x, [BATCH, STEPS, *wanted[1:]])
        flat = None if timed is x.code else _reshape_code(x, wanted)
        return Value(timed, dims, Form.TIMED, reshaped_from=x, flat=flat)
    return Value(_reshape_code(x, wanted), dims, reshaped_from=x)


def _fill_in(x: Value, wanted: list[Any]) -> list[Any]:
    """Replace -1 by the size that it stands for, where that is known."""
    total, given = _product(x.dims), _product([dim for dim in wanted if dim != -1])
    missing = total.over(given) if total and given else None
    return [missing.simplest() if missing and dim == -1 else dim for dim in wanted]


def _product(dims: Sequence[Any]) -> Size | None:
    sizes = [size for dim in dims if (size := as_size(dim))]
    return functools.reduce(Size.times, sizes, Size(1)) if len(sizes) == len(dims) else None


def _reshape_code(x: Value, wanted: list[Any]) -> Expression:
    code = x.plain if x.form is Form.CHANNELS_FIRST else x.code
    have = [BATCH, STEPS, *x.dims[1:]] if x.form is Form.TIMED else list(x.dims)
    if have == wanted:
        return code
    if have == [*wanted, 1]:
        return Expression("{:4}.squeeze(-1)", code)
    if [*have, 1] == wanted:
        return Expression("{:4}.unsqueeze(-1)", code)
    if wanted and len(have) > len(wanted) and have[: len(wanted) - 1] == wanted[:-1]:
        return Expression(f"{{:4}}.flatten({len(wanted) - 1 or ''})", code)
    if wanted and all(isinstance(dim, int) and dim > 0 for dim in wanted[1:]):
        wanted = [-1, *wanted[1:]]
    return Expression(f"{{:4}}.reshape({slots(len(wanted)) or '()'})", code, *map(scalar, wanted))


def _reshape(context: Context, op: Any, x: Translated, shape: Translated) -> Value:
    wanted = items_of(shape)
    known = dims_of(op.outputs[0], wanted)
    pairs = zip(known, wanted, strict=True)
    return reshape(context.tensor(x), [given if dim is None else dim for dim, given in pairs])


def _expand_dims(context: Context, op: Any, item: Translated, axis: Translated) -> Value:
    x = context.tensor(item)
    place = int(np.ravel(constant(axis, "axis"))[0]) % (len(x.dims) + 1)
    form = Form.TIMED if x.form is Form.TIMED and place else Form.PLAIN
    dim = -1 if place == len(x.dims) else place + (form is Form.TIMED)
    dims = (*x.dims[:place], 1, *x.dims[place:])
    return Value(Expression(f"{{:4}}.unsqueeze({dim})", x.in_form(form)), dims, form)


def _squeeze(context: Context, op: Any, item: Translated) -> Value:
    x = context.tensor(item)
    axes = [axis % len(x.dims) for axis in op.get_attr("squeeze_dims")]
    if not axes:
        # TensorFlow would also drop a batch of one, which no working model can have relied on.
        axes = [axis for axis, dim in enumerate(x.dims) if dim == 1]
    return reshape(x, [dim for axis, dim in enumerate(sizes_of(x)) if axis not in axes])


def _transpose(context: Context, op: Any, item: Translated, permutation: Translated) -> Value:
    x, order = context.tensor(item), constant(permutation, "order")
    moved = [axis for axis, source in enumerate(order) if axis != source]
    if not moved:
        return x
    dims, rank = tuple(x.dims[axis] for axis in order), len(order)
    if rank > 3 and order == [0, *range(2, rank), 1]:
        return Value(x.plain, dims, Form.CHANNELS_FIRST)
    if x.form is Form.CHANNELS_FIRST and order == [0, rank - 1, *range(1, rank - 1)]:
        return Value(x.code, dims)
    call = f"transpose({moved[0]}, {moved[1]})" if len(moved) == 2 else f"permute{tuple(order)}"
    return Value(Expression(f"{{:4}}.{call}", x.plain), dims)


def _common_dims(values: Sequence[Value]) -> list[Any]:
    columns = zip(*(value.dims for value in values), strict=True)
    return [next((dim for dim in column if dim is not None), None) for column in columns]


def _concat(context: Context, op: Any, *inputs: Translated) -> Value:
    values, axis = [context.tensor(item) for item in inputs[:-1]], constant(inputs[-1], "axis")
    codes, form, dim = context.along(values, axis)
    dims = _common_dims(values)
    dims[axis] = None
    code = Expression(f"torch.cat({{}}, {dim})", listed(codes), name="joined", is_layer=True)
    return Value(code, dims_of(op.outputs[0], dims), form)


def _stack(context: Context, op: Any, *inputs: Translated) -> Value:
    values = [context.tensor(item) for item in inputs]
    dims = _common_dims(values)
    axis = op.get_attr("axis") % (len(dims) + 1)
    code = Expression(
        f"torch.stack({{}}, {axis})", listed([x.plain for x in values]), name="stacked"
    )
    return Value(code, (*dims[:axis], len(values), *dims[axis:]))


def _unstack(context: Context, op: Any, item: Translated) -> list[Value]:
    x = context.tensor(item)
    axis = op.get_attr("axis") % len(x.dims)
    parts = Expression(f"{{:4}}.unbind({axis})", x.plain).unpack(["part"] * len(op.outputs))
    return [Value(part, (*x.dims[:axis], *x.dims[axis + 1 :])) for part in parts]


def _split(context: Context, op: Any, *inputs: Translated) -> list[Value]:
    item, place = (inputs[1], inputs[0]) if op.type == "Split" else (inputs[0], inputs[2])
    x, axis = context.tensor(item), constant(place, "axis")
    (code,), form, dim = context.along([x], axis)
    sizes = [output.shape[axis] for output in op.outputs]
    if op.type == "SplitV" and None in sizes:
        raise Untranslatable("the sizes of its parts are computed at run time")
    call = f"chunk({len(sizes)}, {dim})" if op.type == "Split" else f"split({sizes}, {dim})"
    parts = Expression(f"{{:4}}.{call}", code).unpack(["part"] * len(sizes))
    dims = list(x.dims)
    dims[axis] = None
    return [
        Value(part, dims_of(out, dims), form) for part, out in zip(parts, op.outputs, strict=True)
    ]


def _tile(context: Context, op: Any, item: Translated, multiples: Translated) -> Value:
    x, counts = context.tensor(item), items_of(multiples)
    products = [_product(pair) for pair in zip(x.dims, counts, strict=True)]
    code = Expression(f"{{:4}}.repeat({slots(len(counts))})", x.plain, *map(scalar, counts))
    dims = dims_of(op.outputs[0], [size and size.simplest() for size in products])
    only_spreads = all(1 in pair for pair in zip(x.dims, counts, strict=True))
    return Value(code, dims, untiled=(x.untiled or x) if only_spreads else None)


def _broadcast_to(context: Context, op: Any, item: Translated, shape: Translated) -> Value:
    wanted = items_of(shape)
    template = f"{{:4}}.expand({slots(len(wanted))})"
    code = Expression(template, context.tensor(item).plain, *map(scalar, wanted))
    return Value(code, dims_of(op.outputs[0], wanted))


def _pad(
    context: Context, op: Any, item: Translated, widths: Translated, *fill: Translated
) -> Value:
    x, pairs = context.tensor(item), constant(widths, "padding")
    dims = [dim if pair == [0, 0] else None for dim, pair in zip(x.dims, pairs, strict=True)]
    options = f", value={constant(fill[0], 'value')}" if fill else ""
    code, form = x.plain, Form.PLAIN
    if len(pairs) > 2 and pairs[0] == pairs[-1] == [0, 0]:
        code, form, pairs = x.channels_first, Form.CHANNELS_FIRST, pairs[1:-1]
    if op.type == "MirrorPad":
        if op.get_attr("mode") != b"REFLECT" or form is Form.PLAIN:
            raise Untranslatable("only images can be mirrored, and only as REFLECT")
        options = ', mode="reflect"'
    code = Expression(f"F.pad({{}}, {pad_widths(pairs)}{options})", code, name="padded")
    return Value(code, dims_of(op.outputs[0], dims), form)


def _reverse(context: Context, op: Any, item: Translated, axes: Translated) -> Value:
    x = context.tensor(item)
    return Value(Expression(f"{{:4}}.flip({constant(axes, 'axis')})", x.plain), x.dims)


def _reverse_sequence(context: Context, op: Any, item: Translated, lengths: Translated) -> Value:
    x, axes = context.tensor(item), (op.get_attr("batch_dim"), op.get_attr("seq_dim"))
    template = "reverse_sequence({}, {})"
    if axes != (0, 1):
        template = f"reverse_sequence({{:4}}.movedim({axes}, (0, 1)), {{}}).movedim((0, 1), {axes})"
    return Value(
        Expression(template, x.plain, context.tensor(lengths).plain, name="flipped"), x.dims
    )


def _size(context: Context, op: Any, x: Value) -> np.ndarray:
    size = _product(x.dims)
    return host(size.simplest() if size else Expression("{:4}.numel()", x.code))


SHAPE_OPS: dict[str, Callable[..., Any]] = {
    "Shape": lambda context, op, x: host(sizes_of(context.tensor(x))),
    "Rank": lambda context, op, x: np.array(len(context.tensor(x).dims)),
    "Size": _size,
    "Reshape": _reshape,
    "ExpandDims": _expand_dims,
    "Squeeze": _squeeze,
    "Transpose": _transpose,
    "ConcatV2": _concat,
    "Pack": _stack,
    "Unpack": _unstack,
    "Split": _split,
    "SplitV": _split,
    "Tile": _tile,
    "BroadcastTo": _broadcast_to,
    "Pad": _pad,
    "PadV2": _pad,
    "MirrorPad": _pad,
    "ReverseV2": _reverse,
    "ReverseSequence": _reverse_sequence,
}
