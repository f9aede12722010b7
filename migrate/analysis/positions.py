"""Lines and columns. LibCST works them out slowly, so it is asked about one definition at most."""

from __future__ import annotations

import ast
import functools
from collections.abc import Mapping
from dataclasses import dataclass

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from rnn_migrate.analysis.module import Module

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Position:
    line: int
    column: int  # from 1
    last_line: int


class Positions:
    def __init__(self, module: Module, outline: ast.Module) -> None:
        self._module = module
        found = [node for node in ast.walk(outline) if isinstance(node, _DEFINITIONS)]
        in_order = sorted(found, key=lambda node: node.lineno)
        self._known = {
            definition: Position(node.lineno, node.col_offset + 1, node.end_lineno or node.lineno)
            for definition, node in zip(module.definitions, in_order, strict=True)
        }
        self._ranges = functools.cache(self._ranges_in)

    def of(self, node: cst.CSTNode) -> Position:
        if node in self._known:
            return self._known[node]
        holder = next(
            (above for above in self._module.ancestors(node) if above in self._known), None
        )
        ranges = self._ranges(holder)
        at, lines, columns = ranges[node], 0, 1
        if holder:
            lines = self._known[holder].line - ranges[holder].start.line
            columns = self._known[holder].column
        return Position(at.start.line + lines, at.start.column + columns, at.end.line + lines)

    def _ranges_in(self, holder: cst.CSTNode | None) -> Mapping[cst.CSTNode, CodeRange]:
        tree = self._module.tree.with_changes(body=[holder]) if holder else self._module.tree
        return MetadataWrapper(tree, unsafe_skip_copy=True).resolve(PositionProvider)
