"""A variable does not remember how it was made, so this builds the model again and watches."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import re
from types import FrameType
from typing import Any, NamedTuple
from unittest.mock import patch

import tensorflow as tf
from ray.rllib.models import ModelCatalog
from ray.rllib.policy.sample_batch import SampleBatch

_LIBRARIES = ("tensorflow", "tf_keras", "keras", "ray", "rnn_migrate")
_CALLED = ("__call__", "__init__", "call", "_build")  # These go by the name of their class.
_VAGUE = re.compile(r".{,2}|net|(in|out)(puts?)?|(last_)?layer|.*model")


class Frame(NamedTuple):
    """One call of a function in the user's code."""

    owner: str
    depth: int
    call: FrameType


class Birth(NamedTuple):
    initializer: Any
    frames: list[Frame]  # the innermost first
    variable: str  # what the user's code called the layer or its output, if that says anything


def births(model: Any) -> dict[int, Birth]:
    """By the id of each variable."""
    seen, add_weight = {}, tf.keras.layers.Layer.add_weight
    parsed = functools.cache(lambda file: ast.parse("".join(linecache.getlines(file))))

    def watch(
        layer: Any, name: Any = None, shape: Any = None, dtype: Any = None,
        initializer: Any = None, *args: Any, **kwargs: Any,
    ) -> Any:  # fmt: skip
        variable = add_weight(layer, name, shape, dtype, initializer, *args, **kwargs)
        frames = _users_frames()
        call = frames[0].call if frames else None
        called = _target(parsed(call.f_code.co_filename), call.f_lineno) if call else ""
        start = "glorot_uniform" if initializer is None else initializer
        seen[id(variable)] = Birth(start, frames, called)
        return variable

    config = model.model_config
    arguments = model.obs_space, model.action_space, model.num_outputs, config, model.name
    with patch.object(tf.keras.layers.Layer, "add_weight", watch):
        try:
            twin = type(model)(*arguments, **config["custom_model_config"])
        except TypeError:  # The catalog then leaves the options out too.
            twin = type(model)(*arguments)
        _run_once(twin)
    pairs = zip(model.variables(), twin.variables(), strict=False)
    return {id(variable): seen[id(copy)] for variable, copy in pairs if id(copy) in seen}


def _users_frames() -> list[Frame]:
    calls, call = [], inspect.currentframe()
    while call and call.f_code is not births.__code__:
        if call.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            calls.append(call)
        call = call.f_back
    return [
        Frame(_owner(call), len(calls) - place, call)
        for place, call in enumerate(calls)
        if call.f_code.co_name.isidentifier()
    ]


def _owner(call: FrameType) -> str:
    name = call.f_code.co_name
    return type(call.f_locals.get("self")).__name__ if name in _CALLED else name


def _target(tree: ast.Module, line: int) -> str:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and node.lineno <= line <= (node.end_lineno or 0):
            called = getattr(node.value, "func", None)
            is_attribute = called and ast.unparse(called).rpartition(".")[0] == "self"
            name = ast.unparse(called if called and is_attribute else node.targets[0])
            name = name.removeprefix("self.")
            return name if name.isidentifier() and not _VAGUE.fullmatch(name) else ""
    return ""


def _run_once(model: Any) -> None:
    """Layers outside a functional model make their variables in the first call."""
    action_type, action_shape = ModelCatalog.get_action_shape(model.action_space, "tf")
    batch = SampleBatch(
        obs=tf.zeros([1, *model.obs_space.shape]),
        prev_actions=tf.zeros([1, *action_shape[1:]], action_type),
        prev_rewards=tf.zeros([1]),
    )
    state = [tf.cast(part, tf.float32)[None] for part in model.get_initial_state()]
    model(batch, state, tf.ones([1], tf.int32))
    model.value_function()
