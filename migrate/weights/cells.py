"""TF1's and Sonnet's recurrent cells against Keras's, which store the same numbers otherwise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rnn_migrate.weights.mapping import Link, Piece, link
from rnn_migrate.weights.variables import Variable

Layer = Sequence[Variable]
FAMILIES = {4: "lstm", 3: "gru", 1: "rnn"}  # by the number of gates


@dataclass(frozen=True)
class CellLayout:
    family: str
    inputs: int
    units: int


def is_keras_cell(layer: Layer) -> bool:
    return [variable.role for variable in layer][:2] == ["kernel", "recurrent_kernel"]


def as_cell(layer: Layer) -> CellLayout | None:
    """The cell that this layer is, if it is a plain one that both libraries have."""
    shapes, classes = [variable.shape for variable in layer], layer[0].layer_classes
    ranks = [len(shape) for shape in shapes]
    if is_keras_cell(layer) and ranks == [2, 2, 1]:
        units, width = shapes[1]
        family = FAMILIES.get(width // units)
        return CellLayout(family, shapes[0][0], units) if family else None
    if ranks == [2, 1] and any("LSTM" in name for name in classes):
        units = shapes[1][0] // 4
        return CellLayout("lstm", shapes[0][0] - units, units)
    if ranks == [2, 1, 2, 1] and any("GRU" in name for name in classes):
        return CellLayout("gru", shapes[0][0] - shapes[3][0], shapes[3][0])
    if ranks == [2, 1] and "BasicRNNCell" in classes:
        return CellLayout("rnn", shapes[0][0] - shapes[1][0], shapes[1][0])
    return None


def split_for_keras(old: Layer, new: Layer, cell: CellLayout) -> list[Link]:
    """One kernel over [inputs, state] becomes two, with the gates in Keras's order."""
    # For each of Keras's gates: the old kernel's place in the layer, and the gate's in it.
    if cell.family == "lstm":
        gates, how = [(0, 0), (0, 2), (0, 1), (0, 3)], "gates i, c, f, o to i, f, c, o"
    elif cell.family == "gru":
        gates, how = [(0, 1), (0, 0), (2, 0)], "gates r, u and the candidate to z, r, h"
    else:
        gates, how = [(0, 0)], "one gate"
    forget_bias = old[0].forget_bias if cell.family == "lstm" else 0.0

    def pieces(rows: tuple[int, int] | None) -> tuple[Piece, ...]:
        found = []
        for place, gate in gates:
            source = old[place] if rows else old[place + 1]
            columns = (gate * cell.units, (gate + 1) * cell.units)
            offset = forget_bias if gate == 2 and not rows else 0.0
            found.append(Piece(source.name, source.index, rows, columns, offset))
        return tuple(found)

    added = f"; forget bias {forget_bias:g} added" if forget_bias else ""
    return [
        link(new[0], pieces((0, cell.inputs)), f"input rows; {how}"),
        link(new[1], pieces((cell.inputs, cell.inputs + cell.units)), f"state rows; {how}"),
        link(new[2], pieces(None), how + added),
    ]
