"""Slices and gathers, printed as the subscripts that they were written as."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from rnn_migrate.export.code import Expression, slots
from rnn_migrate.export.context import Context
from rnn_migrate.export.folding import add, slice_index
from rnn_migrate.export.shapes import items_of, reshape
from rnn_migrate.export.values import (
    Form,
    Translated,
    Untranslatable,
    Value,
    constant,
    dims_of,
    scalar,
)


def _strided_slice(context: Context, op: Any, item: Translated, *bounds: Translated) -> Value:
    x, index = context.tensor(item), slice_index(op, *map(items_of, bounds))
    part = _subscript(op, x, index)
    *rows, columns = index
    is_whole = rows in ([...], [slice(None, None, 1)]) and len(x.dims) == 2
    if is_whole and isinstance(columns, slice) and columns.step == 1:
        if named := context.observation.part(x.code, columns, part.code):
            return reshape(named, [x.dims[0], -1])
    return part


def _slice(
    context: Context, op: Any, item: Translated, begin: Translated, size: Translated
) -> Value:
    index = []
    for start, length in zip(items_of(begin), items_of(size), strict=True):
        stop = add(start, length)
        index.append(slice(start or None, None if length == -1 else stop, 1))
    return _subscript(op, context.tensor(item), index)


def _subscript(op: Any, x: Value, index: list[Any]) -> Value:
    whole = slice(None, None, 1)
    missing = [whole] * (len(x.dims) - sum(entry not in (None, ...) for entry in index))
    gap = index.index(...) if ... in index else len(index)
    index = [*index[:gap], *missing, *index[gap + 1 :]]
    untiled = _untiled_part(op, x, index)
    others_whole = all(entry == whole for entry in index[1:])
    if others_whole and index[:1] == [0] and x.wrapped:
        return x.wrapped
    wrapped = x if others_whole and index[:1] == [None] else None
    form = Form.TIMED if x.form is Form.TIMED and index[0] == whole else Form.PLAIN
    code, source, dims = x.in_form(form), iter(enumerate(x.dims)), []
    for position, entry in enumerate(index):
        axis, dim = (0, 1) if entry is None else next(source)
        if entry == slice(None, None, -1):
            code = Expression(f"{{:4}}.flip({axis + (form is Form.TIMED)})", code)
            index[position] = entry = whole
        elif isinstance(entry, slice) and not (isinstance(entry.step, int) and entry.step > 0):
            raise Untranslatable("it steps backwards through part of a dimension")
        if entry is None or isinstance(entry, slice):
            dims.append(dim if entry in (None, whole) else None)
    index = [whole] * (form is Form.TIMED) + index
    if len(index) > 1 and all(entry == whole for entry in index[:-1]) and index[-1] != whole:
        index = [..., index[-1]]
    while index and index[-1] == whole:
        index.pop()
    if index:
        code = Expression(f"{{:4}}[{slots(len(index))}]", code, *map(_index_entry, index))
    return Value(code, dims_of(op.outputs[0], dims), form, wrapped=wrapped, untiled=untiled)


def _untiled_part(op: Any, x: Value, index: list[Any]) -> Value | None:
    """Slices commute with tiling along other axes."""
    if not x.untiled or not all(isinstance(entry, slice) for entry in index):
        return None
    tiled = [small == 1 != dim for small, dim in zip(x.untiled.dims, x.dims, strict=True)]
    if any(on and entry != slice(None, None, 1) for on, entry in zip(tiled, index, strict=True)):
        return None
    part = _subscript(op, x.untiled, index)
    dims = tuple(1 if on else dim for on, dim in zip(tiled, part.dims, strict=True))
    return replace(part, dims=dims)


def _index_entry(entry: Any) -> Expression:
    if entry is None or entry is ...:
        return Expression("None" if entry is None else "...")
    if not isinstance(entry, slice):
        return scalar(entry)
    ends = (entry.start or None, entry.stop)
    if all(end is None or isinstance(end, int) for end in ends):
        text = ":".join("" if end is None else str(end) for end in ends)
        return Expression(text if entry.step == 1 else f"{text}:{entry.step}")
    parts = [Expression("None") if end is None else scalar(end) for end in (*ends, entry.step)]
    return Expression("slice({}, {}, {})", *parts, name="span")


def _gather(
    context: Context, op: Any, item: Translated, at: Translated, *axis: Translated
) -> Value:
    x, indices = context.tensor(item), context.tensor(at)
    place = constant(axis[0], "axis") % len(x.dims) if axis else 0
    if op.get_attr("batch_dims"):
        if (op.get_attr("batch_dims"), place) != (1, 1) or len(indices.dims) > 2:
            raise Untranslatable("it gathers over several batch dimensions")
        rows = "torch.arange(len({}))" + ".unsqueeze(1)" * (len(indices.dims) - 1)
        code = Expression(f"{{:4}}[{rows}, {{}}]", x.plain, x.plain, indices.plain)
        return Value(code, (*indices.dims, *x.dims[2:]))
    code = Expression(f"{{:4}}[{':, ' * place}{{}}]", x.plain, context.operand(at))
    return Value(code, (*x.dims[:place], *indices.dims, *x.dims[place + 1 :]))


def _gather_nd(context: Context, op: Any, item: Translated, at: Translated) -> Value:
    indices = context.tensor(at)
    code = Expression("{:4}[{:4}.unbind(-1)]", context.tensor(item).plain, indices.plain)
    return Value(code, dims_of(op.outputs[0], indices.dims[:-1]))


INDEXING_OPS: dict[str, Callable[..., Any]] = {
    "StridedSlice": _strided_slice,
    "Slice": _slice,
    "GatherV2": _gather,
    "ResourceGather": _gather,
    "GatherNd": _gather_nd,
}
