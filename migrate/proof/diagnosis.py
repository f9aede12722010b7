"""Says where a port first departs from the original, and tests the usual causes."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rnn_migrate.proof.comparison import PER_STEP, Comparison, real_rows
from rnn_migrate.proof.records.results import Check, Divergence
from rnn_migrate.proof.runners.port import BuiltPort, PortLayout
from rnn_migrate.proof.runners.process import JobFailure
from rnn_migrate.proof.worker import measure
from rnn_migrate.weights.cells import as_cell
from rnn_migrate.weights.mapping import Link, Piece
from rnn_migrate.weights.variables import SourceLine, Variable, group_by_layer

FINGERPRINT_TOLERANCE = 2e-5
INPUT_DIFFERS = "Its input already differs, so look at the ops just before it."


class Diagnosis:
    def __init__(self, built: BuiltPort, layout: PortLayout, comparison: Comparison) -> None:
        self.built, self.layout, self.comparison = built, layout, comparison
        self.old = built.take.variables

    def explain(self, check: Check) -> Divergence:
        found = Divergence(check.framework, check.trial, check.output)
        old, new = (
            side.get(check.trial, {}) for side in (self.comparison.old, self.comparison.new)
        )
        if check.error is not None and check.quantity.is_output and check.case:
            _locate(found, old, new, check.tolerance or measure.TOLERANCE)
        if check.variable:
            self._blame(found, check.variable)
        found.cause = check.quantity.cause
        if check.case == "training" and check.quantity.per_step:
            found.cause = "Only training differs: check is_training, dropout rates and batch norm."
        if check.is_magnified:
            found.cause = (
                "Only large values differ: look for a clip, a cap such as relu6, or a bound."
            )
        is_port = check.framework == self.built.framework
        if check.error is not None and is_port and not self.comparison.outputs_agree():
            found.cause = (
                self._from_pattern(old, new) or self._from_settings() or self._from_experiments()
            )
            self._find_layer(found)
        found.new_line = found.new_line or self._method(check.quantity.method)
        observation = self.built.take.setup.observation
        had_floats = "int" in observation.dtype and not self.built.take.setup.is_modelv2
        if had_floats and check.error and found.cause in (None, INPUT_DIFFERS):
            found.cause = (
                f"Observations now arrive as {observation.dtype}, where old RLlib gave floats: "
                "check that they are cast before any arithmetic."
            )
        return found

    def _method(self, name: str) -> SourceLine | None:
        port = self.built.port.for_setup(self.built.take.setup)
        found = port.methods().get(name)
        return SourceLine(port.relative(found[0]), found[1].lineno) if found else None

    def _from_pattern(self, old: dict[str, Any], new: dict[str, Any]) -> str | None:
        states = [name for name in old if name.startswith("state_out")]
        if not states or not {"logits", *states} <= set(new):
            return None
        real = real_rows(old["seq_lens"], len(old["logits"]))
        wrong = {
            n: measure.errors(old[n], new[n]) > measure.TOLERANCE
            for n in PER_STEP
            if n in old
            and n in new
            and old[n].shape == new[n].shape
            and old[n].shape[:1] == real.shape
        }
        if not any(w.any() for w in wrong.values()) or any(w[real].any() for w in wrong.values()):
            return None
        if all(measure.largest_error(n, old[n], new[n]) <= measure.TOLERANCE for n in states):
            return "Only padded steps differ: TF1 zeroed them (zero_output_for_mask=True)."
        return "Padded steps and the final state differ: the RNN gets no mask from seq_lens."

    def _from_settings(self) -> str | None:
        for link in self.layout.links:
            old, new = (
                self.old[link.pieces[0].index].settings,
                self.built.variables[link.index].settings,
            )
            for key in (key for key in old if key in new and old[key] != new[key]):
                layer = re.sub(r"[/.]\w+$", "", link.new)
                return f"The {key} of {layer} is {new[key]}, and was {old[key]}."
        return None

    def _from_experiments(self) -> str | None:
        """Rewire the port as each usual mistake would need. If it then agrees, that was it."""
        return next(
            (cause for cause, layout in self._mistakes() if self.built.agrees(layout)), None
        )

    def _mistakes(self) -> Iterator[tuple[str, PortLayout]]:
        layout = self.layout
        shapes = self.built.described.state_shapes
        for order in itertools.islice(state_orders(shapes, shapes), 1, 8):
            swapped = (
                "The state is {} in another order than it is {}: Keras has [h, c], TF1 (c, h)."
            )
            yield swapped.format("returned", "taken"), replace(layout, state_out=order)
            yield swapped.format("taken", "returned"), replace(layout, state_in=order)
        layers = [(layer, as_cell(layer)) for layer in group_by_layer(self.old)]
        lstms = [(layer, cell.units) for layer, cell in layers if cell and cell.family == "lstm"]
        lstms = [(layer, units) for layer, units in lstms if len(layer) == 2]
        if not lstms:
            return
        units = {variable.index: size for layer, size in lstms for variable in layer}
        biases = {layer[1].index: layer[1].forget_bias for layer, _ in lstms}

        def rewired(change: Callable[[list[Piece]], Sequence[Piece]]) -> PortLayout:
            links = [_by_gate(link, units, change) for link in layout.links]
            return replace(layout, links=links)

        def shifted(sign: int) -> Callable[[list[Piece]], list[Piece]]:
            def shift(piece: Piece) -> Piece:
                is_forget = piece.columns is not None and piece.columns[0] == 2 * units[piece.index]
                return replace(
                    piece, offset=piece.offset + sign * is_forget * biases.get(piece.index, 0)
                )

            return lambda pieces: list(map(shift, pieces))

        yield "The forget bias is missing: TF1 added it at run time.", rewired(shifted(1))
        yield "The forget bias is added twice.", rewired(shifted(-1))
        for a, b in itertools.combinations(range(4), 2):
            order = [{a: b, b: a}.get(gate, gate) for gate in range(4)]
            cause = "Two LSTM gates are swapped: TF1 has i, c, f, o, and Keras i, f, c, o."
            yield cause, rewired(lambda pieces, order=order: [pieces[n] for n in order])  # type: ignore[misc]

    def _find_layer(self, found: Divergence) -> None:
        """The first layer whose output is none of the tensors that the original computed."""
        known = self.comparison.old.get("trace", {}).get("tensors")
        if known is None or self.built.framework == "tf":
            return
        try:
            steps = self.built.trace(self.layout)
        except JobFailure:
            return
        links = {link.index: link for link in self.layout.links}
        steps = [step for step in steps if step["variable"] in links]
        wrong = next((step for step in steps if not _is_among(step["output"], known)), None)
        if wrong is None:
            found.cause = found.cause or (
                "Every layer with weights agrees, so look at what is done with their outputs."
            )
            return
        old = self.old[links[wrong["variable"]].pieces[0].index]
        self._blame(found, old)
        found.layer = wrong["name"]
        if not found.cause and not _is_among(wrong["input"], known):
            found.cause = INPUT_DIFFERS

    def _blame(self, found: Divergence, old: Variable) -> None:
        link = next((link for link in self.layout.links if old.index in link.sources), None)
        new = self.built.variables[link.index] if link else None
        name = (new or old).name.removeprefix("default_policy/")
        found.layer = re.sub(r"[/.]\w+$", "", name)
        found.old_line, found.new_line = old.site, new.site if new else None


def state_orders(old: Sequence[Any], new: Sequence[Any]) -> Iterator[list[int]]:
    """The port's index for each legacy state tensor, in every way that the shapes allow.

    The same order comes first, then each (c, h) as (h, c).
    """
    count = len(old)
    likely = [list(range(count)), [index ^ 1 for index in range(count)]]
    others = map(list, itertools.islice(itertools.permutations(range(count)), 5040))
    for order in itertools.chain(
        likely[: 2 if count and count % 2 == 0 else 1], (o for o in others if o not in likely)
    ):
        if len(new) == count and [new[index] for index in order] == list(old):
            yield order


def _locate(found: Divergence, old: dict[str, Any], new: dict[str, Any], tolerance: float) -> None:
    lengths = old["seq_lens"]
    wrong = measure.errors(old[found.output], new[found.output]) > tolerance
    if wrong.ndim == 0 or len(wrong) % len(lengths):
        return
    if found.output not in PER_STEP:
        found.sequence = int(np.argmax(wrong.reshape(len(lengths), -1).any(1)))
        return
    grid = wrong.reshape(len(lengths), len(wrong) // len(lengths), -1).any(2)
    found.step, found.sequence = map(int, np.argwhere(grid.T)[0])


def _by_gate(
    link: Link, units: dict[int, int], change: Callable[[list[Piece]], Sequence[Piece]]
) -> Link:
    pieces = list(link.pieces)
    size = units.get(pieces[0].index)
    if size is None:
        return link
    if len(pieces) == 1:
        pieces = [replace(pieces[0], columns=(n * size, (n + 1) * size)) for n in range(4)]
    return replace(link, pieces=tuple(change(pieces)))


def _is_among(fingerprint: Sequence[float], known: Any) -> bool:
    close = np.abs(known[:, 1:] - fingerprint[1:]) <= FINGERPRINT_TOLERANCE * (known[:, 3:] + 0.01)
    return bool((close.all(1) & (known[:, 0] == np.float32(fingerprint[0]))).any())
