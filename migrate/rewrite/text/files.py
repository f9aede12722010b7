"""Turns a file's edits into its new text, with the imports and helpers that the edits need."""

from __future__ import annotations

import ast
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import libcst as cst

from rnn_migrate.analysis.module import Module
from rnn_migrate.parsing import parse_module
from rnn_migrate.rewrite.text import editing, support
from rnn_migrate.rewrite.text.import_lines import import_edits
from rnn_migrate.rewrite.text.imports import Imports


@dataclass
class FileEdit:
    module: Module
    imports: Imports | None  # None for a file in which only configs change
    edits: dict[cst.CSTNode, editing.Edit] = field(default_factory=dict)

    @functools.cached_property
    def _names_read(self) -> set[str]:
        return _names_in(self._with(self.edits))

    @property
    def helpers(self) -> list[str]:
        spelled = self.imports.helpers if self.imports else {}
        return [name for name, local in spelled.items() if local in self._names_read]

    def text(self, support_module: str | None) -> str:
        """With the helpers imported from `support_module`, or else written into the file."""
        if not self.imports:
            return self._with(self.edits)
        imports, edits, used = self.imports, dict(self.edits), set(self._names_read)
        if support_module:
            for name in self.helpers:
                imports.wanted[f"{support_module}.{name}"] = imports.helpers[name]
        elif sources := self._helper_sources():
            text = "\n\n".join(sources)
            used |= _names_in(text)
            self._insert(editing.parse_statements(self.module, f"\n\n{text}"), edits)
        for line, edit in import_edits(imports, used).items():
            edits.setdefault(line, edit)
        return self._with(edits)

    def _helper_sources(self) -> list[str]:
        imports = self.imports
        assert imports
        names = support.with_dependencies(self.helpers)
        return [
            support.source_of(name, imports.helper, imports.spell)
            for name in names
            if not imports.has_helper(name)
        ]

    def _insert(self, helpers: list[cst.CSTNode], edits: dict[cst.CSTNode, editing.Edit]) -> None:
        """Above the first statement that changes, which is above every use."""
        changed = {above for node in edits for above in (node, *self.module.ancestors(node))}
        statements = [line for line in self.module.tree.body if line in changed]
        first = next(
            (line for line in statements if not isinstance(line, cst.SimpleStatementLine)),
            statements[0],
        )
        inside = {
            node: edits.pop(node) for node in list(edits) if self.module.contains(first, node)
        }
        edit = inside.get(first) or editing.replace_nodes(self.module, first, inside)
        edits[first] = [
            *helpers,
            *editing.blank_lines(2),
            *editing.as_list(edit),
        ]

    def _with(self, edits: Mapping[cst.CSTNode, editing.Edit]) -> str:
        tree = editing.replace_nodes(self.module, self.module.tree, edits)
        return self.module.render(cst.ensure_type(tree, cst.Module))


def _names_in(text: str) -> set[str]:
    try:
        nodes = ast.walk(parse_module(text))
    except SyntaxError:
        return set()  # The self-check will say so.
    return {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }
