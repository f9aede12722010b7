"""The layers with weights that a unit makes, as far as their names and their sharing go."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.rules.arguments import Arguments, bind, is_spelled_out
from rnn_migrate.rules.recurrent.cells import plain_cell
from rnn_migrate.rules.site import Declined, Site
from rnn_migrate.rules.slim import run_time
from rnn_migrate.rules.slim.functions import IN_PLACE
from rnn_migrate.rules.slim.signatures import FUNCTIONS
from rnn_migrate.rules.tf1 import tf_layers


@dataclass(frozen=True)
class Layer:
    given: Arguments  # with the layer's name as "name", whatever its library called it
    keras_class: str

    @property
    def name(self) -> str | None:
        """The source of its name."""
        node = self.given.node("name")
        is_given = self.given.literal("name") is not None
        return self.given.site.module.code(node) if node and is_given else None

    @property
    def reuses(self) -> bool:
        return self.given.certain("reuse") not in (None, False)


def layers_made(site: Site) -> Iterator[Layer]:
    for call in site.unit.calls if site.runs_at_construction else ():
        with contextlib.suppress(Declined):  # The call's own rule gives the reason.
            yield from _layers(site, call)


def _layers(site: Site, call: cst.Call) -> Iterator[Layer]:
    callee = site.callee(call)
    last = callee.rpartition(".")[2]
    if callee.startswith("slim.") and (last in IN_PLACE or not site.needs.slim_functions):
        for function, given in run_time.layers_of(site, call):
            signature, counterpart, default_scope = FUNCTIONS[function]
            given.values["name"] = given.values.get("scope", "None")
            given.values["inputs"] = given.values.get(signature.split()[0], "None")
            if default_scope:
                yield Layer(given, tf_layers.FORMS[counterpart].keras if counterpart else "")
    elif callee in tf_layers.SIGNATURES and is_spelled_out(site, call):
        form, signature = tf_layers.SIGNATURES[callee]
        given = bind(site, call, signature)
        if "x" in given:
            given.values["inputs"] = given.values["x"]
        if form.has_weights:
            yield Layer(given, form.keras)
    elif cell := plain_cell(site, call):
        yield Layer(cell.arguments, cell.layer_class)
    elif callee.startswith("tf.keras.applications."):
        yield Layer(Arguments(site, call, {"name": cst.SimpleString(f'"{last.lower()}"')}), last)
    elif callee.startswith("tf.keras.layers.") or callee in (
        "tf.keras.Sequential",
        "tf.keras.Model",
    ):
        keywords = {arg.keyword.value: arg.value for arg in call.args if arg.keyword}
        if last[0].isupper():
            yield Layer(Arguments(site, call, {"name": keywords.get("name", "None")}), last)
