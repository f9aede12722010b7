"""Where a layer that one function uses several times can be made once, as a variable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.syntax import walk
from rnn_migrate.rules.scopes.layers import ScopedLayer
from rnn_migrate.rules.scopes.paths import CHOICES, Paths

_OF_THE_CALL = ("inputs", "x", "ids", "reuse", "training", "is_training", "normalizer_params")


def place_for(paths: Paths, layers: Sequence[ScopedLayer]) -> cst.CSTNode | None:
    """The statement that runs once, before all uses, and where the layer's arguments are known."""
    first, module = layers[0], layers[0].site.module
    function = function_of(module, first.call)
    if any(function_of(layer.site.module, layer.call) is not function for layer in layers):
        return None
    if any("initializer" in scope.given for scope in paths.open_at(first.site, first.call)):
        return None
    prefix = paths.prefix(first.site, first.call)
    if not prefix or not all(isinstance(scope, str) for scope in prefix.scopes):
        return None
    for statement in module.ancestors(first.call):
        if statement is function:
            break
        block = module.parent[statement]
        if isinstance(block, cst.IndentedBlock) and paths.runs_once(first.site, statement):
            if all(module.contains(block, layer.call) for layer in layers):
                is_right = _are_known(first, statement) and _stands_for_all(layers, statement)
                return statement if is_right else None
    return None


def _stands_for_all(layers: Sequence[ScopedLayer], statement: cst.CSTNode) -> bool:
    """Whether the first layer's sizes and initializers are those of the one that runs first."""
    module = layers[0].site.module
    inside = (
        above for above in module.ancestors(layers[0].call) if module.contains(statement, above)
    )
    if not any(isinstance(above, CHOICES) for above in inside):
        return True
    spellings = {
        frozenset((key, module.code(value)) for key, value in _arguments(layer)) for layer in layers
    }
    return len(spellings) == 1 and all(module.contains(statement, one.call) for one in layers)


def _arguments(layer: ScopedLayer) -> Iterator[tuple[str, cst.CSTNode]]:
    for given in (layer.given, *layer.parts):
        for key, value in given.values.items():
            if key not in _OF_THE_CALL and not isinstance(value, str):
                yield key, value


def _are_known(layer: ScopedLayer, statement: cst.CSTNode) -> bool:
    """Whether the layer's arguments have their values before the statement that holds it."""
    site, module = layer.site, layer.site.module
    for node in (node for _, value in _arguments(layer) for node in walk(value)):
        member = own_attribute(module, node)
        set_by = [value for _, value in site.flow.assigned_to(member or "", site.models)]
        if isinstance(node, cst.Name) and module.is_read(node):
            set_by = [binding.node for binding in module.lookup(node.value, node)]
        if set_by and (member or any(module.contains(statement, at) for at in set_by)):
            return False
    return True
