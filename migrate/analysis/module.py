"""One parsed file: its tree, each node's parent, and which statement binds which name."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import libcst as cst

from rnn_migrate.analysis.libcst_tuning import parse_trusted
from rnn_migrate.analysis.syntax import children, dotted

N = TypeVar("N", bound=cst.CSTNode)
FUNCTIONS = (cst.FunctionDef, cst.Lambda)
_COMPREHENSIONS = (cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
_SCOPES = {*FUNCTIONS, *_COMPREHENSIONS, cst.ClassDef}


@dataclass(frozen=True, eq=False)
class Binding:
    name: str
    # assign: `name = value`. part: the name gets a piece of `value` (unpacking, loop, with, +=).
    kind: Literal["import", "def", "assign", "part", "param"]
    node: cst.CSTNode  # the ImportAlias, definition, target Name or Param
    scope: cst.CSTNode
    value: cst.BaseExpression | None = None
    imported: str = ""  # with leading dots when relative
    position: int | None = None  # in `a, b = value`


class Module:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text
        self.tree = parse_trusted(text)
        self.parent: dict[cst.CSTNode, cst.CSTNode] = {}
        self.bindings: dict[cst.CSTNode, dict[str, list[Binding]]] = defaultdict(dict)
        self.reads: dict[str, list[cst.Name]] = defaultdict(list)
        self.attributes: dict[str, list[cst.Attribute]] = defaultdict(list)
        self.declared_global: set[str] = set()
        self.classes: list[cst.ClassDef] = []
        self.definitions: list[cst.CSTNode] = []  # functions and classes, in order
        self.plain_lines: list[cst.SimpleStatementLine | cst.SimpleStatementSuite] = []
        self.imports: list[cst.Import | cst.ImportFrom] = []
        self.star_imports: list[str] = []
        # Parameters of helper functions that are handed a model's `self`.
        self.model_parameters: set[cst.CSTNode] = set()
        self._scope_of: dict[cst.CSTNode, cst.CSTNode] = {}
        self._targets: set[cst.CSTNode] = set()
        self._read: set[cst.CSTNode] = set()
        self._uses = functools.cache(self._uses_by_scope)
        self._rendered = functools.cache(self.code)
        self._index()

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while (above := self.parent.get(node)) is not None:
            yield above
            node = above

    def enclosing(self, node: cst.CSTNode, kind: type[N]) -> N | None:
        return next((above for above in self.ancestors(node) if isinstance(above, kind)), None)

    def contains(self, outer: cst.CSTNode, node: cst.CSTNode) -> bool:
        return outer is node or any(above is outer for above in self.ancestors(node))

    def scope_of(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._scope_of[node]

    def lookup(self, name: str, at: cst.CSTNode) -> list[Binding]:
        scope = start = self._scope_of.get(at, self.tree)
        while True:
            visible = scope is start or not isinstance(scope, cst.ClassDef)
            if visible and name in self.bindings[scope]:
                return self.bindings[scope][name]
            if scope is self.tree:
                return []
            scope = self._scope_of[scope]

    def uses(self, binding: Binding) -> list[cst.Name]:
        """Where its variable is read, whichever of its values that finds."""
        return self._uses(binding.name).get(binding.scope, [])

    def _uses_by_scope(self, name: str) -> dict[cst.CSTNode, list[cst.Name]]:
        found = defaultdict(list)
        for use in self.reads.get(name, ()):
            for binding in self.lookup(name, use)[:1]:
                found[binding.scope].append(use)
        return found

    def is_read(self, node: cst.CSTNode) -> bool:
        return node in self._read

    def mentions(self, name: str) -> list[cst.Name | cst.Attribute]:
        """Where it is read as a variable, or is an attribute of anything."""
        return [*self.reads.get(name, ()), *self.attributes.get(name, ())]

    def is_target(self, node: cst.CSTNode) -> bool:
        return node in self._targets

    def only_value(self, node: cst.CSTNode) -> cst.BaseExpression | None:
        """The value of a name that is assigned exactly once."""
        found = self.lookup(node.value, node) if isinstance(node, cst.Name) else []
        return found[0].value if len(found) == 1 and found[0].kind == "assign" else None

    def code(self, node: cst.CSTNode) -> str:
        return self.tree.code_for_node(node)

    def render(self, tree: cst.Module) -> str:
        """`tree.code` for this file or an edit of it. LibCST is slow, so statements are kept."""
        text = "".join(map(self._rendered, (*tree.header, *tree.body, *tree.footer)))
        return text if tree.has_trailing_newline else re.sub(r"(\r\n|\r|\n)\Z", "", text)

    @functools.cached_property
    def is_reproduced(self) -> bool:
        return self.render(self.tree) == self.text

    @functools.cached_property
    def names(self) -> set[str]:
        return {*self.reads, *(name for scope in self.bindings.values() for name in scope)}

    def _index(self) -> None:
        pending: list[tuple[cst.CSTNode, cst.CSTNode]] = [(self.tree, self.tree)]
        while pending:
            node, scope = pending.pop()
            self._scope_of[node] = scope
            if note := _NOTES.get(type(node)):
                note(self, node, scope)
            inner = node if type(node) in _SCOPES else scope
            for child in reversed(children(node)):
                self.parent[child] = node
                outside = type(child) is cst.Decorator or type(node) is cst.ClassDef
                pending.append((child, scope if outside and not _is_suite(child) else inner))

    def _add(self, binding: Binding) -> None:
        self.bindings[binding.scope].setdefault(binding.name, []).append(binding)

    def _bind(
        self,
        target: cst.CSTNode,
        scope: cst.CSTNode,
        value: cst.BaseExpression | None,
        kind: Literal["assign", "part"] = "part",
        position: int | None = None,
    ) -> None:
        self._targets.add(target)
        if isinstance(target, cst.Name):
            self._add(Binding(target.value, kind, target, scope, value, position=position))
        elif isinstance(target, (cst.Tuple, cst.List)):
            for index, item in enumerate(target.elements):
                self._bind(item.value, scope, value, position=index if kind == "assign" else None)

    def _note_name(self, node: cst.Name, scope: cst.CSTNode) -> None:
        above = self.parent[node]
        if node in self._targets or (type(above) is cst.Attribute and above.attr is node):
            return
        if getattr(above, "name", None) is not node and not self._in_import(node):
            self.reads[node.value].append(node)
            self._read.add(node)

    def _in_import(self, node: cst.CSTNode) -> bool:
        while type(node) in (cst.Name, cst.Attribute):
            node = self.parent[node]
        return type(node) in (cst.ImportAlias, cst.ImportFrom)

    def _note_import(self, node: cst.Import | cst.ImportFrom, scope: cst.CSTNode) -> None:
        self.imports.append(node)
        source = imported_from(node)
        if isinstance(node.names, cst.ImportStar):
            self.star_imports.append(source.removesuffix(".") if source.strip(".") else source)
            return
        for alias in node.names:
            full = source + alias.evaluated_name
            name = alias.evaluated_alias or alias.evaluated_name.split(".")[0]
            meaning = full if source or alias.asname else name
            self._add(Binding(name, "import", alias, scope, imported=meaning))

    def _note_definition(self, node: cst.FunctionDef | cst.ClassDef, scope: cst.CSTNode) -> None:
        self._add(Binding(node.name.value, "def", node, scope))
        self.definitions.append(node)
        if isinstance(node, cst.ClassDef):
            self.classes.append(node)

    def _note_assign(self, node: cst.Assign, scope: cst.CSTNode) -> None:
        for target in node.targets:
            self._bind(target.target, scope, node.value, "assign")

    def _note_alias(self, node: cst.WithItem | cst.ExceptHandler, scope: cst.CSTNode) -> None:
        item, alias = (
            (node.item, node.asname) if isinstance(node, cst.WithItem) else (None, node.name)
        )
        if alias:
            self._bind(alias.name, scope, item)


def _is_suite(node: cst.CSTNode) -> bool:
    return type(node) in (cst.IndentedBlock, cst.SimpleStatementSuite)


def imported_from(node: cst.Import | cst.ImportFrom) -> str:
    """What precedes each imported name: "a.b." for `from a.b import`, nothing for `import`."""
    if isinstance(node, cst.Import):
        return ""
    return "." * len(node.relative) + (f"{dotted(node.module)}." if node.module else "")


_NOTES: dict[type, Callable[[Module, Any, cst.CSTNode], None]] = {
    cst.Name: Module._note_name,
    cst.Attribute: lambda m, node, scope: m.attributes[node.attr.value].append(node),
    cst.Global: lambda m, node, scope: m.declared_global.update(n.name.value for n in node.names),
    cst.Import: Module._note_import,
    cst.ImportFrom: Module._note_import,
    cst.FunctionDef: Module._note_definition,
    cst.ClassDef: Module._note_definition,
    cst.Assign: Module._note_assign,
    cst.WithItem: Module._note_alias,
    cst.ExceptHandler: Module._note_alias,
    cst.SimpleStatementLine: lambda m, node, scope: m.plain_lines.append(node),
    cst.SimpleStatementSuite: lambda m, node, scope: m.plain_lines.append(node),
    cst.AnnAssign: lambda m, node, scope: m._bind(node.target, scope, node.value, "assign"),
    cst.NamedExpr: lambda m, node, scope: m._bind(node.target, scope, node.value, "assign"),
    cst.AugAssign: lambda m, node, scope: m._bind(node.target, scope, node.value),
    cst.For: lambda m, node, scope: m._bind(node.target, scope, node.iter),
    cst.CompFor: lambda m, node, scope: m._bind(node.target, scope, node.iter),
    cst.Param: lambda m, node, scope: m._add(Binding(node.name.value, "param", node, scope)),
}
