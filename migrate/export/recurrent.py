"""Keras's recurrent layers: `nn.LSTM` where it is exact, and a cell in a loop where it is not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from rnn_migrate.export.code import Expression, listed, slots
from rnn_migrate.export.context import Context
from rnn_migrate.export.initializers import fill
from rnn_migrate.export.layers import call_member
from rnn_migrate.export.members import layer_name
from rnn_migrate.export.values import Translated, Untranslatable, Value, dims_of

layers = tf.keras.layers
CELLS = {
    layers.LSTMCell: "LSTMCell",
    layers.GRUCell: "GRUCell",
    layers.SimpleRNNCell: "SimpleRNNCell",
}
ACTIVATIONS = {
    **{name: f"torch.{name}" for name in ("tanh", "sigmoid", "relu")},
    **{name: f"F.{name}" for name in ("elu", "selu", "relu6", "softplus", "softsign")},
    "hard_sigmoid": "hard_sigmoid",
    "linear": "nn.Identity()",
}


def _activation(cell: Any, attribute: str) -> str | None:
    function = getattr(cell, attribute, tf.sigmoid)
    name = getattr(function, "__name__", "")
    stock = (getattr(module, name, None) for module in (tf.nn, tf.keras.activations))
    return ACTIVATIONS.get(name) if any(function is other for other in stock) else None


def is_stock(cell: Any) -> bool:
    """Whether a ready-made cell does the same. Any other is traced."""
    activations = (_activation(cell, name) for name in ("activation", "recurrent_activation"))
    return type(cell) in CELLS and all(activations)


def state_names(cell: Any, count: int) -> list[str]:
    return ["h", "c"] if count == 2 and "LSTM" in type(cell).__name__ else ["h"] * count


def _refuse_dropout(context: Context, cell: Any, training: Any) -> None:
    if (cell.dropout or cell.recurrent_dropout) and context.flag(training).template != "False":
        raise Untranslatable("it drops out within the cell")


def _variables(cell: Any) -> list[Any]:
    return [cell.kernel, cell.recurrent_kernel, *([cell.bias] if cell.use_bias else [])]


def _carry(context: Context, cell: Any, paths: Sequence[str]) -> None:
    """`paths` name the kernel, the recurrent kernel and the bias. The gates' order is the same."""
    initializers = cell.kernel_initializer, cell.recurrent_initializer, cell.bias_initializer
    members = context.members
    for path, variable, initializer in zip(paths, _variables(cell), initializers, strict=False):
        axes = None if variable is cell.bias else (1, 0)
        members.weight(path, variable, initializer, axes, cell.trainable and variable.trainable)
    if cell.use_bias and getattr(cell, "unit_forget_bias", False):
        members.add(fill(f"self.{paths[2]}[{cell.units}:{2 * cell.units}]", 1))


def _cell_member(context: Context, owner: Any, cell: Any) -> str:
    options = {
        "bias": (str(bool(cell.use_bias)), "True"),
        "activation": (_activation(cell, "activation"), "torch.tanh"),
        "gate": (_activation(cell, "recurrent_activation"), "torch.sigmoid"),
        "reset_after": (str(getattr(cell, "reset_after", False)), "False"),
    }
    changed = "".join(
        f", {key}={given}" for key, (given, usual) in options.items() if given != usual
    )
    constructor = f"{CELLS[type(cell)]}({cell.kernel.shape[0]}, {cell.units}{changed})"
    name, is_new = context.members.module(owner, constructor, _variables(cell))
    if is_new:
        paths = [f"{name}.{part}" for part in ("input.weight", "hidden.weight", "input.bias")]
        _carry(context, cell, paths)
        if cell.use_bias and len(cell.bias.shape) == 2:  # a row each for the input and the state
            weights, origins = context.members.weights, context.members.origins
            both, whole = weights[paths[2]], origins[paths[2]]
            for row, path in enumerate([paths[2], f"{name}.hidden.bias"]):
                weights[path], origins[path] = both[row], whole._replace(row=row)
            context.members.add(f"self.{name}.hidden.bias.data.copy_(self.{paths[2]})")
    return name


