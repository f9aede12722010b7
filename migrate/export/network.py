"""A migrated model as PyTorch statements. Both kinds of exported module print this."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnn_migrate.export.code import Expression, Function, Loop, Printer, count_uses
from rnn_migrate.export.context import Context
from rnn_migrate.export.helpers import helper_names
from rnn_migrate.export.layers import LAYERS
from rnn_migrate.export.members import Members
from rnn_migrate.export.observation import Observation
from rnn_migrate.export.rebuilding import births
from rnn_migrate.export.recording import Trace
from rnn_migrate.export.recurrent import CELLS, is_stock
from rnn_migrate.export.regions import in_order, layers_in
from rnn_migrate.export.repeats import SIZES, Repeats
from rnn_migrate.export.shapes import reshape
from rnn_migrate.export.torch_code import Feed, TorchCode
from rnn_migrate.export.trace import trace_model
from rnn_migrate.export.translate import Translator
from rnn_migrate.export.values import (
    ANCHOR,
    BATCH,
    ROWS,
    STEPS,
    Translated,
    Value,
    dims_of,
    host,
    torch_type,
)

_LOCAL_NAMES = "torch nn F np self inputs state batch batch_size steps seq_lens training input_dict"
_MANY_UNNAMED = 4  # layers. Fewer read well enough, and save building the model again.


@dataclass(frozen=True)
class TracedNetwork(TorchCode):
    members: Members


def translate_model(
    model: Any, feed: Feed, attributes: Sequence[str], sees_training: bool = True
) -> TracedNetwork:
    """`attributes` are the module's name, and those that its base classes already use."""
    trace = trace_model(model, [*LAYERS, *CELLS], is_stock, sees_training)
    taken = [*_LOCAL_NAMES.split(), "logits", "values", "whole", *helper_names()]
    observation = Observation(model.obs_space, feed.has_parts, taken)
    flat, parts = observation.flat, observation.sources
    born = functools.cache(lambda: births(model))
    members = Members(attributes, lambda it: getattr(born().get(id(it)), "initializer", None))
    context = Context(members, observation)
    optional = _optional_inputs(trace, feed)
    known = {trace.inputs[name].ref(): value for name, (value, _) in optional.items()}
    known[trace.inputs["obs"].ref()] = _observation(trace, flat)
    for index, tensor in enumerate(trace.states):
        known[tensor.ref()] = Value(Expression(feed.state.format(index)), dims_of(tensor, [BATCH]))
    translator = Translator(trace, context, model.variables())
    logits, values, *state = translator.run(known)

    leading = [BATCH, STEPS] if trace.states else [BATCH]
    results = [
        Expression("{}", reshape(logits, [*leading, int(model.num_outputs)]).plain, name="logits"),
        Expression("{}", reshape(values, leading).plain, name="values"),
        *(Expression("{}", part.plain) for part in state),
    ]
    _drop_unread_outputs(results)
    size = int(np.prod(model.obs_space.shape)) if _is_sliced(flat, results) else None
    needed = count_uses(results)
    read = {part.template: source for part, source in parts.items() if part in needed}
    taken += read
    batched = translator.batched() | dict.fromkeys([flat, *parts], bool(trace.states))
    titles = filter(lambda it: it[0].isupper(), attributes)
    repeats = Repeats(members, results, [*taken, *titles], batched)
    watched = {}
    if len(members.unnamed) >= _MANY_UNNAMED:
        with contextlib.suppress(Exception):  # A model that builds only once just reads worse.
            watched = born()
    repeats.fold(watched)
    reads_flat = flat in needed or not read
    anchor = "inputs" if reads_flat else next(iter(read))
    printer = Printer(results, taken, {ANCHOR: anchor})
    statements = [f"{name} = {source}" for name, source in read.items()]
    statements += [line.format(anchor) for code, line in SIZES.items() if printer.needs(code)]
    statements += printer.lines()
    logits_text, values_text, *state_texts = map(printer.text, results)
    initial = [np.asarray(part, np.float32) for part in model.get_initial_state()]
    reads = frozenset(name for name, (_, code) in optional.items() if printer.needs(code))
    texts = statements, logits_text, values_text, state_texts
    layers = [*members.groups.values()]
    return TracedNetwork(
        layers,
        *texts,
        initial,
        reads,
        members,
        classes=repeats.classes,
        observation_size=size,
        reads_flat=reads_flat,
    )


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


def _drop_unread_outputs(results: Sequence[Expression]) -> None:
    """A loop whose outputs nothing reads need not keep them."""
    needed = count_uses(results)
    for code in needed:
        if code.template.startswith("unroll(") and code.parts[0] not in needed:
            cell, sequence, start, *mask = code.operands
            if isinstance(cell, Function):
                cell.operands = cell.operands[1:]
            unread = "" if isinstance(cell, Function) else "_, "
            loop = Loop(unread, cell, sequence, *start.operands, *mask, is_layer=True)
            loop.serial, loop.parts = code.serial, code.parts[1:]
            for part in loop.parts:
                part.operands = (loop,)


def _is_sliced(inputs: Expression, results: Sequence[Expression]) -> bool:
    """Whether parts are taken from the observation before a layer has checked its size."""
    raw = {inputs}
    for code in in_order(results):
        if not raw.isdisjoint(code.operands) and not layers_in([code]):
            if re.match(r"\{:4\}(\[|\.split|\.chunk)", code.template):
                return True
            raw.add(code)
    return False
