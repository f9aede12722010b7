"""Patches that make both sides observable: callbacks and random draws."""

import functools
import importlib
from typing import Any, Callable, Dict, List

import numpy as np

from rnn_migrate.proof.worker import project, tracing

GOLDEN_RATIO = 0.6180339887
stored: Dict[Any, Any] = {}  # stands in for a cluster's key-value store
_stored_keys: List[Any] = []
_callbacks: List[Any] = []


def store(key: Any, value: Any, *_: Any, **__: Any) -> bool:
    existed = key in stored
    stored[key] = value
    _stored_keys.append(key)
    return existed


def replace_cluster(ray: Any) -> None:
    """No proof starts a cluster. What a model would store in one is kept here."""

    def refuse(*_: Any, **__: Any) -> None:
        raise RuntimeError("a proof starts no Ray cluster")

    internal_kv: Any = importlib.import_module("ray.experimental.internal_kv")
    ray.init, internal_kv._internal_kv_put = refuse, store


def reset_keras(tf: Any) -> None:
    """Undo what the last model's script may have set for the whole process."""
    backend = tf.keras.backend
    backend.set_image_data_format("channels_last")
    backend.set_floatx("float32")
    backend.set_epsilon(1e-7)


def watch_callbacks() -> None:
    """From now on, note the arguments of each function that a py_func op calls."""
    script_ops: Any = importlib.import_module("tensorflow.python.ops.script_ops")
    numpy_op = getattr(script_ops, "py_func_common", None)
    any_op = script_ops._internal_py_func

    def watched_numpy_op(func: Any, *args: Any, **kwargs: Any) -> Any:
        return numpy_op(_noting(func), *args, **kwargs)  # type: ignore[misc]

    def watched_any_op(func: Any, *args: Any, **kwargs: Any) -> Any:
        return any_op(_noting(func), *args, **kwargs)

    script_ops._internal_py_func = watched_any_op
    if numpy_op:
        script_ops.py_func_common = watched_numpy_op


def take_callbacks() -> Dict[str, Any]:
    """All that was passed since the last call, as one array. Ops may run in any order."""
    calls = sorted(_callbacks, key=lambda call: (call.size, float(np.nansum(call))))
    found = {"py_func arguments": np.concatenate(calls)} if calls else {}
    if _stored_keys:
        found["py_func writes to the cluster"] = np.array(len(_stored_keys))
    del _callbacks[:], _stored_keys[:]
    return found


def _noting(function: Callable[..., Any]) -> Callable[..., Any]:
    code = getattr(getattr(function, "func", function), "__code__", None)
    if code is None or code.co_filename not in project.files:
        return function

    def noting(*arguments: Any) -> Any:
        numbers = [np.array([len(arguments)], np.float64)]
        for array in map(np.asarray, arguments):
            numbers.append(np.array(array.shape, np.float64))
            if array.dtype.kind in "biuf":
                numbers.append(array.astype(np.float64).ravel())
        _callbacks.append(np.concatenate(numbers))
        with tracing.tracing_lines():  # It runs long after the graph was built.
            return function(*arguments)

    return noting


_real_samplers: Dict[str, Any] = {}
PINNABLE_OPS = ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")


def pin_noise(tf: Any, pinned: bool, flat: bool = False) -> None:
    """Replace uniform and normal draws by a fixed pattern along the last axis, or undo that.

    The pattern is the same however a batch is cut into steps, so dropout and noise layers
    give the same numbers on both sides exactly when their rates and scales agree. Noise that
    is drawn `flat` and reshaped later has no such axis, so then every draw is one number.
    """
    random_ops = importlib.import_module("tensorflow.python.ops.gen_random_ops")

    def pattern(width: float, low: float, shape: Any, dtype: Any, *_: Any, **__: Any) -> Any:
        shape = tf.cast(shape, tf.int32)
        places = tf.cast(tf.range(tf.reduce_prod(shape[-1:])) + 1, tf.float32)
        quantiles = 0.9 + 0 * places if flat else places * GOLDEN_RATIO % 1.0
        row = tf.cast(low + width * quantiles, dtype)
        return tf.zeros(shape, dtype) + tf.reshape(row, shape[-1:])

    ranges = {"random_uniform": (1, 0), "random_standard_normal": (3, -1.5)}
    for name, bounds in dict(ranges, truncated_normal=(2.5, -1.25)).items():
        real = _real_samplers.setdefault(name, getattr(random_ops, name))
        setattr(random_ops, name, functools.partial(pattern, *bounds) if pinned else real)
