"""The nodes of one top-level statement, by type and with their parents."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from typing import Any

# Operators and contexts are one object everywhere, so they have no parent.
_NEVER_CHILDREN = ("ctx", "op", "ops", "id", "attr", "arg", "type_comment")


@functools.cache
def _child_fields(kind: type[ast.AST]) -> tuple[str, ...]:
    fields = () if kind in (ast.Constant, ast.alias) else kind._fields
    return tuple(field for field in reversed(fields) if field not in _NEVER_CHILDREN)


class NodeIndex:
    def __init__(self, statement: ast.stmt) -> None:
        parents: dict[ast.AST, ast.AST] = {}
        by_type: dict[type[ast.AST], list[Any]] = defaultdict(list)
        pending: list[ast.AST] = [statement]
        while pending:
            node = pending.pop()
            by_type[kind := type(node)].append(node)
            for field in _child_fields(kind):
                value = getattr(node, field)
                for child in value[::-1] if type(value) is list else (value,):
                    if isinstance(child, ast.AST):
                        parents[child] = node
                        pending.append(child)
        self.parents, self.by_type = parents, by_type

    def move_down(self, lines: int) -> None:
        for kind, nodes in self.by_type.items():
            for node in nodes if lines and "lineno" in kind._attributes else ():
                node.lineno += lines
                node.end_lineno += lines
