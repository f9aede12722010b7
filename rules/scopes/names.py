"""Gives each named layer as much of its old path as makes its name unique."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.hooks.texts import NONE, Namesakes, Patterns, joined
from rnn_migrate.analysis.syntax import walk
from rnn_migrate.rules.naming import AUTOMATIC, counts_up, keras_kind, spelled_in_loop
from rnn_migrate.rules.scopes.layers import ScopedLayer
from rnn_migrate.rules.scopes.paths import Paths
from rnn_migrate.rules.scopes.resolution import Prefix, Resolution


def resolve_names(paths: Paths, layers: Sequence[ScopedLayer], resolution: Resolution) -> None:
    layers = [layer for layer in layers if layer.call not in resolution.of_policies]
    by_model = defaultdict(list)
    for layer in layers:
        for model in layer.site.models:
            by_model[model].append(layer)
    crowded, clashing = set(), set()
    for own in dict.fromkeys(map(tuple, by_model.values())):
        named = [layer for layer in own if layer.names != {NONE}]
        patterns = [_patterns(layer) for layer in named]
        namesakes = Namesakes(patterns)
        automatic = {keras_kind(layer.keras_class) for layer in own if NONE in layer.names}
        kinds = defaultdict(set)
        for layer in named:
            kinds[layer.names].add(layer.keras_class if layer.default else id(layer))
        for index, layer in enumerate(named):
            if any(other != index for other in namesakes.of(patterns[index])):
                crowded.add(layer)
            stems = (AUTOMATIC.fullmatch(re.sub(r"\*.*", "0", name)) for name in layer.names)
            # Two kinds of layer could share a name, since their variables' names differed.
            if len(kinds[layer.names]) > 1 or any(stem and stem[1] in automatic for stem in stems):
                clashing.add(layer)
    for layer in layers:
        if resolution.is_shared(layer.call):
            prefix = paths.prefix(layer.site, layer.call)
        elif layer.names == {NONE} or layer in clashing or not layer.is_text:
            continue
        else:
            prefix = _prefix(paths, layer, layer in crowded)
        if prefix:
            resolution.prefixes[layer.call] = prefix
        if NONE in layer.names and not resolution.is_shared(layer.call):
            resolution.optional.add(layer.call)
        if prefix and prefix.from_parameter:
            function = function_of(layer.site.module, layer.call)
            assert function
            paths.pass_down(resolution.scope, function, is_prefix=True)


def _patterns(layer: ScopedLayer) -> Patterns:
    """A name whose only variable is a counter, at its end, ends in a digit."""
    names, site, name = layer.names - {NONE}, layer.site, layer.given.node("name")
    if not name or not all(each.endswith("*") for each in names) or not counts_up(site, name):
        return names
    read = (n for n in walk(spelled_in_loop(site, name)) if site.module.is_read(n))
    is_alone = sum(not site.external(node) for node in read) == 1
    return joined(names, frozenset("0123456789")) if is_alone else names


def _prefix(paths: Paths, layer: ScopedLayer, is_crowded: bool) -> Prefix | None:
    site, call = layer.site, layer.call
    if not is_crowded and (paths.runs_once(site, call) or _is_counted(paths, layer)):
        return paths.prefix(site, call, is_whole=False) if site.is_built_twice else Prefix()
    # TensorFlow 1 refused a full name that was taken, but not in Keras's layers.
    return paths.prefix(site, call) if layer.default else None


def _is_counted(paths: Paths, layer: ScopedLayer) -> bool:
    """Whether it is made in just one loop, whose counter is in its name."""
    name = layer.given.node("name")
    loop = name and counts_up(layer.site, name)
    return bool(loop and paths.runs_once(layer.site, loop))
