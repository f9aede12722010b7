"""Gives a hook that reads nothing else the observation itself, and no dict around it."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.models.observations import observation_lookups
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import assignment, block_statements, is_name, parameters, walk
from rnn_migrate.rewrite.text import editing

_NAMES = ("obs", "observation", "inputs")


def given_observation(module: Module, hook: cst.FunctionDef) -> cst.FunctionDef | None:
    """`hook` is converted. None if a rule has found another use for the dict."""
    lookups = observation_lookups(hook)
    if lookups is None:
        return None
    line, name = _naming_line(hook, lookups) or (None, None)
    name = name or next((n for n in _NAMES if not _mentions(hook, n)), None)
    if not name:
        return None
    edits: dict[cst.CSTNode, editing.Edit]
    edits = dict.fromkeys([*lookups, parameters(hook)[1].name], cst.Name(name))
    if line:
        edits[line] = [
            n for n in editing.keep_comments(module, line, []) if not editing.is_blank(n)
        ]

    def change(node: cst.CSTNode) -> editing.Edit:
        return edits[node] if node in edits else editing.map_children(node, change)

    return cst.ensure_type(change(hook), cst.FunctionDef)


def _naming_line(
    hook: cst.FunctionDef, lookups: list[cst.Subscript]
) -> tuple[cst.CSTNode, str] | None:
    """`obs = input_dict["obs"]`, where that variable can be the parameter."""
    earlier: list[cst.CSTNode] = [hook.params]
    for line in block_statements(hook.body):
        target, value = assignment(line) or (None, None)
        if [value] == lookups and isinstance(target, cst.Name) and target.value in _NAMES:
            return (
                None if any(_mentions(n, target.value) for n in earlier) else (line, target.value)
            )
        earlier.append(line)
    return None


def _mentions(code: cst.CSTNode, name: str) -> bool:
    return any(is_name(node, name) for node in walk(code))
