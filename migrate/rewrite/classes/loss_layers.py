"""The last line of the constructor, for a class whose loss makes layers."""

from __future__ import annotations

from rnn_migrate.rewrite.classes.wiring import Wiring


def making_loss_layers(wiring: Wiring) -> list[str]:
    if wiring.model not in wiring.group.late.entries:
        return []
    return [f"{wiring.imports.helper('make_loss_layers')}(self)"]
