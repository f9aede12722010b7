"""Runs a migrated model once on placeholders, to get one graph for any kind of class.

Stock Keras layers, sequence masks and control flow are recorded whole, as a `Call`. Everything
else, users' own layers included, is left as the TensorFlow operations that it makes.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn
from unittest.mock import patch

import tensorflow as tf
from ray.rllib.models import ModelCatalog

from rnn_migrate.export.values import Untranslatable

layers = tf.keras.layers


@dataclass(frozen=True)
class Body:
    """A function, traced on placeholders of its own."""

    parameters: list[Any]
    results: list[Any]
    first_op: int  # operations made before this one are outside it


@dataclass(frozen=True)
class Call:
    target: Any  # a layer, or the name of a function
    arguments: dict[str, Any]
    bodies: Sequence[Body] = ()


@dataclass
class Trace:
    graph: Any
    calls: dict[Any, Call] = field(default_factory=dict)  # by the operation that stands for each
    replaced: set[int] = field(default_factory=set)  # ids of the operations within recorded layers
    inputs: dict[str, Any] = field(default_factory=dict)
    states: list[Any] = field(default_factory=list)
    outputs: list[Any] = field(default_factory=list)  # logits, values, then the state


def trace_model(model: Any, layer_types: Iterable[type], is_stock: Callable[[Any], bool]) -> Trace:
    """`is_stock` says which recurrent cells need no trace of their own."""
    trace = Trace(tf.__internal__.FuncGraph("model"))
    with trace.graph.as_default(), ExitStack() as stack:
        recorder = _Recorder(trace, is_stock)
        for owner, name, replacement in recorder.replacements(layer_types):
            stack.enter_context(patch.object(owner, name, replacement))
        action_type, action_shape = ModelCatalog.get_action_shape(model.action_space, "tf")
        trace.inputs = {
            "obs": _placeholder([None, *model.obs_space.shape]),
            "prev_actions": _placeholder(action_shape, action_type),
            "prev_rewards": _placeholder([None]),
            "is_training": _placeholder([], tf.bool),
            "seq_lens": _placeholder([None], tf.int32),
        }
        initial = [tf.convert_to_tensor(part) for part in model.get_initial_state()]
        trace.states = [_placeholder([None, *part.shape]) for part in initial]
        batch = {key: tensor for key, tensor in trace.inputs.items() if key != "seq_lens"}
        logits, state = model(batch, list(trace.states), trace.inputs["seq_lens"])
        trace.outputs = [_in_graph(x) for x in (logits, model.value_function(), *state)]
    return trace


def _placeholder(shape: Any, dtype: Any = tf.float32) -> Any:
    return tf.compat.v1.placeholder(dtype, shape)


def _now() -> int:
    """An id between those of the operations made so far and those to come."""
    return int(tf.no_op()._id)


def _like(tensor: Any, skip: int = 0) -> Any:
    return _placeholder(tensor.shape[skip:], tensor.dtype)


def _stacked(tensor: Any, length: int | None) -> Any:
    return _placeholder([length, *tensor.shape], tensor.dtype)


def _tensors(structure: Any) -> Any:
    return tf.nest.map_structure(tf.convert_to_tensor, structure)


def _in_graph(item: Any) -> Any:
    """A tensor that the model's constructor made has no operation until it is used."""
    return tf.identity(item) if tf.is_tensor(item) else item


