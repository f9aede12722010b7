"""A migrated model as PyTorch statements. Both kinds of exported module print this."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np
import tensorflow as tf
from gymnasium import spaces
from ray.rllib.models import ModelCatalog
from ray.rllib.policy.sample_batch import SampleBatch

from rnn_migrate.export.code import Expression, Printer
from rnn_migrate.export.context import Context
from rnn_migrate.export.helpers import helper_names
from rnn_migrate.export.layers import LAYERS
from rnn_migrate.export.members import Members
from rnn_migrate.export.recording import Trace
from rnn_migrate.export.recurrent import CELLS, is_stock
from rnn_migrate.export.shapes import reshape
from rnn_migrate.export.torch_code import Feed, TorchCode
from rnn_migrate.export.trace import trace_model
from rnn_migrate.export.translate import Translator
from rnn_migrate.export.values import (
    BATCH,
    BATCH_SIZE_CODE,
    ROWS,
    STEPS,
    STEPS_CODE,
    Translated,
    Value,
    dims_of,
    host,
    torch_type,
)

_LOCAL_NAMES = "torch nn F np self inputs state batch batch_size steps seq_lens training input_dict"


@dataclass(frozen=True)
class TracedNetwork(TorchCode):
    members: Members


def translate_model(
    model: Any, feed: Feed, attributes: Iterable[str], sees_training: bool = True
) -> TracedNetwork:
    """`attributes` are the names that the module's base classes already use."""
    trace = trace_model(model, [*LAYERS, *CELLS], is_stock, sees_training)
    anchor = Expression("inputs")
    context = Context(Members(attributes, _initializer_finder(model)), anchor, _keys(model))
    optional = _optional_inputs(trace, feed)
    known = {trace.inputs[name].ref(): value for name, (value, _) in optional.items()}
    known[trace.inputs["obs"].ref()] = _observation(trace, anchor)
    for index, tensor in enumerate(trace.states):
        known[tensor.ref()] = Value(Expression(feed.state.format(index)), dims_of(tensor, [BATCH]))
    logits, values, *state = Translator(trace, context, model.variables()).run(known)

    leading = [BATCH, STEPS] if trace.states else [BATCH]
    results = [
        Expression("{}", reshape(logits, [*leading, int(model.num_outputs)]).plain, name="logits"),
        Expression("{}", reshape(values, leading).plain, name="values"),
        *(part.plain for part in state),
    ]
    printer = Printer(
        results, [*_LOCAL_NAMES.split(), "logits", "values", "whole", *helper_names()]
    )
    statements = printer.lines()
    if printer.needs(STEPS_CODE):
        statements.insert(0, "steps = inputs.shape[1]")
    if printer.needs(BATCH_SIZE_CODE):
        statements.insert(0, "batch_size = len(inputs)")
    logits_text, values_text, *state_texts = map(printer.text, results)
    initial = [np.asarray(part, np.float32) for part in model.get_initial_state()]
    reads = frozenset(name for name, (_, code) in optional.items() if printer.needs(code))
    members = context.members
    return TracedNetwork(
        members.groups, statements, logits_text, values_text, state_texts, initial, reads, members
    )


def _keys(model: Any) -> dict[tuple[int, int], str]:
    space: Any = getattr(model.obs_space, "original_space", None)
    keys = sorted(space) if isinstance(space, spaces.Dict) else []
    ends = itertools.accumulate((spaces.flatdim(space[key]) for key in keys), initial=0)
    return dict(zip(itertools.pairwise(ends), map(str, keys), strict=True))


def _observation(trace: Trace, inputs: Expression) -> Value:
    shape = trace.inputs["obs"].shape.as_list()[1:]
    leading, rows = ((BATCH, STEPS), ROWS) if trace.states else ((BATCH,), BATCH)
    return reshape(Value(inputs, (*leading, int(np.prod(shape)))), [rows, *shape])


def _optional_inputs(trace: Trace, feed: Feed) -> Mapping[str, tuple[Translated, Expression]]:
    """Each input's translation, and the code whose use shows that the network reads it."""
    seq_lens, training = Expression(feed.seq_lens), Expression(feed.training)
    found: dict[str, tuple[Translated, Expression]] = {
        "seq_lens": (Value(seq_lens, (BATCH if trace.states else None,)), seq_lens),
        "is_training": (host(training), training),
    }
    for name in ("prev_actions", "prev_rewards"):
        tensor, source = trace.inputs[name], Expression(feed.previous.format(name))
        code = Expression(f"{{}}.{torch_type(tensor.dtype.name)}()", source, name=name)
        shape = tensor.shape.as_list()[1:]
        value = Value(code, (ROWS if trace.states else BATCH, *shape))
        if trace.states:
            timed = (BATCH, STEPS, *shape)
            value = Value(code if feed.previous_has_time else reshape(value, timed).code, timed)
            value = reshape(value, [ROWS, *shape])
        found[name] = value, source
    return found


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


def _initializer_finder(model: Any) -> Callable[[Any], Any]:
    """A variable does not remember its initializer, so build the model again and watch."""

    @functools.cache
    def by_variable() -> dict[int, Any]:
        seen, add_weight = {}, tf.keras.layers.Layer.add_weight

        def watch(
            layer: Any, name: Any = None, shape: Any = None, dtype: Any = None,
            initializer: Any = None, *args: Any, **kwargs: Any,
        ) -> Any:  # fmt: skip
            variable = add_weight(layer, name, shape, dtype, initializer, *args, **kwargs)
            seen[id(variable)] = "glorot_uniform" if initializer is None else initializer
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
        return {id(variable): seen.get(id(copy)) for variable, copy in pairs}

    return lambda variable: by_variable().get(id(variable))