def _lstm_member(context: Context, layer: Any, cell: Any) -> str:
    bias = "" if cell.use_bias else ", bias=False"
    constructor = f"nn.LSTM({cell.kernel.shape[0]}, {cell.units}{bias}, batch_first=True)"
    name, is_new = context.members.module(layer, constructor, _variables(cell))
    if is_new:
        _carry(
            context, cell, [f"{name}.{part}_l0" for part in ("weight_ih", "weight_hh", "bias_ih")]
        )
        if cell.use_bias:
            context.members.weights[f"{name}.bias_hh_l0"] = np.zeros(4 * cell.units, np.float32)
            context.members.add(
                "# The original has one bias. Training the second would double its learning rate.",
                f"nn.init.zeros_(self.{name}.bias_hh_l0).requires_grad_(False)",
            )
    return name


def cell_step(
    context: Context,
    cell: Any,
    outputs: Sequence[Any],
    inputs: Translated,
    states: Any,
    training: Any = None,
) -> list[Value]:
    """A stock cell that is called on its own, or from within another cell."""
    _refuse_dropout(context, cell, training)
    operands = [context.tensor(item) for item in (inputs, *tf.nest.flatten(states))]
    name = _cell_member(context, cell, cell)
    code = call_member(name, *(x.plain for x in operands), template=slots(len(operands)))
    parts = code.unpack([name, *state_names(cell, len(outputs) - 1)])
    return [Value(part, (operands[0].dims[0], cell.units)) for part in parts]


def recurrent_layer(
    context: Context,
    layer: Any,
    outputs: Sequence[Any],
    step: Expression | None,
    inputs: Translated,
    state: Sequence[Translated],
    mask: Translated | None,
    training: Any,
) -> list[Value]:
    """`step` is the traced cell, if it is not a stock one."""
    x, cell = context.tensor(inputs), layer.cell
    start = [context.tensor(part).plain for part in state]
    real = None if mask is None else context.tensor(mask)
    if real is not None and real.lengths is not None and real.dims[1] is None:
        # A mask may end with the longest sequence. A graph took the steps past it for padding.
        whole = Expression("sequence_mask({}, {:4}.shape[1])", real.lengths, x.plain, name="mask")
        real = Value(whole, x.dims[:2], lengths=real.lengths)
    if step is None:
        _refuse_dropout(context, cell, training)
    sequence = Expression("{:4}.flip(1)", x.plain) if layer.go_backwards else x.plain
    repeats = real is not None and not (layer.zero_output_for_mask and layer.return_sequences)
    names = [layer_name(layer), *state_names(cell, len(start))]
    by_lengths = real is None or (real.lengths is not None and not layer.go_backwards)
    if by_lengths and _is_plain_lstm(cell):
        lengths = [] if real is None or real.lengths is None else [real.lengths]
        operands = [sequence, *start, *lengths]
        runner = "run_lstm" if len(operands) > 3 else "run_whole_lstm"
        names[0] = _lstm_member(context, layer, cell)
        template = f"{runner}(self.{names[0]}, {slots(len(operands))})"
        steps, *final = Expression(template, *operands, is_layer=True).unpack(names)
        if real is not None and repeats:  # the last real output is the final h
            filler = Expression("({:2} * {:4}[:, :1])[:, None]", final[0], real.plain, name="last")
            template = "torch.where({:4}[..., None], {}, {})"
            steps = Expression(template, real.plain, steps, filler, name=names[0])
    else:
        if step is None:
            names[0] = _cell_member(context, layer, cell)
            step = Expression(f"self.{names[0]}")
        operands = [step, sequence, listed(start)]
        if real is not None:
            operands.append(
                Expression("{:4}.flip(1)", real.plain) if layer.go_backwards else real.plain
            )
        template = f"unroll({slots(len(operands))}{', repeat_last=True' * repeats})"
        steps, *final = Expression(template, *operands, is_layer=True).unpack(names)
    if not layer.return_sequences:
        steps = Expression("{:4}[:, -1]", steps)
    return [
        Value(steps, dims_of(outputs[0], x.dims[: 1 + layer.return_sequences])),
        *(
            Value(part, dims_of(out, x.dims[:1]))
            for part, out in zip(final, outputs[1:], strict=True)
        ),
    ]


def _is_plain_lstm(cell: Any) -> bool:
    activations = [_activation(cell, name) for name in ("activation", "recurrent_activation")]
    return type(cell) is layers.LSTMCell and activations == ["torch.tanh", "torch.sigmoid"]
