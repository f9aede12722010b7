"""Runs a migrated model once on placeholders, to get one graph for any kind of class.

Stock Keras layers, sequence masks and control flow are recorded whole, as a `Call`. Everything
else, users' own layers included, is left as the TensorFlow operations that it makes.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import tensorflow as tf
from ray.rllib.models import ModelCatalog, modelv2
from ray.rllib.policy.sample_batch import SampleBatch

from rnn_migrate.export.control_flow import TracedControlFlow
from rnn_migrate.export.recording import (
    Call,
    Trace,
    as_tensors,
    in_graph,
    like,
    now,
    placeholder,
)
from rnn_migrate.export.values import Untranslatable

layers = tf.keras.layers


class _Batch(dict[str, Any]):
    """As a `SampleBatch`, but its copies keep the flag."""

    @property
    def is_training(self) -> Any:
        return self["is_training"]

    def copy(self) -> _Batch:
        return _Batch(self)


def trace_model(
    model: Any, layer_types: Iterable[type], is_stock: Callable[[Any], bool], sees_training: bool
) -> Trace:
    """`is_stock` says which recurrent cells need no trace of their own."""
    trace = Trace(tf.__internal__.FuncGraph("model"))
    with trace.graph.as_default(), ExitStack() as stack:
        recorder = _Recorder(trace, is_stock)
        for owner, name, replacement in recorder.replacements(layer_types):
            stack.enter_context(patch.object(owner, name, replacement))
        action_type, action_shape = ModelCatalog.get_action_shape(model.action_space, "tf")
        trace.inputs = {
            "obs": placeholder([None, *model.obs_space.shape]),
            "prev_actions": placeholder(action_shape, action_type),
            "prev_rewards": placeholder([None]),
            "is_training": placeholder([], tf.bool),
            "seq_lens": placeholder([None], tf.int32),
        }
        initial = [tf.convert_to_tensor(part) for part in model.get_initial_state()]
        trace.states = [placeholder([None, *part.shape]) for part in initial]
        batch = _Batch({key: tensor for key, tensor in trace.inputs.items() if key != "seq_lens"})
        if not sees_training:
            flag = batch.pop("is_training")
            batch = SampleBatch(batch, _is_training=flag)
        logits, state = model(batch, list(trace.states), trace.inputs["seq_lens"])
        trace.outputs = [in_graph(x) for x in (logits, model.value_function(), *state)]
    return trace


def _swap_time(tensor: Any) -> Any:
    return tf.transpose(tensor, [1, 0, *range(2, tensor.shape.rank)])


class _Recorder:
    def __init__(self, trace: Trace, is_stock: Callable[[Any], bool]) -> None:
        self.trace, self.is_stock = trace, is_stock
        self.real_mask, self.real_moments = tf.sequence_mask, tf.nn.moments

    def replacements(self, layer_types: Iterable[type]) -> list[tuple[Any, str, Any]]:
        def recurrent(layer: Any, *args: Any, **kwargs: Any) -> Any:
            return self.recurrent(layer, *args, **kwargs)

        whole = [(kind, "call", self.whole(kind.call)) for kind in layer_types]  # type: ignore[attr-defined]
        rnns = (layers.RNN, layers.LSTM, layers.GRU, layers.SimpleRNN)
        op_layer = type(tf.abs(tf.keras.Input(())).node.layer)
        return [
            *whole,
            *((kind, "call", recurrent) for kind in rnns),
            (op_layer, "__call__", self.op_layer(op_layer.__call__)),
            (modelv2, "_unpack_obs", self.unpacking(modelv2._unpack_obs)),
            (tf, "sequence_mask", self.sequence_mask),
            (tf.nn, "moments", self.moments),
            (tf.nn, "batch_normalization", self.normalize),
            *TracedControlFlow(self.trace).replacements(),
        ]

    def whole(self, real_call: Callable[..., Any]) -> Callable[..., Any]:
        def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
            first_op = now()
            outputs = real_call(layer, *args, **kwargs)
            bound = inspect.signature(real_call).bind(layer, *args, **kwargs)
            is_cell = hasattr(layer, "state_size")
            # Dropout that is always on stays as its operations, whose draws a proof can pin.
            always_drops = (
                isinstance(layer, layers.Dropout) and bound.arguments.get("training") is True
            )
            if always_drops or (is_cell and not self.is_stock(layer)):
                return outputs
            self.trace.replaced.update(range(first_op, now()))
            outputs = self.trace.record(
                Call(layer, dict(list(bound.arguments.items())[1:])), outputs
            )
            # The record stands for the linear part alone, so any activation can be traced.
            activation = None if is_cell else getattr(layer, "activation", None)
            return activation(outputs) if activation else outputs

        return call

    def unpacking(self, real_unpack: Callable[..., Any]) -> Callable[..., Any]:
        """RLlib's can split sequences of observations only where it knows their sizes."""

        def unpack(obs: Any, *args: Any, **kwargs: Any) -> Any:
            if not tf.is_tensor(obs) or obs.shape.as_list()[:-1] != [None, None]:
                return real_unpack(obs, *args, **kwargs)
            rows = real_unpack(tf.reshape(obs, [-1, obs.shape[-1]]), *args, **kwargs)
            leading = tf.shape(obs)[0], tf.shape(obs)[1]
            return tf.nest.map_structure(lambda x: tf.reshape(x, [*leading, *x.shape[1:]]), rows)

        return unpack

    def op_layer(self, real_call: Callable[..., Any]) -> Callable[..., Any]:
        """Keras wraps a bare TensorFlow call in a layer, which holds the unpatched function."""

        def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
            if layer.symbol in ("sequence_mask", "nn.moments", "nn.batch_normalization"):
                return operator.attrgetter(layer.symbol)(tf)(*args, **kwargs)
            return real_call(layer, *args, **kwargs)

        return call

    def recurrent(
        self,
        layer: Any,
        inputs: Any,
        mask: Any = None,
        training: Any = None,
        initial_state: Any = None,
        constants: Any = None,
    ) -> Any:
        inputs, state, constants = layer._process_inputs(inputs, initial_state, constants)
        if layer.stateful or constants or tf.nest.is_nested(inputs):
            raise Untranslatable(f"the layer {layer.name!r} is stateful, or takes several inputs")
        mask = None if mask is None else tf.nest.flatten(mask)[0]
        if layer.time_major:
            inputs, mask = _swap_time(inputs), None if mask is None else _swap_time(mask)
        bodies = []
        if self.is_stock(layer.cell):
            step_shape = [layer.cell.units]
        else:
            flag = {"training": training} if layer.cell._expects_training_arg else {}
            step_input = placeholder([inputs.shape[0], *inputs.shape[2:]], inputs.dtype)
            body, (output, _) = self.trace.body(
                lambda x, state: layer.cell(x, state, **flag),
                step_input,
                tf.nest.map_structure(like, list(state)),
            )
            bodies, step_shape = [body], output.shape[1:]
        state = tf.nest.flatten(state)
        leading = inputs.shape[:2] if layer.return_sequences else inputs.shape[:1]
        arguments = {"inputs": inputs, "state": state, "mask": mask, "training": training}
        outputs = [placeholder([*leading, *step_shape]), *map(like, state)]
        outputs = self.trace.record(Call(layer, arguments, bodies), outputs)
        if layer.time_major and layer.return_sequences:
            outputs[0] = _swap_time(outputs[0])
        return outputs if layer.return_state else outputs[0]

    def sequence_mask(
        self, lengths: Any, maxlen: Any = None, dtype: Any = tf.bool, name: Any = None
    ) -> Any:
        arguments = {"lengths": as_tensors(lengths), "maxlen": maxlen}
        mask = self.trace.record(Call("sequence_mask", arguments), self.real_mask(lengths, maxlen))
        return tf.cast(mask, dtype)

    def moments(
        self, x: Any, axes: Any, shift: Any = None, keepdims: Any = False, name: Any = None
    ) -> Any:
        arguments = {"x": as_tensors(x), "axes": tf.convert_to_tensor(axes), "keep": bool(keepdims)}
        return self.trace.record(
            Call("moments", arguments), self.real_moments(x, axes, None, keepdims)
        )

    def normalize(
        self, x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any,
        name: Any = None,
    ) -> Any:  # fmt: skip
        """The same function in fewer operations, which print as one line."""
        x = (x - mean) * tf.math.rsqrt(variance + variance_epsilon)
        x = x if scale is None else x * scale
        return x if offset is None else x + offset
