"""Runs the rules over one unit, from the outside in."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import libcst as cst

from rnn_migrate.analysis.models.classes import ProjectClass
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.names import Defined, External
from rnn_migrate.analysis.syntax import block_statements
from rnn_migrate.diagnostics import Code
from rnn_migrate.rewrite.text import editing, layout
from rnn_migrate.rewrite.text.helper_library import library
from rnn_migrate.rewrite.text.imports import Imports
from rnn_migrate.rewrite.text.same_layout import as_laid_out
from rnn_migrate.rules import codes, registry
from rnn_migrate.rules.site import Group, Replacement, Site, as_operand

Note = tuple[Unit, cst.CSTNode, Code, str]
_TIGHT_CONTEXTS = (
    cst.BinaryOperation,
    cst.UnaryOperation,
    cst.Attribute,
    cst.Comparison,
    cst.IfExp,
)


@dataclass
class Vocabulary:
    """What things are called in the migrated classes of one group."""

    members: dict[str, str] = field(default_factory=dict)
    copies: dict[cst.CSTNode, str] = field(default_factory=dict)  # by the binding's node
    scope_parameters: dict[cst.CSTNode, str] = field(default_factory=dict)  # by hook
    prepared: set[ProjectClass] = field(default_factory=set)  # whose set-up became a method


class Converter(Site):
    def __init__(
        self, unit: Unit, group: Group, models: Sequence[Model], imports: Imports, words: Vocabulary
    ) -> None:
        self.unit, self.group, self.models = unit, group, models
        self.imports, self.words = imports, words
        self.locals: Mapping[str, str] = {}  # members that become variables when inlined
        self.scope_name: str | None = None
        self.is_portable = True
        self.notes: list[Note] = []
        self._planned: dict[cst.CSTNode, list[Callable[[], Replacement]]] = {}
        self._inserted: dict[cst.CSTNode, list[str]] = {}
        self._comments: dict[cst.CSTNode | None, str] = {}
        self._done: dict[cst.CSTNode, editing.Edit] = {}
        self._fresh: set[str] = set()
        self._loop_variables: dict[str, str] = {}
        self._calls_rewritten = 0

    def run(self) -> editing.Edit:
        for _, plan in registry.PLANNERS:
            plan(self, self.unit)
        return self._edit(self.unit.node)

    def convert(self, node: cst.CSTNode) -> cst.CSTNode:
        edit = self._edit(node)
        assert not isinstance(edit, list)
        return edit

    def convert_children(self, node: cst.CSTNode) -> cst.CSTNode:
        return editing.map_children(node, self._edit)

    def convert_block(self, body: cst.BaseSuite) -> list[cst.CSTNode]:
        edits = [self._edit(line) for line in block_statements(body)]
        return [item for edit in edits for item in editing.as_list(edit)]

    def code(self, node: cst.CSTNode) -> str:
        return self.module.code(self.convert(node))

    def replace(self, node: cst.CSTNode, build: Callable[[], Replacement]) -> None:
        self._planned.setdefault(node, []).append(build)

    def insert_before(self, statement: cst.CSTNode, code: str) -> None:
        self._inserted.setdefault(statement, []).append(code)

    def explain(self, node: cst.CSTNode, comment: str) -> None:
        self._comments[self.module.enclosing(node, cst.SimpleStatementLine)] = f"# {comment}"

    def tf(self, name: str) -> str:
        return f"{self.imports.module_alias('tensorflow')}.{name}"

    def imported(self, name: str) -> str:
        return self.imports.spell(name)

    def respell(self, node: cst.CSTNode, name: str) -> cst.CSTNode | str:
        return self.imports.respell(node, name)

    def helper(self, name: str) -> str:
        return self.imports.helper(name)

    def fresh(self, name: str) -> str:
        # A helper may be asked for later, and a local of its name would hide it.
        taken = (self._variables, self._fresh, self._top_names, library())
        name = editing.fresh_name(name, lambda n: any(n in names for names in taken))
        self._fresh.add(name)
        return name

    def loop_variable(self, name: str) -> str:
        if name not in self._loop_variables:
            self._loop_variables[name] = self.fresh(name)
        return self._loop_variables[name]

    def scope_parameter(self) -> str | None:
        if self.may_take_scope and not self.scope_name:
            self.scope_name = self.group.resolution.scope.name
        return self.scope_name

    def member(self, owner: cst.BaseExpression, name: str) -> str:
        return self.locals.get(name) or f"{self.code(owner)}.{self.words.members.get(name, name)}"

    def note(self, node: cst.CSTNode, code: Code, message: str) -> None:
        self.notes.append((self.unit, node, code, message))

    @functools.cached_property
    def _top_names(self) -> set[str]:
        """Those that new code may come to read, which a script's variables are not."""
        top = (b for found in self.module.bindings[self.module.tree].values() for b in found)
        return {b.name for b in top if b.kind in ("import", "def") or self.external(b.node)}

    @functools.cached_property
    def _variables(self) -> set[str]:
        members = {node.attr for node in self.unit.references if isinstance(node, cst.Attribute)}
        return {n.value for n in self.unit.nodes if isinstance(n, cst.Name) and n not in members}

    def _edit(self, node: cst.CSTNode) -> editing.Edit:
        if node not in self._done:
            before = self._calls_rewritten
            result = self._replacement(node)
            if isinstance(node, cst.BaseStatement):
                edit = self._statements(node, result, self._calls_rewritten > before)
                self._done[node] = self._with_inserted(node, edit)
            elif isinstance(result, str):
                self._calls_rewritten += isinstance(node, cst.Call)
                self._done[node] = self._expression(node, result)
            else:
                assert isinstance(result, cst.CSTNode)
                self._done[node] = result
        return self._done[node]

    def _with_inserted(self, old: cst.CSTNode, edit: editing.Edit) -> editing.Edit:
        texts, why = self._inserted.pop(old, ()), self._comments.get(old)
        if not texts and (not why or not editing.attach_comments(editing.as_list(edit))[0]):
            return edit
        self.is_portable &= not texts
        (first, *rest), comments = editing.attach_comments(editing.as_list(edit))
        new = [line for text in texts for line in self._parse(text, self._column(old))]
        new += [cst.EmptyLine(comment=cst.Comment(why))] if why else []
        above = editing.leading_lines(first)
        return [*above, *new, editing.without_leading_lines(first), *rest, *comments]

    def _replacement(self, node: cst.CSTNode) -> Replacement:
        if planned := self._planned.get(node):
            self.is_portable = False
            return planned.pop()()  # If it converts the node, it gets the plan before it.
        if isinstance(node, cst.SimpleStatementLine):
            if (kept := self.imports.without_dead_bindings(node)) is not node:
                return kept
        for rule, handler in self._handlers(node):
            if (result := handler(self, node)) is not None:
                self.is_portable &= rule.portable or result is node
                return result
        return self._copy_name(node) or self.convert_children(node)

    def _handlers(self, node: cst.CSTNode) -> Iterator[registry.Entry]:
        if isinstance(node, cst.Call) and (name := self.callee(node)):
            if entry := registry.find(registry.CALLS, name):
                yield entry
        elif self._is_reference(node):
            meaning = self.names.resolve(self.module, node)
            if isinstance(meaning, External) and (
                entry := registry.find(registry.REFERENCES, meaning.name)
            ):
                yield entry
        yield from registry.NODES.get(type(node), ())

    def _is_reference(self, node: cst.CSTNode) -> bool:
        return type(node) is cst.Attribute or self.module.is_read(node)

    def _copy_name(self, node: cst.CSTNode) -> Replacement | None:
        """The name of the converted copy, where `node` names a helper that others still need."""
        meaning = self.names.resolve(self.module, node) if self._is_reference(node) else None
        if not isinstance(meaning, Defined) or meaning.bindings[0].node not in self.words.copies:
            return None
        self.is_portable = False
        name = self.words.copies[meaning.bindings[0].node]
        if isinstance(node, cst.Attribute):
            return node.with_changes(attr=cst.Name(name))
        spelling = (
            name if meaning.module is self.module else self.imports.sibling(node, meaning, name)
        )
        if not spelling:
            message = (
                f"`{self.module.code(node)}` needs a converted copy, and is imported indirectly"
            )
            self.decline(node, codes.OPAQUE_CODE, message)
        return spelling

    def _expression(self, old: cst.CSTNode, text: str) -> cst.CSTNode:
        above = self.module.parent.get(old)
        is_head = isinstance(above, (cst.Call, cst.Subscript))
        if (is_head or isinstance(above, _TIGHT_CONTEXTS)) and not getattr(old, "lpar", ()):
            text = as_operand(text)
        new = editing.parse_expression(self.module, text)
        if isinstance(old, cst.BaseExpression) and old.lpar:
            new = new.with_changes(lpar=[*old.lpar, *new.lpar], rpar=[*new.rpar, *old.rpar])
        return new

    def _statements(
        self, old: cst.CSTNode, result: Replacement, has_new_call: bool
    ) -> editing.Edit:
        if result is old:
            return old
        if isinstance(result, cst.SimpleStatementLine) and len(result.body) == 1:
            text = self.module.code(result.body[0])
            room = max(layout.WIDTH - self._column(old), _longest_line(self.module.code(old)))
            is_table = text.partition("\n")[0].rstrip().endswith("{")
            if (is_table or not has_new_call) and _longest_line(text) <= room:
                return result
            if '"""' in text or "'''" in text:  # Re-indenting would change such a string.
                return result
            if isinstance(old, cst.SimpleStatementLine) and (same := self._laid_out(old, text)):
                return result.with_changes(body=same.body)
            result = text
        elif isinstance(result, cst.With) and isinstance(old, cst.With):
            return (
                self._realigned(result, self._column(old))
                if result.items is not old.items
                else result
            )
        elif isinstance(result, cst.CSTNode):
            return result
        new: list[cst.CSTNode] = []
        for item in [result] if isinstance(result, str) else result:
            new += self._parse(item, self._column(old)) if isinstance(item, str) else [item]
        return editing.keep_comments(self.module, old, new)

    def _laid_out(self, old: cst.SimpleStatementLine, text: str) -> cst.SimpleStatementLine | None:
        before = self.module.code(old.body[0])
        room = max(layout.WIDTH - self._column(old), _longest_line(before))
        if not (same := as_laid_out(before, text, room)):
            return None
        line = cst.parse_statement(same, self.module.tree.config_for_parsing)
        return cst.ensure_type(line, cst.SimpleStatementLine)

    def _realigned(self, block: cst.With, column: int) -> cst.With:
        """The lines of a changed header no longer line up under its bracket."""
        items = [
            self.module.code(item.with_changes(comma=cst.MaybeSentinel.DEFAULT))
            for item in block.items
        ]
        if len(items) > 1 or "\n" not in items[0] or "#" in items[0]:
            return block
        header = layout.wrap(f"with {items[0]}:", column + 4).replace("\n", "\n    ")
        parsed = editing.parse_statements(self.module, f"{header}\n    pass")[0]
        return block.with_changes(items=cst.ensure_type(parsed, cst.With).items)

    def _parse(self, statement: str, column: int) -> list[cst.CSTNode]:
        header, is_loop, body = (
            statement.partition(":\n    ") if statement.startswith("for ") else ("", "", statement)
        )
        if is_loop:
            body = layout.wrap(body, column + 4).replace("\n", "\n    ")
            return editing.parse_statements(
                self.module, f"{layout.wrap(header, column)}:\n    {body}"
            )
        return editing.parse_statements(self.module, layout.wrap(body, column))

    def _column(self, node: cst.CSTNode) -> int:
        return editing.depth_of(self.module, node) * len(
            self.module.tree.default_indent.expandtabs(4)
        )


def _longest_line(text: str) -> int:
    return max(map(len, text.splitlines()))
