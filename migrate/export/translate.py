"""Walks a traced graph in the order in which it was built, and translates what the outputs need."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from rnn_migrate.export.code import LOOSE, Expression, Function, Parameter, Scope, listed, slots
from rnn_migrate.export.context import Context
from rnn_migrate.export.folding import fold
from rnn_migrate.export.images import IMAGE_OPS
from rnn_migrate.export.indexing import INDEXING_OPS
from rnn_migrate.export.layers import LAYERS
from rnn_migrate.export.members import layer_name
from rnn_migrate.export.ops import ARITHMETIC_OPS
from rnn_migrate.export.recording import Body, Call, Trace
from rnn_migrate.export.recurrent import CELLS, cell_step, recurrent_layer, state_names
from rnn_migrate.export.shapes import SHAPE_OPS
from rnn_migrate.export.values import (
    BATCH,
    STEPS,
    Form,
    Translated,
    Untranslatable,
    Value,
    constant,
    dims_of,
)

OPS = {**SHAPE_OPS, **INDEXING_OPS, **ARITHMETIC_OPS, **IMAGE_OPS}
PASS_THROUGH = (
    "Identity",
    "IdentityN",
    "ReadVariableOp",
    "CheckNumerics",
    "EnsureShape",
    "Snapshot",
)
VARIABLE_READS = ("ResourceGather", "ResourceGatherNd", "VariableShape")
PYTHON_CALLS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")


class Translator:
    def __init__(self, trace: Trace, context: Context, variables: Sequence[Any]) -> None:
        self.trace, self.context = trace, context
        self.known: dict[Any, Translated] = {}
        by_handle = {id(variable.handle): variable for variable in variables}
        # What the graph took from outside it: variables, and tensors made in the constructor.
        self.captured = {
            inner.ref(): by_handle.get(id(outer), outer) for outer, inner in trace.graph.captures
        }

    def run(self, inputs: Mapping[Any, Translated]) -> list[Value]:
        self._refuse_effects()
        self.known.update(inputs)
        logits, _, *state = self.trace.outputs
        self._evaluate([logits, *state])  # Keras runs two networks in turns, a layer of each.
        return [self.context.tensor(item) for item in self._evaluate(self.trace.outputs)]

    def batched(self) -> dict[Expression, bool]:
        """The float tensors whose first axis is the batch, and whether their second is time."""
        found = {}
        for ref, item in self.known.items():
            if isinstance(item, Value) and ref.deref().dtype == tf.float32:
                dims = (BATCH, STEPS) if item.form is Form.TIMED else item.dims
                if dims[:1] == (BATCH,):
                    is_plain = item.form is not Form.CHANNELS_FIRST
                    found[item.code] = is_plain and dims[1:2] == (STEPS,)
        return found

    def _refuse_effects(self) -> None:
        """These lead to no output, so the walk would drop them without a word."""
        for op in self.trace.graph.get_operations():
            if op._id in self.trace.replaced or op.type in (*VARIABLE_READS, *PASS_THROUGH):
                continue
            if op.type in PYTHON_CALLS:
                raise Untranslatable(f"{self._describe(op)}: it calls Python (py_func)")
            if any(tensor.dtype == tf.resource for tensor in op.inputs):
                raise Untranslatable(f"{self._describe(op)}: it may change a variable")

    def _evaluate(self, tensors: Sequence[Any]) -> list[Translated]:
        needed, pending = set(), list(tensors)
        while pending:
            tensor = pending.pop()
            if tensor.ref() not in self.known and tensor.op not in needed:
                needed.add(tensor.op)
                pending.extend(self._dependencies(tensor.op))
        for op in sorted(needed, key=lambda op: self._turn(op, needed)):
            newer_than = Expression("")
            try:
                results = self._translate(op)
            except Untranslatable as reason:
                if reason.__cause__:  # already named, from within a body
                    raise
                raise Untranslatable(f"{self._describe(op)}: {reason}") from reason
            results = results if isinstance(results, list) else [results]
            if self.context.scope.depth:
                _name_as_in_source(op, results, newer_than)
            self.known.update(zip((out.ref() for out in op.outputs), results, strict=True))
        return [self.known[tensor.ref()] for tensor in tensors]

    def _turn(self, op: Any, needed: set[Any]) -> tuple[int, int]:
        """A variable waits for its first reader, by when a layer may have taken it in."""
        if op.outputs and isinstance(self.captured.get(op.outputs[0].ref()), tf.Variable):
            readers = [reader._id for reader in op.outputs[0].consumers() if reader in needed]
            return min(readers, default=op._id), 0
        return op._id, 1

    def _dependencies(self, op: Any) -> Iterator[Any]:
        if op not in self.trace.calls:
            yield from op.inputs
            return
        call = self.trace.calls[op]
        yield from filter(tf.is_tensor, tf.nest.flatten(call.arguments))
        for body in call.bodies:
            seen, pending = set(), list(body.results)
            while pending:
                tensor = pending.pop()
                if tensor.op._id < body.first_op:
                    yield tensor
                elif tensor.op not in seen:
                    seen.add(tensor.op)
                    pending.extend(self._dependencies(tensor.op))

    def _describe(self, op: Any) -> str:
        target = self.trace.calls[op].target if op in self.trace.calls else None
        if isinstance(target, tf.keras.layers.Layer):
            return f"the {type(target).__name__} layer {target.name!r}"
        return f"the operation {target or op.type} at {op.name!r}"

    def _translate(self, op: Any) -> Any:
        if op in self.trace.calls:
            return self._call(self.trace.calls[op], op.outputs)
        if op.type == "Const":
            return np.asarray(tf.make_ndarray(op.get_attr("value")))
        if op.outputs and op.outputs[0].ref() in self.captured:
            return self._captured(self.captured[op.outputs[0].ref()])
        inputs = [self.known[tensor.ref()] for tensor in op.inputs]
        if op.type in PASS_THROUGH:
            return inputs
        arrays = [item for item in inputs if isinstance(item, np.ndarray)]
        if inputs and len(arrays) == len(inputs) and (folded := fold(op, arrays)):
            return folded
        if op.type not in OPS:
            raise Untranslatable("it has no translation")
        return OPS[op.type](self.context, op, *inputs)

    def _captured(self, outer: Any) -> Translated:
        if isinstance(outer, tf.Variable):
            return Value(self.context.members.parameter(outer), tuple(outer.shape))
        if outer.dtype == tf.resource:
            raise Untranslatable("it reads a variable or table that the model does not list")
        return np.asarray(outer)

    def _call(self, call: Call, outputs: Sequence[Any]) -> Any:
        arguments = tf.nest.map_structure(
            lambda item: self.known[item.ref()] if tf.is_tensor(item) else item, call.arguments
        )
        target = call.target
        if isinstance(target, str):
            return getattr(self, f"_{target}")(call, outputs, **arguments)
        if isinstance(target, tf.keras.layers.RNN):
            step = None
            if call.bodies:
                names = ["x", *state_names(target.cell, len(outputs) - 1)]
                batch = self.context.tensor(arguments["inputs"]).dims[:1]
                step = self._function(f"{layer_name(target)}_step", call.bodies[0], names, batch)
                step.cell = type(target.cell).__name__
            return recurrent_layer(self.context, target, outputs, step, **arguments)
        if type(target) in CELLS:
            return cell_step(self.context, target, outputs, **arguments)
        translate = next(LAYERS[kind] for kind in type(target).__mro__ if kind in LAYERS)
        return translate(self.context, target, outputs[0], **arguments)

    def _function(
        self, name: str, body: Body, names: list[str], leading: Sequence[Any] = ()
    ) -> Function:
        outer = self.context.scope
        self.context.scope = scope = Scope(outer.depth + 1)
        parameters = [Parameter("", name=name, scope=scope) for name in names]
        for tensor, parameter in zip(body.parameters, parameters, strict=True):
            self.known[tensor.ref()] = Value(parameter, dims_of(tensor, leading))
        results = [self.context.tensor(item).plain for item in self._evaluate(body.results)]
        self.context.scope = outer
        return Function(name, parameters, results, scope, outer)

    def _sequence_mask(
        self, call: Call, outputs: Sequence[Any], lengths: Any, maxlen: Any
    ) -> Value:
        lengths, known = self.context.tensor(lengths), None
        if maxlen is None:
            steps = Expression("int({:4}.max())", lengths.plain)
        else:
            maxlen = maxlen if isinstance(maxlen, Value) else np.asarray(maxlen)
            steps = self.context.operand(maxlen)
            known = None if isinstance(maxlen, Value) else maxlen.item()
        code = Expression("sequence_mask({}, {})", lengths.plain, steps, name="mask")
        is_whole = call.arguments["lengths"].dtype.is_integer and len(lengths.dims) == 1
        dims = dims_of(outputs[0], [*lengths.dims, known])
        return Value(code, dims, lengths=lengths.plain if is_whole else None)

    def _moments(self, call: Call, outputs: Sequence[Any], x: Any, axes: Any, keep: bool) -> Any:
        x = self.context.tensor(x)
        over = np.ravel(constant(axes, "axes")).tolist()
        template = f"torch.var_mean({{}}, {over}, correction=0{', keepdim=True' * keep})"
        variance, mean = Expression(template, x.plain).unpack(["variance", "mean"])
        dims = dims_of(outputs[0], () if 0 in over else x.dims[:1])
        return [Value(mean, dims), Value(variance, dims)]

    def _cond(self, call: Call, outputs: Sequence[Any], predicate: Translated) -> list[Value]:
        if_true, if_false = (
            self._function(name, body, [])
            for name, body in zip(("if_true", "if_false"), call.bodies, strict=True)
        )
        operands = if_true, self.context.operand(predicate), if_false
        code = Expression("{}() if {} else {}()", *operands, binds=LOOSE, name="chosen")
        parts = code.unpack(["chosen"] * len(outputs)) if len(outputs) > 1 else [code]
        shapes = [
            [self.context.tensor(self.known[result.ref()]).dims for result in body.results]
            for body in call.bodies
        ]
        return [
            Value(part, dims_of(output, first if first == second else ()))
            for part, output, first, second in zip(parts, outputs, *shapes, strict=True)
        ]

    def _scan(self, call: Call, outputs: Sequence[Any], elements: Any, carry: Any) -> list[Value]:
        names = ["carry"] * len(carry) + ["row"] * len(elements)
        step = self._function("step", call.bodies[0], names)
        rows, start = ([self.context.tensor(item) for item in group] for group in (elements, carry))
        operands = [listed([value.plain for value in group]) for group in (rows, start)]
        parts = Expression("scan({}, {}, {})", step, *operands).unpack(["scanned"] * len(outputs))
        shapes = [value.dims for value in start] or [()] * len(outputs)
        return [
            Value(part, dims_of(output, [rows[0].dims[0], *shape]))
            for part, output, shape in zip(parts, outputs, shapes, strict=True)
        ]

    _map_fn = _scan

    def _while_loop(self, call: Call, outputs: Sequence[Any], start: Any, sizes: Any) -> Any:
        test, step = (
            self._function(name, body, ["carry"] * len(start))
            for name, body in zip(("goes_on", "step"), call.bodies, strict=True)
        )
        operands = [test, step, listed([self.context.tensor(item).plain for item in start])]
        operands += [listed([self.context.operand(size) for size in sizes])] if sizes else []
        code = Expression(f"while_loop({slots(len(operands))})", *operands)
        parts = code.unpack(["final"] * len(start) + ["rows"] * len(sizes))
        return [Value(part, dims_of(output)) for part, output in zip(parts, outputs, strict=True)]


def _name_as_in_source(op: Any, results: Sequence[Translated], newer_than: Expression) -> None:
    """Within a traced cell, call each result what the line that computed it called it."""
    site = _site(op)
    users = [user for output in op.outputs for user in output.consumers()]
    targets = site and re.match(r"\s*([\w, ]+) = ", linecache.getline(*site))
    if not targets or site in map(_site, users):
        return
    names = targets[1].split(", ")
    for result, name in zip(results, names if len(names) == len(results) else (), strict=False):
        if isinstance(result, Value) and result.code.serial > newer_than.serial:
            result.code.name = name


def _site(op: Any) -> tuple[str, int] | None:
    frames = [frame for frame in op.traceback or () if frame.name == "call"]
    if not frames or "tf_keras" in Path(frames[-1].filename).parts:
        return None
    return frames[-1].filename, frames[-1].lineno
