"""Reads the pickles that old Ray wrote, without running anything that they name.

Every class and function becomes an inert `Pickled` record, and so does the result of calling one.
Not even numpy sees the file's instructions: an array is rebuilt from its record only after its
type and size are checked.
"""

from __future__ import annotations

import io
import math
import pickle
import re
from typing import IO, Any

import numpy as np

from rnn_migrate.errors import MigrateError

_ARRAYS = ("_reconstruct", "scalar", "_frombuffer")
_TORCH_TYPES = {
    **{"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2"},
    **{"LongStorage": "<i8", "IntStorage": "<i4", "ByteStorage": "u1", "BoolStorage": "?"},
}


class Pickled:
    """What a pickle says about one object: the name that it came from, its arguments and state."""

    def __init__(
        self, module: str, kind: str, args: tuple[Any, ...] = (), maker: Pickled | None = None
    ) -> None:
        self.module, self.kind, self.args, self.maker = module, kind, args, maker
        self.state: Any = None
        self.entries: dict[Any, Any] = {}  # of a mapping

    def __call__(self, *args: Any) -> Pickled:
        return Pickled(self.module, self.kind, args, self)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, item: Any) -> None:
        self.entries[len(self.entries)] = item

    add = append

    def __repr__(self) -> str:
        return f"<{self.module}.{self.kind}>"


class _Mapping(dict[Any, Any]):
    def __setstate__(self, state: Any) -> None:
        """A state dict has attributes of its own, which hold no numbers."""


# The Python implementation keeps its memo in a dict. The C one allocates a table as long as
# the largest index that the file asks for.
class _InertUnpickler(pickle._Unpickler):
    def _load_bytearray(self: Any) -> None:
        """The inherited one allocates the length that the file claims before it reads."""
        self.append(self.read(int.from_bytes(self.read(8), "little")))

    def _load_object_with_keywords(self: Any) -> None:
        self.stack.pop()
        self.load_reduce()

    dispatch = {  # noqa: RUF012
        **pickle._Unpickler.dispatch,
        pickle.BYTEARRAY8[0]: _load_bytearray,
        pickle.NEWOBJ[0]: pickle._Unpickler.dispatch[pickle.REDUCE[0]],
        pickle.NEWOBJ_EX[0]: _load_object_with_keywords,
    }

    def find_class(self, module: str, name: str) -> Any:
        if module == "collections" and name in ("OrderedDict", "defaultdict"):
            return lambda first=None: _Mapping(first if isinstance(first, list) else ())
        if module in ("copy_reg", "copyreg") and name == "_reconstructor":  # an object, protocol 1
            return lambda record, base, state: record()
        if (module, name) == ("_codecs", "encode"):  # bytes under protocol 2
            return lambda text, encoding: as_bytes(text)
        return Pickled(module[:200], name[:200])

    def persistent_load(self, pid: Any) -> Any:
        return pid


def load(stream: IO[bytes]) -> Any:
    try:
        return _InertUnpickler(stream, encoding="latin1").load()
    except OSError:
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
    """Of numpy's, or a tensor of PyTorch's, or a variable of TensorFlow's."""
    if not isinstance(value, Pickled):
        return isinstance(value, np.ndarray)
    is_numpy = value.module.startswith("numpy") and value.kind in _ARRAYS
    return is_numpy or value.kind == "_rebuild_tensor_v2" or "initial_value" in keywords(value)


def keywords(value: Pickled) -> dict[str, Any]:
    """Those of the `functools.partial` that made a value, as one makes a TensorFlow variable."""
    match value.maker:
        case Pickled(kind="partial", state=(_, _, dict() as given, _)):
            return given
    return {}


def as_array(value: Any, what: str) -> np.ndarray:
    """A read-only view of the numbers in a pickled array or scalar."""
    if isinstance(value, int | float | np.ndarray):
        return np.asarray(value)
    try:
        if given := keywords(value):
            return as_array(given["initial_value"], what)
        if value.kind == "_rebuild_tensor_v2":
            return _tensor(*value.args[:4])
        if value.kind == "scalar":
            (dtype, data), shape, fortran = value.args, (), False
        elif value.kind == "_frombuffer":
            data, dtype, shape, order = value.args
            fortran = order == "F"
        else:
            _, shape, dtype, fortran, data = value.state
        return array_from(as_bytes(data), type_code(dtype), shape, fortran)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise MigrateError(f"{what} is not an array of numbers") from error


def type_code(dtype: Pickled) -> str:
    return str(dtype.state[1] + dtype.args[0])


def array_from(data: bytes, code: str, shape: Any, fortran: bool = False) -> np.ndarray:
    if not re.fullmatch(r"[<>|=][biuf][1248]", code):
        raise TypeError("not numeric")
    numbers = np.frombuffer(data, code)
    if numbers.size != math.prod(shape):
        raise ValueError("wrong size")
    return numbers.reshape(shape, order="F" if fortran else "C")


def _tensor(storage: Pickled, offset: int, shape: Any, strides: Any) -> np.ndarray:
    """The storage is five pickles, the fourth of which has its type; a count; and the numbers."""
    data = as_bytes(storage.args[0])
    stream = io.BytesIO(data)
    kind = np.dtype(_TORCH_TYPES[[load(stream) for _ in range(5)][3][1].kind])
    numbers = np.frombuffer(data, kind, offset=stream.tell() + 8)
    if math.prod(shape) > numbers.size:
        raise ValueError("wrong size")
    steps = [stride * kind.itemsize for stride in strides]
    return np.ndarray(shape, kind, numbers, offset * kind.itemsize, steps)
