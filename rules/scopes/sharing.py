"""Finds the layers that `reuse` made one, where the source tells."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis import texts
from rnn_migrate.analysis.classes import own_attribute, receiver
from rnn_migrate.analysis.definite_values import settled
from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.module import FUNCTIONS, Module
from rnn_migrate.analysis.names import Defined
from rnn_migrate.analysis.order import function_of
from rnn_migrate.analysis.syntax import children, sole_statement, walk
from rnn_migrate.analysis.texts import NONE, Namesakes, Patterns
from rnn_migrate.rules.scopes.hoisting import place_for
from rnn_migrate.rules.scopes.layers import Layer
from rnn_migrate.rules.scopes.paths import CHOICES, Paths, Place
from rnn_migrate.rules.scopes.resolution import Resolution
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.raw_variables import LAYER_ROLES
from rnn_migrate.rules.tf1.variable_scopes import VariableScope

# These are the same in layers that shared their variables, or counted only for the first.
_OF_THE_VARIABLES = (
    "initializer", "regularizer", "units", "filters", "num_outputs", "kernel_size", "shape",
    "dtype", "_init", "vocab_size", "embed_dim", "filter_size",
)  # fmt: skip
_OF_THE_CALL = ("inputs", "x", "ids", "size", "name", "scope", "reuse", "normalizer_params")


class Unresolved(Exception):
    """Which layers are one can be told only at run time."""


class Sharing:
    def __init__(self, paths: Paths, reusing: Sequence[Place], resolution: Resolution) -> None:
        self.paths, self.flow, self.resolution = paths, paths.flow, resolution
        self._reusing = {block for _, block in reusing}
        self._reusing |= {scope.block for scope in paths.scopes if paths.entered_again(scope)}
        # Outside a block of its own function, a switch acts on the callers too.
        self._is_everywhere = not all(isinstance(b, cst.With | cst.Try) for b in self._reusing)
        self._is_called_under_reuse = functools.cache(self._called_under_reuse)

    def resolve(self, layers: Sequence[Layer], others: Sequence[Place]) -> None:
        """`others` are the calls that make variables under names which we do not follow."""
        if any(self._may_reuse(*place) for place in others):
            raise Unresolved
        if any(self._may_fetch_from_a_layer(layer, layers) for layer in layers):
            raise Unresolved
        layers = [layer for layer in layers if layer.could_share]
        self._number([layer for layer in layers if NONE in layer.names], layers)
        layers = [
            one for one in layers if one.names != {NONE} or one.call in self.resolution.numbers
        ]
        names = [self._full_names(layer) for layer in layers]
        namesakes, alike = Namesakes(names), {}
        for index, layer in enumerate(layers):
            if layer.reuses or self._may_reuse(layer.site, layer.call):
                found = set(namesakes.of(names[index]))
                if len(found) > 1 or not self.paths.runs_apart(layer.site, layer.call):
                    alike[index] = found
        shared = sorted(set[int]().union(*alike.values()))
        for indices in connected(shared, lambda index: alike.get(index, [index])):
            self._join(
                [layers[index] for index in indices], texts.united(names[i] for i in indices)
            )

    def _may_fetch_from_a_layer(self, variable: Layer, layers: Sequence[Layer]) -> bool:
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

    def _full_names(self, layer: Layer) -> Patterns:
        number = self.resolution.numbers.get(layer.call)
        own = frozenset([f"{layer.default}#{number}"]) if number is not None else layer.names
        return texts.joined(self.paths.patterns(layer.site, layer.call), own)

    def _number(self, unnamed: Sequence[Layer], layers: Sequence[Layer]) -> None:
        """Unnamed layers were numbered afresh each time that their scope was entered."""
        if any(layer.reuses for layer in unnamed):
            raise Unresolved
        by_call: dict[cst.CSTNode, Layer] = {layer.call: layer for layer in unnamed}
        repeated = list(self._repeated_scopes())
        for scope in repeated if unnamed else ():
            counts = Counter[str]()
            for call in self._made_directly(scope.given.site, scope.block, by_call.keys()):
                layer = by_call[call]
                number = self.resolution.numbers.setdefault(call, counts[layer.default])
                taken = (name for other in layers for name in other.names)
                if number != counts[layer.default] or layer.names != {NONE}:
                    raise Unresolved
                if any(name.startswith(layer.default) for name in taken):
                    raise Unresolved
                counts[layer.default] += 1
        blocks = {scope.block for scope in repeated}
        for layer in unnamed if blocks else ():
            around = set(self._innermost(layer.site, layer.call))
            is_numbered = layer.call in self.resolution.numbers
            if around - blocks if is_numbered else around & {*blocks, None}:
                raise Unresolved

    def _repeated_scopes(self) -> Iterator[VariableScope]:
        """Those that may be entered twice under one name, with `reuse` on for some of it."""
        scopes = self.paths.scopes
        inside = [(s.given.site, cst.ensure_type(s.block, cst.With).body) for s in scopes]
        names = [self.paths.patterns(*place) for place in inside]
        namesakes = Namesakes(names)
        for scope, name in zip(scopes, names, strict=True):
            found = set(namesakes.of(name))
            is_repeated = len(found) > 1 or not self.paths.runs_apart(scope.given.site, scope.block)
            if is_repeated and any(self._may_reuse(*inside[index]) for index in found):
                yield scope

    def _innermost(self, site: Site, node: cst.CSTNode) -> Iterator[cst.CSTNode | None]:
        """The blocks in which `node` may run directly. A hook stands for its root scope."""
        function = function_of(site.module, node)
        if scope := next(self.paths.open_at(site, node), None):
            yield scope.block
        elif not function or not self.paths.is_known(function):
            yield None
        else:
            yield from [function] if self.paths.is_hook(function) else ()
            for call in self.paths.calls_of(function) or ():
                yield from self._innermost(*call)

    def _made_directly(
        self, site: Site, code: cst.CSTNode, wanted: Collection[cst.CSTNode], is_start: bool = True
    ) -> list[cst.CSTNode]:
        """The wanted calls that `code` runs outside inner scopes, in an order that never varies."""
        is_scope = isinstance(code, cst.With) and any(s.block is code for s in self.paths.scopes)
        if not is_start and (is_scope or isinstance(code, FUNCTIONS)):
            return []
        parts = (self._made_directly(site, part, wanted, False) for part in children(code))
        found = [call for part in parts for call in part]
        if code in wanted:
            return [*found, code]
        called = self.flow.functions(site.module, code.func) if isinstance(code, cst.Call) else []
        for _, function in called:
            inner = self.paths.site_of.get(function)
            if not inner or not self.paths.is_known(function):
                raise Unresolved
            made = self._made_directly(inner, function, wanted)
            if made and len(called) > 1:
                raise Unresolved
            found += made
        if found and (isinstance(code, CHOICES) or (is_start and _may_stop_early(code))):
            raise Unresolved
        return found

    def _join(self, layers: Sequence[Layer], names: Patterns) -> None:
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
            self.resolution.looked_up.add(layer.call)
            function = function_of(layer.site.module, layer.call)
            assert function
            self.paths.pass_down(self.resolution.store, function, is_prefix=False)
        hooks = filter(self.paths.is_hook, self.resolution.store.takers)
        if any(self.paths.calls_of(hook) for hook in hooks):
            raise Unresolved

    def _behaviour(self, layer: Layer) -> Iterator[Hashable]:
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


def _may_stop_early(code: cst.CSTNode) -> bool:
    body = getattr(code, "body", code)
    last = sole_statement(body.body[-1]) if isinstance(body, cst.IndentedBlock) else None
    exits = (n for n in walk(body) if isinstance(n, cst.Return | cst.Break | cst.Continue))
    return any(node is not last for node in exits)