class _Rows:
    """Stands in for a `tf.TensorArray` that a loop writes once a step, and that is then stacked."""

    def __init__(self, dtype: Any, size: Any = 0, *_: Any, **__: Any) -> None:
        self.size = tf.convert_to_tensor(size)
        self.written: list[Any] = []  # an index and a row
        self.stacked: Any = None

    def write(self, index: Any, row: Any) -> _Rows:
        self.written += [index, row]
        return self

    def stack(self) -> Any:
        return self.stacked if self.stacked is not None else self.refuse()

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Untranslatable("a tf.TensorArray that is not just written once a step, and stacked")

    read = gather = scatter = unstack = concat = split = refuse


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
            (tf, "sequence_mask", self.sequence_mask),
            (tf.nn, "moments", self.moments),
            (tf.nn, "batch_normalization", self.normalize),
            (tf, "cond", self.cond),
            (tf, "scan", self.scan),
            (tf, "map_fn", self.map_fn),
            (tf, "while_loop", self.while_loop),
            (tf, "TensorArray", _Rows),
        ]

    def record(self, call: Call, outputs: Any) -> Any:
        arguments = tf.nest.map_structure(_in_graph, call.arguments)
        marked = tf.identity_n(tf.nest.flatten(outputs))
        self.trace.calls[marked[0].op] = replace(call, arguments=arguments)
        return tf.nest.pack_sequence_as(outputs, marked)

    def body(self, function: Callable[..., Any], *examples: Any) -> tuple[Body, Any]:
        """Trace `function` on placeholders that were just made."""
        parameters = tf.nest.flatten(examples)
        first_op = min((p.op._id for p in parameters), default=_now())
        result = _tensors(function(*examples))
        return Body(parameters, [_in_graph(x) for x in tf.nest.flatten(result)], first_op), result

    def whole(self, real_call: Callable[..., Any]) -> Callable[..., Any]:
        def call(layer: Any, *args: Any, **kwargs: Any) -> Any:
            first_op = _now()
            outputs = real_call(layer, *args, **kwargs)
            bound = inspect.signature(real_call).bind(layer, *args, **kwargs)
            is_cell = hasattr(layer, "state_size")
            # Dropout that is always on stays as its operations, whose draws a proof can pin.
            always_drops = (
                isinstance(layer, layers.Dropout) and bound.arguments.get("training") is True
            )
            if always_drops or (is_cell and not self.is_stock(layer)):
                return outputs
            self.trace.replaced.update(range(first_op, _now()))
            outputs = self.record(Call(layer, dict(list(bound.arguments.items())[1:])), outputs)
            # The record stands for the linear part alone, so any activation can be traced.
            activation = None if is_cell else getattr(layer, "activation", None)
            return activation(outputs) if activation else outputs

        return call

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
        if layer.stateful or layer.time_major or constants or tf.nest.is_nested(inputs):
            raise Untranslatable(
                f"the layer {layer.name!r} is stateful or time-major, or takes several inputs"
            )
        bodies = []
        if self.is_stock(layer.cell):
            step_shape = [layer.cell.units]
        else:
            flag = {"training": training} if layer.cell._expects_training_arg else {}
            step_input = _placeholder([inputs.shape[0], *inputs.shape[2:]], inputs.dtype)
            body, (output, _) = self.body(
                lambda x, state: layer.cell(x, state, **flag),
                step_input,
                tf.nest.map_structure(_like, list(state)),
            )
            bodies, step_shape = [body], output.shape[1:]
        state = tf.nest.flatten(state)
        leading = inputs.shape[:2] if layer.return_sequences else inputs.shape[:1]
        mask = None if mask is None else tf.nest.flatten(mask)[0]
        arguments = {"inputs": inputs, "state": state, "mask": mask, "training": training}
        outputs = [_placeholder([*leading, *step_shape]), *map(_like, state)]
        outputs = self.record(Call(layer, arguments, bodies), outputs)
        return outputs if layer.return_state else outputs[0]

    def sequence_mask(
        self, lengths: Any, maxlen: Any = None, dtype: Any = tf.bool, name: Any = None
    ) -> Any:
        arguments = {"lengths": _tensors(lengths), "maxlen": maxlen}
        mask = self.record(Call("sequence_mask", arguments), self.real_mask(lengths, maxlen))
        return tf.cast(mask, dtype)

    def moments(
        self, x: Any, axes: Any, shift: Any = None, keepdims: Any = False, name: Any = None
    ) -> Any:
        arguments = {"x": _tensors(x), "axes": tf.convert_to_tensor(axes), "keep": bool(keepdims)}
        return self.record(Call("moments", arguments), self.real_moments(x, axes, None, keepdims))

    def normalize(
        self, x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any,
        name: Any = None,
    ) -> Any:  # fmt: skip
        """The same function in fewer operations, which print as one line."""
        x = (x - mean) * tf.math.rsqrt(variance + variance_epsilon)
        x = x if scale is None else x * scale
        return x if offset is None else x + offset

    def cond(self, pred: Any, true_fn: Any, false_fn: Any, name: Any = None) -> Any:
        if_true, result = self.body(true_fn)
        if_false, _ = self.body(false_fn)
        call = Call("cond", {"predicate": _tensors(pred)}, [if_true, if_false])
        return self.record(call, tf.nest.map_structure(_like, result))

    def scan(self, fn: Any, elems: Any, initializer: Any = None, **options: Any) -> Any:
        if initializer is None or options.get("reverse"):
            raise Untranslatable("tf.scan runs in reverse or has no initializer")
        elems, initializer = _tensors(elems), _tensors(initializer)
        carry = tf.nest.map_structure(_like, initializer)
        body, result = self.body(fn, carry, tf.nest.map_structure(lambda x: _like(x, 1), elems))
        return self.loop("scan", elems, tf.nest.flatten(initializer), body, result)

    def map_fn(self, fn: Any, elems: Any, *types: Any, **options: Any) -> Any:
        elems = _tensors(elems)
        body, result = self.body(fn, tf.nest.map_structure(lambda x: _like(x, 1), elems))
        return self.loop("map_fn", elems, [], body, result)

    def loop(self, name: str, elements: Any, carry: list[Any], body: Body, result: Any) -> Any:
        elements = tf.nest.flatten(elements)
        outputs = tf.nest.map_structure(lambda x: _stacked(x, elements[0].shape[0]), result)
        return self.record(Call(name, {"elements": elements, "carry": carry}, [body]), outputs)

    def while_loop(
        self, cond: Any, body: Any, loop_vars: Any, shape_invariants: Any = None, **options: Any
    ) -> Any:
        if shape_invariants is not None or options.get("maximum_iterations") is not None:
            raise Untranslatable("a tf.while_loop with shape_invariants or maximum_iterations")
        parts = tf.nest.flatten(loop_vars)
        arrays = [part for part in parts if isinstance(part, _Rows)]
        start = _tensors([part for part in parts if not isinstance(part, _Rows)])

        def with_arrays(tensors: Sequence[Any]) -> Any:
            given = iter(tensors)
            flat = [part if isinstance(part, _Rows) else next(given) for part in parts]
            return tf.nest.pack_sequence_as(loop_vars, flat)

        def step(*tensors: Any) -> list[Any]:
            after = tf.nest.flatten(body(*with_arrays(tensors)))
            same_arrays = [part for part in after if isinstance(part, _Rows)] == arrays
            for array in arrays:
                if len(array.written) != 2 or not same_arrays:
                    array.refuse()
            carried = [part for part in after if not isinstance(part, _Rows)]
            return carried + [item for array in arrays for item in array.written]

        test, _ = self.body(lambda *tensors: cond(*with_arrays(tensors)), *map(_like, start))
        stepped, results = self.body(step, *map(_like, start))
        rows = [_stacked(row, None) for row in results[len(start) + 1 :: 2]]
        arguments = {"start": start, "sizes": [array.size for array in arrays]}
        call = Call("while_loop", arguments, [test, stepped])
        outputs = self.record(call, [*map(_like, start), *rows])
        for array, stacked in zip(arrays, outputs[len(start) :], strict=True):
            array.stacked = stacked
        return with_arrays(outputs)
