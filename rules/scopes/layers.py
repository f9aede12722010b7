"""The layers with weights that a unit makes, as far as their names and their sharing go."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.hooks import texts
from rnn_migrate.rules.arguments import Arguments, bind, is_spelled_out
from rnn_migrate.rules.recurrent.cells import plain_cell
from rnn_migrate.rules.site import Declined, Site
from rnn_migrate.rules.slim import run_time
from rnn_migrate.rules.slim.functions import IN_PLACE
from rnn_migrate.rules.slim.loops import LOOPS
from rnn_migrate.rules.slim.signatures import FUNCTIONS
from rnn_migrate.rules.tf1 import raw_variables, tf_layers

_KERAS = ("tf.keras.layers.", "tf.keras.Sequential", "tf.keras.Model")


@dataclass(frozen=True, eq=False)
class ScopedLayer:
    given: Arguments  # with the layer's name as "name", whatever its library called it
    keras_class: str
    # What TensorFlow 1 called it for want of a name. Only these found their variables by name.
    default: str = ""
    parts: Sequence[Arguments] = ()  # its normalizer

    @property
    def site(self) -> Site:
        return self.given.site

    @property
    def call(self) -> cst.BaseExpression:
        return self.given.call

    @functools.cached_property
    def _patterns(self) -> texts.Patterns | None:
        name = self.given.node("name") or cst.Name("None")
        return texts.patterns(self.site.flow, self.site.module, name)

    @property
    def is_text(self) -> bool:
        """Whether its name is certainly a string, or None, and names all of its parts."""
        return bool(self._patterns) and not any(part.node("scope") for part in self.parts)

    @property
    def names(self) -> texts.Patterns:
        return self._patterns or texts.ANY | {texts.NONE}

    @property
    def reuses(self) -> bool:
        return self.given.certain("reuse") not in (None, False)

    @property
    def could_share(self) -> bool:
        return bool(self.default) and self.site.callee(self.call) not in LOOPS


def layers_made(site: Site) -> Iterator[ScopedLayer]:
    for call in site.unit.calls if site.runs_at_construction else ():
        with contextlib.suppress(Declined):  # The call's own rule gives the reason.
            if layer := _layer(site, call):
                yield layer


def _layer(site: Site, call: cst.Call) -> ScopedLayer | None:
    callee = site.callee(call)
    last = callee.rpartition(".")[2]
    if callee.startswith("slim."):
        return (
            _slim_layer(site, call) if last in IN_PLACE or not site.needs.slim_functions else None
        )
    if callee in tf_layers.SIGNATURES and is_spelled_out(site, call):
        form, signature = tf_layers.SIGNATURES[callee]
        given = bind(site, call, signature)
        given.values.setdefault("inputs", given.values.get("x", "None"))
        return ScopedLayer(given, form.keras, last * last.islower()) if form.has_weights else None
    if callee == "tf.get_variable":
        return ScopedLayer(bind(site, call, raw_variables.SIGNATURE), "Weight", "weight")
    if cell := plain_cell(site, call):
        return ScopedLayer(cell.arguments, cell.layer_class)
    if callee.startswith("tf.keras.applications."):
        return ScopedLayer(
            Arguments(site, call, {"name": cst.SimpleString(f'"{last.lower()}"')}), last
        )
    if callee == "tf.Variable" or (callee.startswith(_KERAS) and last[0].isupper()):
        keywords = {arg.keyword.value: arg.value for arg in call.args if arg.keyword}
        return ScopedLayer(Arguments(site, call, {"name": keywords.get("name", "None")}), last)
    return None


def _slim_layer(site: Site, call: cst.Call) -> ScopedLayer | None:
    found = list(run_time.layers_of(site, call))
    if not found:
        return None
    (function, given), parts = found[0], [given for _, given in found[1:]]
    signature, counterpart, default_scope = FUNCTIONS[function]
    given.values["name"] = given.values.get("scope", "None")
    given.values["inputs"] = given.values.get(signature.split()[0], "None")
    keras_class = tf_layers.FORMS[counterpart].keras if counterpart else function
    return ScopedLayer(given, keras_class, default_scope, parts) if default_scope else None
