"""How one file spells what the new code needs, and the edits to its imports that follow."""

from __future__ import annotations

import functools
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator

import libcst as cst

from rnn_migrate.analysis.module import Binding, Module, imported_from
from rnn_migrate.analysis.names import Defined, External, Names
from rnn_migrate.analysis.syntax import assignment, is_docstring, sole_statement
from rnn_migrate.rewrite import editing, layout, support
from rnn_migrate.rewrite.legacy_bindings import (
    LegacyBindings,
    Rewritten,
    successor,
    without_compat,
    works_today,
)

_USUAL_ALIASES = {"tensorflow": "tf", "numpy": "np"}


class Imports:
    def __init__(self, names: Names, module: Module, rewritten: Rewritten) -> None:
        self.names, self.module = names, module
        self.legacy = LegacyBindings(names, module, rewritten)
        self.helpers: dict[str, str] = {}  # a helper's name in rules/emitted, and here
        self._wanted: dict[str, str] = {}  # a library name, and its spelling
        self._top = module.bindings[module.tree]
        for binding in self.legacy.released:
            # The name lives on for its successor, so that other code that uses it still can.
            today = successor(self.legacy.broken[binding])
            is_same_name = today == "tensorflow" or today.endswith(f".{binding.name}")
            if binding.scope is module.tree and (is_same_name or (today == "gymnasium")):
                if binding.name != "tensorflow" and not self._working(today):
                    self._wanted.setdefault(today, binding.name)

    def module_alias(self, library: str) -> str:
        return self._working(library) or self._want(library, _USUAL_ALIASES.get(library, library))

    def spell(self, name: str) -> str:
        library, _, rest = name.partition(".")
        if found := self._working(name) or self._wanted.get(name):
            return found
        if not rest:
            return self.module_alias(library)
        has_package = self._working(library) or library in self._wanted
        if library == "ray" or (name == "gymnasium.spaces" and not has_package):
            return self._want(name, name.rpartition(".")[2])
        owner, _, last = name.rpartition(".")
        return (
            f"{self.spell(owner) if library != 'tensorflow' else self._in_tensorflow(owner)}.{last}"
        )

    def helper(self, name: str) -> str:
        if name not in self.helpers:
            is_there = self.has_helper(name)
            self.helpers[name] = name if is_there else editing.fresh_name(name, self._is_taken)
        return self.helpers[name]

    def has_helper(self, name: str) -> bool:
        """Whether an earlier run wrote the helper into this file, and it is still as it was."""
        text = editing.in_file_style(self.module, support.library()[name].source)
        return name in self._top and text in self.module.text

    def respell(self, node: cst.CSTNode, name: str) -> cst.CSTNode | str:
        """`node` itself, if it will mean `name` in the new text."""
        meaning, head = self.names.resolve(self.module, node), node
        while isinstance(head, cst.Attribute):
            head = head.value
        assert isinstance(head, cst.Name) and isinstance(meaning, External)
        own = without_compat(meaning.spelled)
        is_same = own in (
            name,
            *(name.replace("keras.", f"keras.{part}.") for part in ("layers", "models")),
        )
        bindings = self.module.lookup(head.value, head)
        is_sound = bindings and not any(b in self.legacy.broken for b in bindings)
        if is_same and is_sound and "compat" not in self.module.code(node):
            return node
        spelling = self.spell(own if is_same else name)
        return node if spelling == self.module.code(node) else spelling

    def sibling(self, node: cst.CSTNode, original: Defined, name: str) -> str | None:
        """Imports `name` from the module that this file imports `node` from."""
        assert isinstance(node, cst.Name)
        for binding in self.module.lookup(node.value, node):
            statement = self.module.parent[binding.node]
            if isinstance(statement, cst.ImportFrom):
                source = imported_from(statement)
                located = self.names.workspace.locate(
                    source.removesuffix(".") or ".", self.module.path
                )
                if located == original.module.path:
                    return self._want(source + name, name)
        return None

    def require(self, name: str, spelling: str) -> None:
        self._wanted[name] = spelling

    def without_dead_bindings(self, line: cst.SimpleStatementLine) -> editing.Edit:
        """An import or alias inside converted code, less whatever that code no longer needs."""
        dead = {b.node for b in self.legacy.released}
        target, _ = assignment(line) or (None, None)
        if target in dead or any(target is b.node for b in self.legacy.broken):
            return [] if target in dead else line.with_changes()
        return self._without(line, dead)

    def edits(self, used: Collection[str]) -> dict[cst.CSTNode, editing.Edit]:
        """Given the names that the new text reads."""
        wanted = {name: local for name, local in self._wanted.items() if local in used}
        dead = {b.node for b in self.legacy.released}
        dead |= {
            b.node for b in self._imports() if b.name not in used and self.module.reads.get(b.name)
        }
        edits: dict[cst.CSTNode, editing.Edit] = {}
        for binding in self.legacy.broken:
            line = self.module.enclosing(binding.node, cst.SimpleStatementLine)
            if line and binding.kind == "assign" and binding.scope is self.module.tree:
                if self.legacy.is_try_import(binding):
                    edits[line] = self._triple(binding, line, wanted.pop("tensorflow", None))
                elif binding.node in dead:
                    edits[line] = editing.keep_comments(self.module, line, [])
        for statement in self.module.imports:
            line = self.module.enclosing(statement, cst.SimpleStatementLine)
            if (
                line
                and line is self.module.parent[statement]
                and self.module.scope_of(line) is self.module.tree
            ):
                if (kept := self._without(line, dead)) is not line:
                    edits[line] = (
                        editing.keep_comments(self.module, line, []) if kept == [] else kept
                    )
        edits |= {
            line: editing.keep_comments(self.module, line, []) for line in self._dead_stars(used)
        }
        self._add(wanted, edits)
        return edits

    def _dead_stars(self, used: Collection[str]) -> Iterator[cst.CSTNode]:
        """`from gone import *`, once the new text reads nothing that came from it."""
        reads = (use for name in used for use in self.module.reads.get(name, ())[:1])
        unbound = (use for use in reads if not self.module.lookup(use.value, use))
        meanings = [
            self.names.resolve(self.module, use)
            for use in unbound
            if use.value not in self._wanted.values()
        ]
        for line, source, _ in self._header:
            if (
                source in self.module.star_imports
                and "*" in self.module.code(line)
                and not works_today(source)
            ):
                if all(m and not getattr(m, "spelled", "").startswith(source) for m in meanings):
                    yield line

    def _imports(self) -> Iterator[Binding]:
        return (b for found in self._top.values() for b in found if b.kind == "import")

    def _working(self, name: str) -> str | None:
        for local, bindings in self._top.items():
            alive = [b for b in bindings if b not in self.legacy.released]
            if alive and alive[0] not in self.legacy.broken and not self._is_shadowed(local, name):
                if self.names.of_binding(self.module, alive[0]) == External(name):
                    return local
        return None

    def _in_tensorflow(self, name: str) -> str:
        return self.module_alias("tensorflow") + name.removeprefix("tensorflow")

    def _is_shadowed(self, local: str, meaning: str) -> bool:
        scopes = (
            found for scope, found in self.module.bindings.items() if scope is not self.module.tree
        )
        others = (b for found in list(scopes) for b in found.get(local, ()))
        return any(
            b not in self.legacy.released
            and self.names.of_binding(self.module, b) != External(meaning)
            for b in others
        )

    def _is_taken(self, local: str, meaning: str = "") -> bool:
        if local in (*self._wanted.values(), *self.helpers.values()) or self._is_shadowed(
            local, meaning
        ):
            return True
        return any(binding not in self.legacy.released for binding in self._top.get(local, ()))

    def _want(self, name: str, local: str) -> str:
        if name not in self._wanted:
            is_taken = functools.partial(self._is_taken, meaning=name)
            local = "tf2" if local == "tf" and is_taken(local) else local
            self._wanted[name] = editing.fresh_name(local, is_taken)
        return self._wanted[name]

    def _triple(
        self, binding: Binding, line: cst.SimpleStatementLine, alias: str | None
    ) -> cst.CSTNode:
        """Today `try_import_tf()` returns the v1 module, TensorFlow itself and its version."""
        is_free = binding in self.legacy.released
        first = editing.fresh_name("tf1", self._is_taken) if is_free else binding.name
        second = alias or (binding.name if is_free else editing.fresh_name("tf2", self._is_taken))
        targets = editing.parse_expression(
            self.module, f"{first}, {second}, {editing.fresh_name('tfv', self._is_taken)}"
        )
        return editing.replace_nodes(self.module, line, {binding.node: targets})

    def _without(
        self, line: cst.SimpleStatementLine, dead: Collection[cst.CSTNode]
    ) -> editing.Edit:
        statement = sole_statement(line)
        if not isinstance(statement, (cst.Import, cst.ImportFrom)) or isinstance(
            statement.names, cst.ImportStar
        ):
            return line
        kept = [alias for alias in statement.names if alias not in dead]
        if len(kept) == len(statement.names):
            return line
        if not kept:
            return []
        kept[-1] = kept[-1].with_changes(comma=statement.names[-1].comma)
        return line.with_changes(body=[statement.with_changes(names=kept)])

    def _add(self, wanted: dict[str, str], edits: dict[cst.CSTNode, editing.Edit]) -> None:
        by_source = defaultdict(list)
        for name, local in sorted(wanted.items()):
            source, _, last = name.rpartition(".")
            alias = last if last == local else f"{last} as {local}"
            by_source[source if source.strip(".") else name.removesuffix(last) or name].append(
                alias
            )
        before: dict[cst.CSTNode, list[cst.CSTNode]] = defaultdict(list)
        after: dict[cst.CSTNode, list[cst.CSTNode]] = defaultdict(list)
        standard = sorted(by_source.keys() & sys.stdlib_module_names)
        for source in sorted(
            by_source, key=lambda name: (name not in standard, name not in wanted, name)
        ):
            aliases = by_source[source]
            if source in wanted:
                text = f"import {aliases[0]}"
            elif self._merge(source, aliases, edits):
                continue
            else:
                text = f"from {source} import {', '.join(aliases)}"
                text = (
                    text
                    if len(text) <= layout.WIDTH
                    else layout.wrap(f"from {source} import ({', '.join(aliases)})", 0)
                )
            anchor, goes_before = self._place(source, source in wanted)
            if (
                source in sys.stdlib_module_names
                and self._opens_third_party(anchor)
                and source == standard[-1]
            ):
                text += "\n\n"
            (before if goes_before else after)[anchor] += editing.parse_statements(
                self.module, text
            )
        for anchor in {*before, *after}:
            old = edits.get(anchor, anchor)
            items = (
                old
                if isinstance(old, list)
                else [*editing.leading_lines(old), old.with_changes(leading_lines=())]
            )
            gap = next(
                (i for i, item in enumerate(items) if not isinstance(item, cst.EmptyLine)),
                len(items),
            )
            edits[anchor] = [*items[:gap], *before[anchor], *items[gap:], *after[anchor]]

    def _opens_third_party(self, anchor: cst.CSTNode) -> bool:
        return any(
            line is anchor and name.partition(".")[0] not in sys.stdlib_module_names
            for line, name, _ in self._header
        )

    def _merge(
        self, source: str, aliases: list[str], edits: dict[cst.CSTNode, editing.Edit]
    ) -> bool:
        for line, name, _ in self._header:
            current = edits.get(line, line)
            statement = None if isinstance(current, list) else sole_statement(current)
            if (
                name == source
                and isinstance(statement, cst.ImportFrom)
                and not isinstance(current, list)
            ):
                text = self.module.code(statement.with_changes(semicolon=cst.MaybeSentinel.DEFAULT))
                text = ", ".join([text, *aliases])
                if not statement.lpar and "*" not in text and len(text) <= layout.WIDTH:
                    parsed = editing.parse_statements(self.module, text)[0]
                    edits[line] = current.with_changes(body=[sole_statement(parsed)])
                    return True
        return False

    @functools.cached_property
    def _header(self) -> list[tuple[cst.CSTNode, str, bool]]:
        """The import lines above the first definition: each with its source, and if it is plain."""
        found = []
        for line in self.module.tree.body:
            statement = sole_statement(line)
            if isinstance(statement, cst.Import):
                found.append((line, statement.names[0].evaluated_name, True))
            elif isinstance(statement, cst.ImportFrom):
                found.append((line, imported_from(statement).removesuffix("."), False))
            elif found and isinstance(line, cst.ClassDef):
                break
        return found  # type: ignore[return-value]

    def _place(self, source: str, is_plain: bool) -> tuple[cst.CSTNode, bool]:
        """The line to put a new import next to, and whether it goes before that line."""
        library = source.partition(".")[0].removesuffix("nasium")
        kin = [(line, name) for line, name, _ in self._header if name.partition(".")[0] == library]
        if kin:
            later = [line for line, name in kin if name > source or is_plain]
            return (later[0], True) if later else (kin[-1][0], False)
        lines = [(line, name) for line, name, _ in self._header if name != "__future__"]
        if is_plain and lines:
            libraries = [line for line, name in lines if name.startswith(("tensorflow", "ray"))]
            is_standard = source in sys.stdlib_module_names
            return (libraries[0] if libraries and not is_standard else lines[0][0]), True
        if self._header:
            libraries = [line for line, name in lines if name.startswith(("tensorflow", "numpy"))]
            return (
                libraries[-1] if libraries and library in ("ray", "gym") else self._header[-1][0]
            ), False
        return next(line for line in self.module.tree.body if not is_docstring(line)), True
