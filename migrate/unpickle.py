"""Reads the pickles that old Ray wrote, without running anything that they name.

Not even numpy sees the file's instructions: each allowed class becomes an inert `Pickled`
record, and arrays are rebuilt from a record only after their type and size are checked.
"""

from __future__ import annotations

import math
import pickle
import re
from typing import IO, Any

import numpy as np

from rnn_migrate.errors import MigrateError

_NUMPY = ("numpy.core.multiarray", "numpy._core.multiarray")
_FILTERS = ("NoFilter", "MeanStdFilter", "RunningStat")
_RECORDS = {
    *((module, name) for module in _NUMPY for name in ("_reconstruct", "scalar")),
    *((module, "_frombuffer") for module in ("numpy.core.numeric", "numpy._core.numeric")),
    *(("ray.rllib.utils.filter", name) for name in _FILTERS),
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    *((module, name) for module in ("builtins", "__builtin__") for name in ("object", "int")),
}
_MAPPINGS = {("collections", "OrderedDict"), ("collections", "defaultdict")}


class Pickled:
    """What a pickle says about one object: its class's name, arguments and state."""

    kind = ""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        self.state = state


# The Python implementation keeps its memo in a dict. The C one allocates a table as long as
# the largest index that the file asks for.
class _AllowListUnpickler(pickle._Unpickler):
    def _load_bytearray(self: Any) -> None:
        """The inherited one allocates the length that the file claims before it reads."""
        self.append(self.read(int.from_bytes(self.read(8), "little")))

    dispatch = {**pickle._Unpickler.dispatch, pickle.BYTEARRAY8[0]: _load_bytearray}  # noqa: RUF012

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _RECORDS:
            return type(name, (Pickled,), {"kind": name})
        if (module, name) in _MAPPINGS:
            return lambda first=None: dict(first) if isinstance(first, list) else {}
        if (module, name) == ("copy_reg", "_reconstructor"):  # Python 2's way to make an object
            return lambda record, base, state: record()
        if (module, name) == ("_codecs", "encode"):  # bytes under protocol 2
            return lambda text, encoding: as_bytes(text)
        raise MigrateError(
            f"it refers to {f'{module}.{name}'[:200]!r}, which is not part of a PPO, IMPALA, A3C "
            "or PG checkpoint from Ray 0.6 to 0.8.7. Nothing in the file was run"
        )


def load(stream: IO[bytes]) -> Any:
    try:
        return _AllowListUnpickler(stream, encoding="latin1").load()
    except (MigrateError, OSError):
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise MigrateError("it is cut short, damaged, or not a pickle") from error


def as_bytes(value: Any) -> bytes:
    """Python 2 wrote bytes as `str`, which arrive as latin-1 text."""
    if isinstance(value, str):
        return value.encode("latin1")
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    raise TypeError("not bytes")


def is_array(value: Any) -> bool:
    return isinstance(value, Pickled) and value.kind in ("_reconstruct", "scalar", "_frombuffer")


def as_array(value: Any, what: str) -> np.ndarray:
    """A read-only view of the numbers in a pickled array or scalar."""
    if isinstance(value, int | float):
        return np.asarray(value)
    try:
        if value.kind == "scalar":
            (dtype, data), shape, fortran = value.args, (), False
        elif value.kind == "_frombuffer":
            data, dtype, shape, order = value.args
            fortran = order == "F"
        else:
            _, shape, dtype, fortran, data = value.state
        numbers = np.frombuffer(as_bytes(data), _numeric_type(dtype))
        if numbers.size != math.prod(shape):
            raise ValueError("wrong size")
        return numbers.reshape(shape, order="F" if fortran else "C")
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise MigrateError(f"{what} is not an array of numbers") from error


def _numeric_type(record: Pickled) -> np.dtype:
    code = record.state[1] + record.args[0]
    if not re.fullmatch(r"[<>|=][biuf][1248]", code):
        raise TypeError("not numeric")
    return np.dtype(code)
