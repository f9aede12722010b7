"""Lines and columns. LibCST works them out slowly, so it is asked about one statement at a time."""

from __future__ import annotations

import ast
import functools
from collections.abc import Mapping
from dataclasses import dataclass

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import statements

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Position:
    line: int
    column: int  # from 1
    last_line: int


class Positions:
    def __init__(self, module: Module, outline: ast.Module) -> None:
        self._module = module
        found = list(statements(outline))
        definitions = [node for node in found if isinstance(node, _DEFINITIONS)]
        self._known = {
            definition: _spanning(node, node)
            for definition, node in zip(module.definitions, definitions, strict=True)
        }
        plain = (node for node in found if not hasattr(node, "body") and not hasattr(node, "cases"))
        for line in module.plain_lines:
            parts = [next(plain) for _ in line.body]
            if isinstance(line, cst.SimpleStatementLine):
                self._known[line] = _spanning(parts[0], parts[-1])
        self._ranges = functools.cache(self._ranges_in)

    def of(self, node: cst.CSTNode) -> Position:
        if node in self._known:
            return self._known[node]
        holder = next(
            (above for above in self._module.ancestors(node) if above in self._known), None
        )
        ranges = self._ranges(holder)
        at = ranges[node]
        lines = self._known[holder].line - ranges[holder].start.line if holder else 0
        return Position(at.start.line + lines, at.start.column + 1, at.end.line + lines)

    def _ranges_in(self, holder: cst.CSTNode | None) -> Mapping[cst.CSTNode, CodeRange]:
        tree = self._module.tree
        if isinstance(holder, cst.BaseStatement):
            if indent := " " * (self._known[holder].column - 1):
                holder = cst.If(cst.Name("True"), cst.IndentedBlock([holder], indent=indent))
            tree = tree.with_changes(body=[holder])
        return MetadataWrapper(tree, unsafe_skip_copy=True).resolve(PositionProvider)


def _spanning(first: ast.stmt, last: ast.stmt) -> Position:
    return Position(first.lineno, first.col_offset + 1, last.end_lineno or last.lineno)
