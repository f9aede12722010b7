"""Plain values out of what a checkpoint holds: configs, numbers and Ray 2's encoded arrays."""

from __future__ import annotations

import base64
import io
import itertools
import zlib
from typing import Any

import numpy as np

from rnn_migrate import unpickle
from rnn_migrate.errors import MigrateError
from rnn_migrate.unpickle import Pickled

MOST_CONFIG_VALUES = 1_000_000
_DEEPEST = 12
_LARGEST_ENCODED_ARRAY = 2**28  # bytes


def plain(config: Any) -> Any:
    """As params.json would have it: whatever is not data becomes a text that names it."""
    count = itertools.count()

    def convert(value: Any, depth: int) -> Any:
        if next(count) > MOST_CONFIG_VALUES:
            raise MigrateError(f"its config holds more than {MOST_CONFIG_VALUES:,} values")
        if value is None or isinstance(value, str | int | float):
            return value
        if (isinstance(value, dict) or table(value)) and depth < _DEEPEST:
            named = {str(key): x for key, x in table(value).items() if not isinstance(key, tuple)}
            return {key: convert(x, depth + 1) for key, x in named.items()}
        if isinstance(value, list | tuple | set) and depth < _DEEPEST:
            return [convert(item, depth + 1) for item in value]
        if (found := number(value)) is not None:
            return found
        return f"<{name_of(value)}>" if isinstance(value, Pickled) else f"<{type(value).__name__}>"

    return convert(config, 0)


def name_of(value: Any) -> str:
    """Of a class, whether it was saved as a text, by reference, or whole by cloudpickle."""
    if not isinstance(value, Pickled):
        return value if isinstance(value, str) else ""
    while value.kind == "_rehydrate_skeleton_class" and isinstance(value.args[0], Pickled):
        value = value.args[0]
    if value.kind == "_make_skeleton_class" and len(value.args) > 1:
        return name_of(value.args[1]) if isinstance(value.args[1], str) else ""
    return f"{value.module}.{value.kind}"


def number(value: Any) -> Any:
    """A finite number, however it was boxed, or None."""
    if not (isinstance(value, int | float) or unpickle.is_array(value)):
        return None
    try:
        array = unpickle.as_array(value, "a number")
    except MigrateError:
        return None
    is_number = array.shape == () and array.dtype.kind in "biuf" and np.isfinite(array)
    return array.item() if is_number else None


def items_of(value: Any) -> list[Any]:
    """Of a list, or of a subclass of one."""
    if isinstance(value, Pickled):
        return list(value.entries.values())
    return list(value) if isinstance(value, list | tuple) else []


def table(value: Any, *keys: str) -> dict[Any, Any]:
    """The dictionary that `keys` lead to, or else an empty one."""
    for key in keys:
        value = table(value).get(key)
    if isinstance(value, Pickled) and 0 not in value.entries:  # a subclass, as Ray 2.0's config is
        return value.entries
    return value if isinstance(value, dict) else {}


def array_of(value: Any, what: str) -> np.ndarray:
    """Ray 2 wrote the arrays of spaces and filters as .npy files, compressed, in base 64."""
    if not isinstance(value, str):
        return unpickle.as_array(value, what)
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(value), _LARGEST_ENCODED_ARRAY)
        stream = io.BytesIO(data)
        np.lib.format.read_magic(stream)
        shape, fortran, kind = np.lib.format.read_array_header_1_0(stream)
        return unpickle.array_from(stream.read(), kind.str, shape, fortran)
    except (ValueError, TypeError, zlib.error) as error:
        raise MigrateError(f"{what} is not an array of numbers") from error
