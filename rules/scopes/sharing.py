"""Finds the layers that `reuse` made one, where the source tells."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.hooks import texts
from rnn_migrate.analysis.hooks.definite_values import settled
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.hooks.texts import NONE, Namesakes, Patterns
from rnn_migrate.analysis.models.classes import own_attribute, receiver
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.names import Defined
from rnn_migrate.analysis.syntax import walk
from rnn_migrate.rules.scopes.hoisting import place_for
from rnn_migrate.rules.scopes.layers import ScopedLayer
from rnn_migrate.rules.scopes.numbering import Numbering
from rnn_migrate.rules.scopes.paths import Paths, Place
from rnn_migrate.rules.scopes.resolution import Resolution, Unresolved
from rnn_migrate.rules.scopes.runs import runs_apart
from rnn_migrate.rules.scopes.templates import Template
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.raw_variables import LAYER_ROLES
from rnn_migrate.rules.tf1.variable_scopes import VariableScope

# These are the same in layers that shared their variables, or counted only for the first.
_OF_THE_VARIABLES = (
    "initializer", "regularizer", "units", "filters", "num_outputs", "kernel_size", "shape",
    "dtype", "_init", "vocab_size", "embed_dim", "filter_size",
)  # fmt: skip
_OF_THE_CALL = ("inputs", "x", "ids", "size", "name", "scope", "reuse", "normalizer_params")


class Sharing:
    def __init__(self, paths: Paths, reusing: Sequence[Place], resolution: Resolution) -> None:
        self.paths, self.flow, self.resolution = paths, paths.flow, resolution
        self._reusing = {block for _, block in reusing}
        self._reusing |= {scope.block for scope in paths.scopes if paths.entered_again(scope)}
        # Outside a block of its own function, a switch acts on the callers too.
        self._is_everywhere = not all(isinstance(b, cst.With | cst.Try) for b in self._reusing)
        self._reusing |= paths.templates.keys()
        self._is_called_under_reuse = functools.cache(self._called_under_reuse)

    def resolve(self, layers: Sequence[ScopedLayer], others: Sequence[Place]) -> None:
        """`others` are the calls that make variables under names which we do not follow."""
        if any(self._may_reuse(*place) for place in others):
            raise Unresolved
        if any(self._may_fetch_from_a_layer(layer, layers) for layer in layers):
            raise Unresolved
        layers = [layer for layer in layers if layer.could_share]
        Numbering(self.paths, layers, self.resolution).number(list(self._repeated_scopes()))
        layers = [
            one for one in layers if one.names != {NONE} or one.call in self.resolution.numbers
        ]
        names = [self._full_names(layer) for layer in layers]
        namesakes, alike = Namesakes(names), {}
        for index, layer in enumerate(layers):
            if layer.reuses or self._may_reuse(layer.site, layer.call):
                found = set(namesakes.of(names[index]))
                name = None if layer.names == {NONE} else layer.given.node("name")
                if len(found) > 1 or not runs_apart(self.paths, layer.site, layer.call, name):
                    alike[index] = found
        shared = sorted(set[int]().union(*alike.values()))
        for indices in connected(shared, lambda index: alike.get(index, [index])):
            self._join(
                [layers[index] for index in indices], texts.united(names[i] for i in indices)
            )

    def _may_fetch_from_a_layer(self, variable: ScopedLayer, layers: Sequence[ScopedLayer]) -> bool:
        """As `get_variable("kernel")` does in the scope of a dense layer."""
        if variable.keras_class != "Weight":
            return False
        others = [layer for layer in layers if layer.keras_class != "Weight"]
        owners = {name for layer in others for name in layer.names}
        owners |= {f"{layer.default}*" if layer.default else "*cell" for layer in others}
        for name in self._full_names(variable):
            *_, owner, role = f"/{name}".split("/")
            if role in LAYER_ROLES and owner:
                if any(texts.may_be_equal(owner, other.rpartition("/")[2]) for other in owners):
                    return True
        return False

    def _may_reuse(self, site: Site, node: cst.CSTNode) -> bool:
        if self._is_everywhere or not self._reusing.isdisjoint(site.module.ancestors(node)):
            return True
        return bool(self._reusing) and self._is_called_under_reuse(function_of(site.module, node))

    def _called_under_reuse(self, function: cst.CSTNode) -> bool:
        calls = self.paths.calls_of(function)
        if calls is None or not self.paths.is_known(function):
            return True
        return any(self._may_reuse(*call) for call in calls)

    def _full_names(self, layer: ScopedLayer) -> Patterns:
        number = self.resolution.numbers.get(layer.call)
        rounds = "#*" if layer.call in self.resolution.loops else ""
        own = (
            frozenset([f"{layer.default}#{number}{rounds}"]) if number is not None else layer.names
        )
        return texts.joined(self.paths.patterns(layer.site, layer.call), own)

    def _repeated_scopes(self) -> Iterator[Sequence[VariableScope | Template]]:
        """Those that may be entered twice under one name, with `reuse` on for some of it."""
        yield from ([template] for template in self.paths.templates.values())
        scopes = self.paths.scopes
        inside = [(s.given.site, cst.ensure_type(s.block, cst.With).body) for s in scopes]
        names = [self.paths.patterns(*place) for place in inside]
        namesakes = Namesakes(names)
        for place, name in zip(inside, names, strict=True):
            found = set(namesakes.of(name))
            is_repeated = len(found) > 1 or not runs_apart(self.paths, *place)
            if is_repeated and any(self._may_reuse(*inside[index]) for index in found):
                yield [scopes[index] for index in found]

    def _join(self, layers: Sequence[ScopedLayer], names: Patterns) -> None:
        are_named = all(
            one.is_text and (one.names == {NONE} or NONE not in one.names) for one in layers
        )
        if not are_named or len({tuple(self._behaviour(layer)) for layer in layers}) > 1:
            raise Unresolved
        if not all(self.paths.prefix(layer.site, layer.call) for layer in layers):
            raise Unresolved
        is_one = len(names) == 1 and "*" not in min(names)
        if statement := is_one and place_for(self.paths, layers):
            self.resolution.hoisted |= {one.call: (statement, min(names)) for one in layers}
            return
        for layer in layers:
            if loop := self.resolution.loops.get(layer.call):
                list(
                    self._constant(layer.site.module, loop.iter)
                )  # It must run as often each time.
            self.resolution.looked_up.add(layer.call)
            function = function_of(layer.site.module, layer.call)
            assert function
            self.paths.pass_down(self.resolution.store, function, is_prefix=False)
        hooks = filter(self.paths.is_hook, self.resolution.store.takers)
        if any(self.paths.calls_of(hook) for hook in hooks):
            raise Unresolved

    def _behaviour(self, layer: ScopedLayer) -> Iterator[Hashable]:
        """What must agree for two layers to be one object, and must not vary from call to call."""
        for given in (layer.given, *layer.parts):
            yield given.site.callee(given.call)
            for key, value in sorted(given.values.items()):
                if key in ("training", "is_training"):
                    yield key, given.literal(key) in (None, False)
                elif (key == "biases_initializer" and isinstance(value, cst.Call)) or (
                    key != "biases_initializer" and key.endswith(_OF_THE_VARIABLES)
                ):
                    continue
                elif key not in _OF_THE_CALL and not isinstance(value, str):
                    yield key, tuple(self._constant(given.site.module, value))

    def _constant(self, module: Module, node: cst.CSTNode, depth: int = 5) -> Iterator[Hashable]:
        """The value, and what its variables stand for."""
        module, node = settled(self.flow, module, node)
        yield self.flow.names.external(module, node) or module.code(node)
        for part in walk(node):
            meaning = self.flow.names.resolve(module, part) if module.is_read(part) else None
            member = own_attribute(module, part)
            if member and len(self.flow.assigned_to(member, self.flow.models)) > 1:
                raise Unresolved
            if not isinstance(meaning, Defined) or receiver(module, part):
                continue
            first, *rebound = meaning.bindings
            yield first
            is_given = first.kind == "param" and self.paths.is_hook(first.scope)
            if rebound or not depth or not (is_given or first.scope is meaning.module.tree):
                if rebound or not depth or settled(self.flow, module, part)[1] is part:
                    raise Unresolved
                yield from self._constant(module, part, depth - 1)
