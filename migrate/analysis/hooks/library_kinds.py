"""What the libraries' functions give, and what is found within it."""

from __future__ import annotations

import functools
import re

from rnn_migrate.analysis.libraries import BUILT_IN_NETWORKS, TENSOR_LIBRARIES, library_of
from rnn_migrate.knowledge.allowed_python import OF_CONTAINERS, Kind

# A position, a dict's key, a ".member", or one of the steps below.
Key = int | str
CALL, EACH, SOME, SLICE, TAIL = "()", "for in", "[?]", "[:]", "[1:]"

TENSORS = {Kind.TENSOR, Kind.OBSERVATION, Kind.SAME_TENSOR, Kind.FLAG, Kind.VARIABLE}
TENSORS |= {Kind.RUN, Kind.STATE}
DIMENSIONS = {Kind.SIZE, Kind.COMPUTED_SIZE, Kind.ANY_SIZE}
SIZES = {Kind.SHAPE, Kind.WHOLE_SHAPE, *DIMENSIONS}
APPLYING = ("__call__", "call", "_build")  # what runs when a layer, cell or module is called

_OPERATION, _NO_OPERATION = "tf.identity", "tf.cast"  # These stand for any of their kind.
_MADE_BY: list[tuple[str, Kind | str | None]] = [
    (r"tf\.(get_variable|Variable)", Kind.VARIABLE),
    (r"tf\.(variable_scope|get_variable_scope|VariableScope)", Kind.SCOPE),
    (r"tf\.TensorShape", Kind.SHAPE),
    (r"tf\.Dimension", Kind.SIZE),
    (r"tf\.Tensor\.get_shape", Kind.WHOLE_SHAPE),
    (r"tf\.keras\.Input|rllib\.(linear|conv2d|flatten|add_time_dimension)", Kind.TENSOR),
    (r"tf\.keras\.activations\.get|rllib\.get_activation_fn|tf\.make_template", _OPERATION),
    (r"tf\.keras\.layers\.(Activation|Lambda|Dropout)", _NO_OPERATION),
    (r".*\.(cast|to_\w+|convert_to_tensor|dropout|add_n)", Kind.SAME_TENSOR),
    (r".*(StateTuple|LSTMState)", Kind.STATE),
    (r"tf\.nn\.(dynamic|static)_rnn", Kind.RUN),
    (r".*(initializer|regularizer).*", Kind.INITIALIZER),
    (r"tf\.nn\.rnn_cell\.[A-Z]\w+", Kind.CELL),
    (r"(tf\.layers|snt(\.nets)?)\.[A-Z]\w+", Kind.LAYER),
    (r"tf\.keras\.((layers|applications[\w.]*)\.[A-Z]\w+|Sequential|Model)", Kind.KERAS_LAYER),
    (
        r".*(dimension|nest\.|is_tensor|is_gpu|int_shape|ndim|scope|\.[A-Z]\w*$|eagerly|_format"
        r"|floatx|dtype|epsilon|get_|_variables|logging|\.test\.|utils\.).*",
        None,
    ),
]
_OF_MODELS: dict[Key, Kind | str] = {
    **dict.fromkeys((".outputs", ".last_layer", ".seq_lens", CALL), Kind.TENSOR),
    **dict.fromkeys((".state_in", ".state_out"), Kind.TENSOR),
    **dict.fromkeys((".obs_space", ".action_space"), Kind.SPACE),
    **dict.fromkeys((".value_function", ".forward", ".forward_rnn"), _OPERATION),
}
_OF_LAYERS: dict[Key, Kind | str] = {
    **dict.fromkeys((CALL, ".output", ".outputs", ".input", ".inputs"), Kind.TENSOR),
    **dict.fromkeys((".apply", ".__call__", ".zero_state", ".initial_state"), _OPERATION),
    ".get_initial_state": _OPERATION,
}


@functools.cache
def made_by(name: str) -> list[Kind | str]:
    """What a call of this library name gives."""
    if name in BUILT_IN_NETWORKS:
        return [Kind.MODEL]
    is_ours = library_of(name) in TENSOR_LIBRARIES
    for pattern, made in _MADE_BY if is_ours or library_of(name) == "rllib" else ():
        if re.fullmatch(pattern, name):
            return [made] if made else []
    return [Kind.TENSOR] if is_ours else []


def taken_from(module: str) -> list[str]:
    """What `getattr` finds in a library's module."""
    return [_OPERATION] if module in ("tf", "tf.nn", "tf.math", "tf.keras.activations") else []


@functools.cache
def part_of(kind: Kind, key: Key, has_time_axis: bool) -> list[Kind | str]:
    is_item = key != CALL and not str(key).startswith(".")
    found: Kind | str | None = None
    if kind in TENSORS:
        found = _of_tensor(kind, key, is_item)
    elif kind in (Kind.SHAPE, Kind.WHOLE_SHAPE):
        is_known = kind is Kind.SHAPE or (isinstance(key, int) and not 0 <= key <= has_time_axis)
        sizes = Kind.SIZE if is_known else Kind.ANY_SIZE
        shapes: dict[Key, Kind] = {TAIL: Kind.SHAPE, SLICE: kind, ".dims": kind}
        found = shapes.get(key, sizes if is_item else None)
    elif kind in (Kind.LAYER, Kind.KERAS_LAYER, Kind.CELL):
        found = Kind.RUN if (kind, key) == (Kind.CELL, CALL) else _OF_LAYERS.get(key)
    elif kind is Kind.MODEL:
        found = _OF_MODELS.get(key)
    elif kind is Kind.SPACE:
        found = kind if key == ".original_space" or (is_item and key != EACH) else None
    elif kind in (Kind.INPUTS, Kind.BATCH) and is_item and key != EACH:
        found = Kind.FLAG if (kind, key) == (Kind.BATCH, "is_training") else Kind.OBSERVATION
    return [found] if found else []


def _of_tensor(kind: Kind, key: Key, is_item: bool) -> Kind | str | None:
    if (kind, key) == (Kind.RUN, 1):
        return Kind.STATE
    if is_item:
        is_key = kind is Kind.OBSERVATION and key == EACH
        return None if is_key else kind if kind is Kind.OBSERVATION else Kind.TENSOR
    if key == ".dtype":
        return Kind.VARIABLE_TYPE if kind is Kind.VARIABLE else None
    if key in (".shape", ".get_shape"):
        if kind is Kind.VARIABLE:
            return Kind.SHAPE if key == ".shape" else "tf.TensorShape"
        return Kind.WHOLE_SHAPE if key == ".shape" else "tf.Tensor.get_shape"
    return Kind.TENSOR if key in OF_CONTAINERS else None
