"""The scope of each run of a line, told apart by the calls that lead to it."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.hooks import texts
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.hooks.texts import Given, Patterns
from rnn_migrate.analysis.models.reach import passed_to
from rnn_migrate.rules.scopes.paths import LOOPS, Paths, within
from rnn_migrate.rules.site import Site

_MOST_RUNS, _MOST_CALLS = 64, 8


def runs_apart(
    paths: Paths, site: Site, node: cst.CSTNode, name: cst.CSTNode | None = None
) -> bool:
    """Whether no two runs of `node` are in one scope, with one `name`."""
    if paths.runs_once(site, node):
        return True
    runs = _runs(paths, site, node, _MOST_CALLS)
    if runs is None:
        return False
    own = (texts.patterns(site.flow, site.module, name or node, given) for _, given in runs)
    names = [
        texts.joined(path, found or texts.ANY) if name else path
        for (path, _), found in zip(runs, own, strict=True)
    ]
    namesakes = texts.Namesakes(names)
    return all(len(set(namesakes.of(full))) == 1 for full in names)


def _runs(
    paths: Paths, site: Site, node: cst.CSTNode, depth: int
) -> list[tuple[Patterns, Given]] | None:
    """With the strings that its function is given. None if they cannot be counted."""
    function = function_of(site.module, node)
    if paths.runs_once(site, node) and not (function and paths.calls_of(function)):
        return [(paths.patterns(site, node), {})]
    calls = paths.calls_of(function) if function and not paths.is_hook(function) else None
    if not function or not calls or not depth:
        return None
    if any(isinstance(above, LOOPS) for above in site.module.ancestors(node)):
        return None
    found: list[tuple[Patterns, Given]] = []
    for caller, call in calls:
        outer = _runs(paths, caller, call, depth - 1)
        if outer is None or len(found) > _MOST_RUNS:
            return None
        for path, known in outer:
            passed = passed_to(caller.module, call, function)
            values = ((p, texts.patterns(site.flow, caller.module, v, known)) for p, v in passed)
            given: Given = {parameter: value for parameter, value in values if value}
            found.append((within(path, paths.local_patterns(site, node, given)), given))
    return found
