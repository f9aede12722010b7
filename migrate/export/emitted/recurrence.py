"""Recurrence over padded sequences, and the cells that PyTorch computes differently."""

import torch
from torch import nn


def sequence_mask(lengths, steps):
    """True for the steps that lie within each sequence."""
    return torch.arange(steps, device=lengths.device) < lengths.unsqueeze(-1)


def run_whole_lstm(lstm, inputs, h, c):
    """Returns the outputs, and the last h and c."""
    state = (h.unsqueeze(0).contiguous(), c.unsqueeze(0).contiguous())
    outputs, (h, c) = lstm(inputs, state)
    return outputs, h[0], c[0]


def run_lstm(lstm, inputs, h, c, lengths):
    """Returns the outputs, zero past each sequence's length, and the last h and c."""
    state = (h.unsqueeze(0).contiguous(), c.unsqueeze(0).contiguous())
    steps = inputs.shape[1]
    # Packing refuses empty sequences, so they take one step whose results are dropped.
    packed = nn.utils.rnn.pack_padded_sequence(
        inputs, lengths.clamp(1, steps).cpu(), batch_first=True, enforce_sorted=False
    )
    outputs, (last_h, last_c) = lstm(packed, state)
    outputs, _ = nn.utils.rnn.pad_packed_sequence(
        outputs, batch_first=True, total_length=steps
    )
    ran = (lengths > 0).unsqueeze(1)
    return (
        outputs * ran.unsqueeze(2),
        torch.where(ran, last_h[0], h),
        torch.where(ran, last_c[0], c),
    )


def unroll(cell, inputs, state, mask=None, repeat_last=False):
    """Runs `cell(x, *state)` along axis 1. Returns the outputs and final states.

    A step outside the `mask` keeps the state, and gives zeros.

    With `repeat_last` it gives the output before it instead.
    """
    outputs = []
    for x in inputs.unbind(1):
        output, *stepped = cell(x, *state)
        if mask is not None:
            real = mask[:, len(outputs), None]
            filler = outputs[-1] if repeat_last and outputs else 0.0
            output = torch.where(real, output, filler)
            stepped = [
                torch.where(real, *pair) for pair in zip(stepped, state, strict=True)
            ]
        outputs.append(output)
        state = stepped
    return torch.stack(outputs, 1), *state


def scan(step, elements, carry=()):
    """Stacks `step(*carry, *row)` over `elements`. A carry is the last result."""
    results = []
    for row in zip(*elements, strict=True):
        result = step(*carry, *row)
        results.append(result if isinstance(result, tuple) else (result,))
        carry = results[-1] if carry else ()
    return [torch.stack(column) for column in zip(*results, strict=True)]


def while_loop(goes_on, step, carry, sizes=()):
    """Repeats `step` on `carry`. Returns the last carry, then an array per size.

    After the new carry, `step` returns an index and a row for each array. Other rows
    are zero.
    """
    count, writes = len(carry), []
    while goes_on(*carry):
        result = step(*carry)
        result = result if isinstance(result, tuple) else (result,)
        carry = result[:count]
        writes.append(result[count:])
    columns = [torch.stack(column) for column in zip(*writes, strict=True)]
    arrays = []
    for size, indices, rows in zip(sizes, columns[::2], columns[1::2], strict=True):
        zeros = rows.new_zeros(max(int(size), int(indices.max()) + 1), *rows.shape[1:])
        arrays.append(zeros.index_copy(0, indices, rows))
    return *carry, *arrays


def reverse_sequence(x, lengths):
    """Reverses dimension 1 within each sequence's length. Padding stays in place."""
    steps, lengths = torch.arange(x.shape[1], device=x.device), lengths.unsqueeze(1)
    order = torch.where(steps < lengths, lengths - 1 - steps, steps)
    return x[torch.arange(len(x), device=x.device).unsqueeze(1), order]


def hard_sigmoid(x):
    """Keras's version, which is steeper than `F.hardsigmoid`."""
    return (0.2 * x + 0.5).clamp(0, 1)


class LSTMCell(nn.Module):
    """An LSTM cell with a choice of activations, which `nn.LSTM` does not offer."""

    def __init__(
        self, input_size, units, bias=True, activation=torch.tanh, gate=torch.sigmoid
    ):
        super().__init__()
        self.input = nn.Linear(input_size, 4 * units, bias=bias)
        self.hidden = nn.Linear(units, 4 * units, bias=False)
        self.activation = activation
        self.gate = gate

    def forward(self, x, h, c):
        admit, keep, candidate, show = (self.input(x) + self.hidden(h)).chunk(4, -1)
        c = self.gate(keep) * c + self.gate(admit) * self.activation(candidate)
        h = self.gate(show) * self.activation(c)
        return h, h, c


class GRUCell(nn.Module):
    """TensorFlow's GRU, which resets before the matrix product.

    With `reset_after` it resets after the product.
    """

    def __init__(
        self,
        input_size,
        units,
        bias=True,
        activation=torch.tanh,
        gate=torch.sigmoid,
        reset_after=False,
    ):
        super().__init__()
        self.input = nn.Linear(input_size, 3 * units, bias=bias)
        self.hidden = nn.Linear(units, 3 * units, bias=bias and reset_after)
        self.activation = activation
        self.gate = gate
        self.reset_after = reset_after

    def forward(self, x, h):
        x_keep, x_reset, x_candidate = self.input(x).chunk(3, -1)
        h_keep, h_reset, h_candidate = self.hidden(h).chunk(3, -1)
        keep, reset = self.gate(x_keep + h_keep), self.gate(x_reset + h_reset)
        if self.reset_after:
            h_candidate = reset * h_candidate
        else:
            h_candidate = (reset * h) @ self.hidden.weight.chunk(3)[2].T
        h = keep * h + (1 - keep) * self.activation(x_candidate + h_candidate)
        return h, h


class SimpleRNNCell(nn.Module):
    """A plain recurrent cell with one bias and a choice of activation."""

    def __init__(self, input_size, units, bias=True, activation=torch.tanh):
        super().__init__()
        self.input = nn.Linear(input_size, units, bias=bias)
        self.hidden = nn.Linear(units, units, bias=False)
        self.activation = activation

    def forward(self, x, h):
        h = self.activation(self.input(x) + self.hidden(h))
        return h, h
