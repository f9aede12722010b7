"""Unnamed layers were numbered afresh each time that their scope was entered, and so shared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.hooks.texts import NONE
from rnn_migrate.analysis.module import FUNCTIONS
from rnn_migrate.analysis.syntax import children, sole_statement, walk
from rnn_migrate.rules.scopes.layers import ScopedLayer
from rnn_migrate.rules.scopes.paths import CHOICES, Paths
from rnn_migrate.rules.scopes.resolution import Resolution, Unresolved
from rnn_migrate.rules.scopes.templates import Template
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.variable_scopes import VariableScope


class Numbering:
    def __init__(self, paths: Paths, layers: Sequence[ScopedLayer], resolution: Resolution) -> None:
        self.paths, self.resolution = paths, resolution
        self._names = {name for layer in layers for name in layer.names}
        self._unnamed: dict[cst.CSTNode, ScopedLayer] = {
            x.call: x for x in layers if NONE in x.names
        }
        self._blocks = {scope.block for scope in paths.scopes}

    def number(self, repeated: Sequence[Sequence[VariableScope | Template]]) -> None:
        """`repeated` has, for each scope that may be entered twice, the blocks that may open it."""
        if any(layer.reuses for layer in self._unnamed.values()):
            raise Unresolved
        for scopes in repeated if self._unnamed else ():
            orders = {tuple(self._made(scope.given.site, scope.block)) for scope in scopes}
            # After a loop, the numbers agree only if the same code ran before.
            if len(orders) > 1 and any(call in self.resolution.loops for o in orders for call in o):
                raise Unresolved
            for order in orders:
                self._count([self._unnamed[call] for call in order])
        blocks = {scope.block for scopes in repeated for scope in scopes}
        for call, layer in self._unnamed.items() if blocks else ():
            around = set(self._innermost(layer.site, call))
            if around - blocks if call in self.resolution.numbers else around & {*blocks, None}:
                raise Unresolved

    def _count(self, layers: Sequence[ScopedLayer]) -> None:
        counts = Counter[str]()
        for layer in layers:
            number = self.resolution.numbers.setdefault(layer.call, counts[layer.default])
            is_taken = any(name.startswith(layer.default) for name in self._names)
            if number != counts[layer.default] or layer.names != {NONE} or is_taken:
                raise Unresolved
            counts[layer.default] += 1

    def _innermost(self, site: Site, node: cst.CSTNode) -> Iterator[cst.CSTNode | None]:
        """The blocks in which `node` may run directly. A hook stands for its root scope."""
        function = function_of(site.module, node)
        if scope := next(self.paths.open_at(site, node), None):
            yield scope.block
        elif function in self.paths.templates:
            yield function
        elif not function or not self.paths.is_known(function):
            yield None
        else:
            yield from [function] if self.paths.is_hook(function) else ()
            for call in self.paths.calls_of(function) or ():
                yield from self._innermost(*call)

    def _made(self, site: Site, code: cst.CSTNode, is_start: bool = True) -> list[cst.CSTNode]:
        """The unnamed layers of `code`, outside inner scopes, in an order that never varies."""
        if not is_start and (code in self._blocks or isinstance(code, FUNCTIONS)):
            return []
        found = [call for part in children(code) for call in self._made(site, part, False)]
        if code in self._unnamed:
            return [*found, code]
        called = site.flow.functions(site.module, code.func) if isinstance(code, cst.Call) else []
        for function in (f for _, f in called if f not in self.paths.templates):
            inner = self.paths.site_of.get(function)
            if not inner or not self.paths.is_known(function):
                raise Unresolved
            made = self._made(inner, function)
            if made and len(called) > 1:
                raise Unresolved
            found += made
        if found and isinstance(code, cst.For) and not code.orelse:
            self._note_loop(site, code, found)
        elif found and (isinstance(code, CHOICES) or (is_start and _may_stop_early(code))):
            raise Unresolved
        return found

    def _note_loop(self, site: Site, loop: cst.For, calls: Sequence[cst.CSTNode]) -> None:
        for call in calls:
            if site.module.enclosing(call, cst.For) is not loop or _may_stop_early(loop):
                raise Unresolved
            if not site.module.contains(loop.body, call) or self._unnamed[call].parts:
                raise Unresolved
            self.resolution.loops[call] = loop


def _may_stop_early(code: cst.CSTNode) -> bool:
    body = getattr(code, "body", code)
    last = sole_statement(body.body[-1]) if isinstance(body, cst.IndentedBlock) else None
    exits = (n for n in walk(body) if isinstance(n, cst.Return | cst.Break | cst.Continue))
    return any(node is not last for node in exits)
