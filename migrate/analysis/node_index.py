"""The nodes of one top-level statement: their types, parents, scopes and names."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

# Operators and contexts are one object everywhere, so they have no parent.
_NEVER_CHILDREN = ("ctx", "op", "ops", "id", "attr", "arg", "type_comment")
_COMPREHENSIONS = {ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp}
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BODIES = {*_DEFINITIONS, ast.Lambda}


class NameBinding(NamedTuple):
    node: ast.AST  # a stored `Name`, an `arg`, an `alias`, a definition or an `except` clause
    value: ast.expr | None = None  # where it is plainly `name = value`
    imported: str | None = None  # the dotted name, with a relative import's leading dots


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
        self.reads: dict[str, list[ast.Name]] = {}
        for name in by_type[ast.Name]:
            if type(name.ctx) is not ast.Store:
                self.reads.setdefault(name.id, []).append(name)

    @functools.cached_property
    def bindings(self) -> tuple[list[tuple[str, NameBinding]], dict[Any, list[NameBinding]]]:
        """The module's, and by scope and name all others. Both are in source order."""
        scopes, of_module, inner = self.scopes, [], defaultdict(list)
        shared = {
            (scope, name): scopes[scope] if scope and isinstance(node, ast.Nonlocal) else None
            for node in (*self.by_type.get(ast.Global, ()), *self.by_type.get(ast.Nonlocal, ()))
            for scope in [scopes[node]]
            for name in node.names
        }
        for name, binding in sorted(self._bound(), key=lambda item: position(item[1].node)):
            scope = scopes[binding.node]
            if scope := shared.get((scope, name), scope):
                inner[scope, name].append(binding)
            else:
                of_module.append((name, binding))
        return of_module, inner

    def _bound(self) -> Iterator[tuple[str, NameBinding]]:
        for node in self.by_type[ast.Name]:
            if isinstance(node.ctx, ast.Store):
                above = self.parents[node]
                is_plain = isinstance(above, (ast.Assign, ast.AnnAssign, ast.NamedExpr))
                yield node.id, NameBinding(node, getattr(above, "value") if is_plain else None)  # noqa: B009
        for parameter in self.by_type[ast.arg]:
            yield parameter.arg, NameBinding(parameter)
        for kind in (*_DEFINITIONS, ast.ExceptHandler):
            for named in self.by_type.get(kind, ()):
                if named.name:
                    yield named.name, NameBinding(named)
        for alias in self.by_type.get(ast.alias, ()):
            local, imported = alias.asname or alias.name, imported_by(self.parents[alias], alias)
            if "." in local:  # `import a.b` binds `a`
                local = imported = local.partition(".")[0]
            yield local, NameBinding(alias, imported=imported.removesuffix(".*"))

    def move_down(self, lines: int) -> None:
        for kind, nodes in self.by_type.items() if lines else ():
            for node in nodes if "lineno" in kind._attributes else ():
                node.lineno += lines
                node.end_lineno += lines


def imported_by(line: ast.AST, alias: ast.alias) -> str:
    if not isinstance(line, ast.ImportFrom):
        return alias.name
    return "." * line.level + (f"{line.module}.{alias.name}" if line.module else alias.name)


def position(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset
