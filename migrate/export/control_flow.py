"""Stand-ins for TensorFlow's control flow, which trace each of its functions once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import tensorflow as tf

from rnn_migrate.export.recording import (
    Body,
    Call,
    Trace,
    as_tensors,
    like,
    stacked,
)
from rnn_migrate.export.values import Untranslatable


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


class TracedControlFlow:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    def replacements(self) -> list[tuple[Any, str, Any]]:
        functions = (self.cond, self.scan, self.map_fn, self.while_loop)
        return [(tf, "TensorArray", _Rows), *((tf, f.__name__, f) for f in functions)]

    def cond(self, pred: Any, true_fn: Any, false_fn: Any, name: Any = None) -> Any:
        if_true, result = self.trace.body(true_fn)
        if_false, _ = self.trace.body(false_fn)
        call = Call("cond", {"predicate": as_tensors(pred)}, [if_true, if_false])
        return self.trace.record(call, tf.nest.map_structure(like, result))

    def scan(self, fn: Any, elems: Any, initializer: Any = None, **options: Any) -> Any:
        if initializer is None or options.get("reverse"):
            raise Untranslatable("tf.scan runs in reverse or has no initializer")
        elems, initializer = as_tensors(elems), as_tensors(initializer)
        carry = tf.nest.map_structure(like, initializer)
        body, result = self.trace.body(
            fn, carry, tf.nest.map_structure(lambda x: like(x, 1), elems)
        )
        return self.loop("scan", elems, tf.nest.flatten(initializer), body, result)

    def map_fn(self, fn: Any, elems: Any, *types: Any, **options: Any) -> Any:
        elems = as_tensors(elems)
        body, result = self.trace.body(fn, tf.nest.map_structure(lambda x: like(x, 1), elems))
        return self.loop("map_fn", elems, [], body, result)

    def loop(self, name: str, elements: Any, carry: list[Any], body: Body, result: Any) -> Any:
        elements = tf.nest.flatten(elements)
        outputs = tf.nest.map_structure(lambda x: stacked(x, elements[0].shape[0]), result)
        return self.trace.record(
            Call(name, {"elements": elements, "carry": carry}, [body]), outputs
        )

    def while_loop(
        self, cond: Any, body: Any, loop_vars: Any, shape_invariants: Any = None, **options: Any
    ) -> Any:
        if shape_invariants is not None or options.get("maximum_iterations") is not None:
            raise Untranslatable("a tf.while_loop with shape_invariants or maximum_iterations")
        parts = tf.nest.flatten(loop_vars)
        arrays = [part for part in parts if isinstance(part, _Rows)]
        start = as_tensors([part for part in parts if not isinstance(part, _Rows)])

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

        test, _ = self.trace.body(lambda *tensors: cond(*with_arrays(tensors)), *map(like, start))
        stepped, results = self.trace.body(step, *map(like, start))
        rows = [stacked(row, None) for row in results[len(start) + 1 :: 2]]
        arguments = {"start": start, "sizes": [array.size for array in arrays]}
        call = Call("while_loop", arguments, [test, stepped])
        outputs = self.trace.record(call, [*map(like, start), *rows])
        for array, filled in zip(arrays, outputs[len(start) :], strict=True):
            array.stacked = filled
        return with_arrays(outputs)
