"""Turns a file's edits into its new text, with the imports and helpers that the edits need."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import libcst as cst

from rnn_migrate.analysis.module import Module
from rnn_migrate.emitting.trimming import Given, given_in
from rnn_migrate.parsing import parse_module
from rnn_migrate.rewrite.text import editing
from rnn_migrate.rewrite.text.helper_library import Supply
from rnn_migrate.rewrite.text.import_lines import ImportLines, with_either_import, with_imports
from rnn_migrate.rewrite.text.imports import Imports
from rnn_migrate.rules.python.built_ins import hides


@dataclass
class FileEdit:
    module: Module
    imports: Imports | None  # None for a file in which only configs change
    edits: dict[cst.CSTNode, editing.Edit] = field(default_factory=dict)

    @functools.cached_property
    def edited(self) -> str:
        """The new text, still without its imports and helpers."""
        return self._with(self.edits)

    @functools.cached_property
    def _names_read(self) -> set[str]:
        return _names_in(self._tree)

    @functools.cached_property
    def _tree(self) -> ast.Module:
        return _parsed(self.edited)

    @property
    def given_to_helpers(self) -> Given:
        given = given_in([self._tree]) if self.imports and self.helpers else {}
        return {name: given[self.imports.helpers[name]] for name in self.helpers if self.imports}

    @property
    def helpers(self) -> list[str]:
        spelled = self.imports.helpers if self.imports else {}
        return [name for name, local in spelled.items() if local in self._names_read]

    def text(self, supply: Supply, suppliers: Sequence[str] = ()) -> str:
        """With the helpers imported from a module, or else written into the file."""
        if not self.imports or not self._names_read:
            return self.edited
        imports, edits, used = self.imports, dict(self.edits), set(self._names_read)
        supplied = {name: imports.helpers[name] for name in self.helpers}
        if not suppliers and (sources := list(self._helper_sources(imports, supply))):
            text = "\n\n".join(sources)
            used |= _names_in(_parsed(text))
            self._insert(editing.parse_statements(self.module, f"\n\n{text}"), edits)
        lines, path = ImportLines(imports, used), self.module.path
        if len(suppliers) == 1:
            lines.wanted |= {f"{suppliers[0]}.{name}": local for name, local in supplied.items()}

        def is_local(module: str) -> bool:
            return module in suppliers or bool(imports.names.workspace.locate(module, path))

        text = with_imports(path, self._with(lines.edits | edits), lines.wanted, is_local)
        return with_either_import(path, text, [*suppliers], supplied) if suppliers[1:] else text

    def _helper_sources(self, imports: Imports, supply: Supply) -> Iterator[str]:
        needed = supply.needed_for(self.helpers)
        for name, helper in needed.items():
            if not imports.has_helper(name):
                renamed = {other: imports.helper(other) for other in needed}
                renamed |= {local: imports.spell(it.dotted) for local, it in helper.imports.items()}
                for built_in in sorted(helper.names & vars(builtins).keys()):
                    if hides(self.module, built_in):
                        renamed[built_in] = imports.spell(f"builtins.{built_in}")
                yield helper.spelled(renamed)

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
        head, *rest = editing.as_list(edit) or editing.blank_lines(1)
        above = [*editing.leading_lines(head), editing.without_leading_lines(head), *rest]
        own = itertools.dropwhile(editing.is_blank, above)
        edits[first] = [*helpers, *editing.blank_lines(2), *own]

    def _with(self, edits: Mapping[cst.CSTNode, editing.Edit]) -> str:
        tree = editing.replace_nodes(self.module, self.module.tree, edits)
        return self.module.render(cst.ensure_type(tree, cst.Module))


def _parsed(text: str) -> ast.Module:
    try:
        return parse_module(text)
    except SyntaxError:
        return parse_module("")  # The self-check will say so.


def _names_in(tree: ast.Module) -> set[str]:
    return {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
