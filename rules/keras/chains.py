"""Writes a `Sequential` around a tensor as the calls of its layers."""

from __future__ import annotations

import functools
import keyword

import libcst as cst

from rnn_migrate.analysis.models.chains import Chain, chains_in, name_of, tensor_of
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.rules import codes
from rnn_migrate.rules.keras.layers import RULE
from rnn_migrate.rules.site import Site


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    found = [list(chains_in(model, unit)) for model in site.models]
    for chain in found[0] if all(len(own) == len(found[0]) for own in found) else ():
        _unroll(site, chain)


def _unroll(site: Site, chain: Chain) -> None:
    last, final = site.fresh("layer_out"), [*chain.added.values()][-1]
    asked = (layer for layer in chain.outputs.values() if layer and layer is not final)
    kept = {layer: _variable(site, layer) for layer in dict.fromkeys(asked)}

    def applied(line: cst.CSTNode) -> str:
        layer, tensor = chain.added[line], tensor_of(chain, line)
        value = site.code(tensor) if tensor else f"{site.code(layer)}({last})"
        return " = ".join([last, *([kept[layer]] if layer in kept else []), value])

    for line in chain.summaries:
        site.note(
            line, codes.BEHAVIOUR, "the layers are now called directly, so this summary was removed"
        )
    for line in (chain.line, *chain.summaries):
        site.replace(line, list)
    for line in chain.added:
        site.replace(line, functools.partial(applied, line))
    for node, layer in chain.outputs.items():
        site.replace(node, (kept.get(layer, last) if layer else last).__str__)


def _variable(site: Site, layer: cst.Call) -> str:
    name = name_of(layer) or ""
    return site.fresh(name if name.isidentifier() and not keyword.iskeyword(name) else "features")
