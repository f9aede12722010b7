"""The nodes of one top-level statement: their types, parents and scopes."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from typing import Any

# Operators and contexts are one object everywhere, so they have no parent.
_NEVER_CHILDREN = ("ctx", "op", "ops", "id", "attr", "arg", "type_comment")
_COMPREHENSIONS = {ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp}
_BODIES = {ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef}


@functools.cache
def _child_fields(kind: Any) -> tuple[str, ...]:
    fields = () if kind in (ast.Constant, ast.alias) else kind._fields
    return tuple(field for field in reversed(fields) if field not in _NEVER_CHILDREN)


class NodeIndex:
    def __init__(self, statement: ast.stmt) -> None:
        parents: dict[ast.AST, ast.AST] = {}
        by_type: dict[Any, list[Any]] = defaultdict(list)
        scopes: dict[ast.AST, ast.AST | None] = {statement: None}  # None is the module
        pending: list[ast.AST] = [statement]
        while pending:
            node = pending.pop()
            kind: type = type(node)
            by_type[kind].append(node)
            for field in _child_fields(kind):
                is_inside = kind in _COMPREHENSIONS or (field == "body" and kind in _BODIES)
                scope, value = node if is_inside else scopes[node], getattr(node, field)
                for child in value[::-1] if type(value) is list else (value,):
                    if isinstance(child, ast.AST):
                        parents[child], scopes[child] = node, scope
                        pending.append(child)
        scopes |= {parameter: parents[parents[parameter]] for parameter in by_type[ast.arg]}
        self.parents, self.by_type, self.scopes = parents, by_type, scopes

    def move_down(self, lines: int) -> None:
        for kind, nodes in self.by_type.items():
            for node in nodes if lines and "lineno" in kind._attributes else ():
                node.lineno += lines
                node.end_lineno += lines
