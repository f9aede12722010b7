"""Recognises a project's own function that does nothing but merge one dict into another.

Followed like any other function, it would mix the dicts of all its calls, and of all their levels.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from typing import NamedTuple

from rnn_migrate.analysis.project_view import Definition, ProjectView
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.syntax import looked_up, parameters, text_of

_HARMLESS_CALLS = {
    *("copy", "deepcopy", "dict", "OrderedDict", "get", "items", "keys", "setdefault", "update"),
    *("isinstance", "type", "len", "list", "str", "format", "join", "print"),
    *("Exception", "KeyError", "TypeError", "ValueError"),
}


class Merge(NamedTuple):
    base: ast.expr
    over: ast.expr
    is_in_place: bool


def merge_in(view: ProjectView, file: PythonFile, call: ast.Call) -> Merge | None:
    if len(call.args) < 2 or any(isinstance(given, ast.Starred) for given in call.args):
        return None
    meant = view.resolve(file, call.func)
    if not isinstance(meant, Definition) or not isinstance(function := meant.node, ast.FunctionDef):
        return None
    pair = [parameter.arg for parameter in parameters(function)[:2]]
    if len(pair) < 2 or function.decorator_list or not _is_generic(function):
        return None
    merged = list(_merged(function))
    if not merged or not all(over in pair and owner != over for owner, over in merged):
        return None
    owner, over = merged[-1]
    at, values = (
        pair.index(over),
        [b.value for b in meant.file.bindings.get((function, owner or ""), ())],
    )
    # An inner dict gets the entries, or one that the function was not given.
    if owner is not None and (not values or any(map(looked_up, filter(None, values)))):
        return None
    return Merge(call.args[1 - at], call.args[at], owner == pair[1 - at] and len(values) == 1)


@functools.lru_cache(maxsize=1024)
def _is_generic(function: ast.FunctionDef) -> bool:
    """It knows no key, makes nothing but dicts, and gives back one or nothing."""
    for node in ast.walk(function):
        if isinstance(node, ast.Call):
            name = last_name(node)
            if name != function.name and (name not in _HARMLESS_CALLS or _has_keywords(node)):
                return False
        elif isinstance(node, (ast.Dict, ast.Subscript)):
            if any(map(text_of, node.keys if isinstance(node, ast.Dict) else [node.slice])):
                return False
        elif isinstance(node, ast.Return) and isinstance(node.value, (ast.Tuple, ast.Subscript)):
            return False
    return True


def _has_keywords(call: ast.Call) -> bool:
    return any(word.arg for word in call.keywords) or (
        last_name(call) == "setdefault" and any(map(text_of, call.args[:1]))
    )


def _merged(function: ast.FunctionDef) -> Iterator[tuple[str | None, str]]:
    """The variable that gets the entries of another, if any, with that other."""
    for node in ast.walk(function):
        if isinstance(node, ast.For):
            key = getattr(node.target, "elts", [node.target])[0]
            listed = node.iter.func if isinstance(node.iter, ast.Call) else node.iter
            for store in ast.walk(node):
                if isinstance(store, ast.Subscript) and isinstance(store.ctx, ast.Store):
                    if last_name(store.slice) == last_name(key):
                        yield last_name(store.value), last_name(getattr(listed, "value", listed))
        elif isinstance(node, ast.Call) and last_name(node) == "update" and node.args:
            yield last_name(getattr(node.func, "value", None)), last_name(node.args[0])
        elif isinstance(node, ast.Dict) and node.keys == [None, None]:
            yield None, last_name(node.values[1])
