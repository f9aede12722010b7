"""The scope of each run of a line, told apart by the calls that lead to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from rnn_migrate.analysis.hooks import texts
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.hooks.texts import Given, Patterns
from rnn_migrate.analysis.models.reach import passed_to
from rnn_migrate.analysis.syntax import elements, is_name, string_value, walk
from rnn_migrate.rules.scopes.paths import LOOPS, Paths, within
from rnn_migrate.rules.site import Site

_MOST_RUNS, _MOST_CALLS = 64, 8
_COUNTED = "\1"  # in a name that holds the counter of the loop which leads to the run


class _ScopeRun(NamedTuple):
    path: Patterns
    given: Given  # the strings that its function is given
    loops: int  # how many lead to it


def runs_apart(
    paths: Paths, site: Site, node: cst.CSTNode, name: cst.CSTNode | None = None
) -> bool:
    """Whether no two runs of `node` are in one scope, with one `name`."""
    if paths.runs_once(site, node):
        return True
    names = []
    for run in (runs := _runs(paths, site, node, _MOST_CALLS)) or ():
        own = name and texts.patterns(site.flow, site.module, name, run.given)
        full = _marked(site, texts.joined(run.path, own or texts.ANY), name) if name else run.path
        if any(run.loops > (_COUNTED in text) for text in full):
            return False
        names.append(frozenset(text.replace(_COUNTED, "") for text in full))
    namesakes = texts.Namesakes(names)
    return bool(runs) and all(len(set(namesakes.of(full))) == 1 for full in names)


def _runs(paths: Paths, site: Site, node: cst.CSTNode, depth: int) -> list[_ScopeRun] | None:
    """None if they cannot be counted."""
    function = function_of(site.module, node)
    if not function or function in paths.templates or not depth:
        return None
    loops = [above for above in site.module.ancestors(node) if isinstance(above, LOOPS)]
    if paths.runs_once(site, loops[-1] if loops else node) and not paths.calls_of(function):
        return [
            _ScopeRun(_in_scopes(paths, site, node, paths.patterns(site, node)), {}, len(loops))
        ]
    found: list[_ScopeRun] = []
    for caller, call in () if paths.is_hook(function) else paths.calls_of(function) or ():
        outer = _runs(paths, caller, call, depth - 1)
        if outer is None or len(found) > _MOST_RUNS:
            return None
        for run in outer:
            given = dict(_strings_passed(caller, call, function, run.given))
            path = within(run.path, paths.local_patterns(site, node, given))
            found.append(
                _ScopeRun(_in_scopes(paths, site, node, path), given, run.loops + len(loops))
            )
    return found or None


def _in_scopes(paths: Paths, site: Site, node: cst.CSTNode, path: Patterns) -> Patterns:
    """Marked by the scopes around `node`, up to one that may not nest."""
    for scope in paths.open_at(site, node):
        name = scope.given.node("name_or_scope")
        if not name or not texts.patterns(site.flow, site.module, name):
            break
        path = _marked(site, path, name)
    return path


def _marked(site: Site, found: Patterns, text: cst.CSTNode) -> Patterns:
    return texts.joined(found, frozenset([_COUNTED])) if _counts(site, text) else found


def _strings_passed(
    caller: Site, call: cst.Call, function: cst.CSTNode, known: Given
) -> Iterator[tuple[cst.CSTNode, Patterns]]:
    for parameter, value in passed_to(caller.module, call, function):
        if found := texts.patterns(caller.flow, caller.module, value, known):
            yield parameter, _marked(caller, found, value)


def _counts(site: Site, text: cst.CSTNode) -> bool:
    """Whether `text` is another string in each round, since it spells out its loop's counter."""
    module, loop = site.module, site.module.enclosing(text, cst.For)
    if not loop or not module.contains(loop.body, text):
        return False
    counters: dict[str, Sequence[cst.BaseExpression]]
    counters = {"builtins.range": [loop.target], "builtins.enumerate": elements(loop.target) or []}
    names = [c.value for c in counters.get(site.callee(loop.iter), [])[:1] if type(c) is cst.Name]
    if any(is_name(n, *names) and module.is_target(n) for n in walk(loop.body)):
        return False
    return any(is_name(part, *names) for part in _spelled_out(site, text))


def _spelled_out(site: Site, text: cst.CSTNode) -> Sequence[cst.CSTNode]:
    if isinstance(text, cst.FormattedString):
        return [getattr(part, "expression", part) for part in text.parts]
    if isinstance(text, cst.BinaryOperation) and isinstance(text.operator, cst.Add):
        return [*_spelled_out(site, text.left), *_spelled_out(site, text.right)]
    if isinstance(text, cst.BinaryOperation) and isinstance(text.operator, cst.Modulo):
        return (elements(text.right) or [text.right]) if string_value(text.left) else []
    if not isinstance(text, cst.Call):
        return []
    values = [arg.value for arg in text.args]
    if isinstance(text.func, cst.Attribute) and text.func.attr.value == "format":
        return values[: (string_value(text.func.value) or "").count("{}")]
    return values if site.callee(text) == "builtins.str" else []
