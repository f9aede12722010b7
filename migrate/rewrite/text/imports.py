"""How one file spells what the new code needs, and so what it will have to import."""

from __future__ import annotations

import functools
from collections.abc import Collection

import libcst as cst

from rnn_migrate.analysis.module import Module, imported_from
from rnn_migrate.analysis.names import Defined, External, Names
from rnn_migrate.analysis.syntax import assignment, is_name, sole_statement
from rnn_migrate.rewrite.text import editing, helper_library
from rnn_migrate.rewrite.text.legacy_bindings import (
    LegacyBindings,
    Rewritten,
    successor,
    without_compat,
)

USUAL_ALIASES = {"tensorflow": "tf", "numpy": "np"}


class Imports:
    def __init__(self, names: Names, module: Module, rewritten: Rewritten) -> None:
        self.names, self.module = names, module
        self.legacy = LegacyBindings(names, module, rewritten)
        self.helpers: dict[str, str] = {}  # a helper's name in rules/emitted, and here
        self.wanted: dict[str, str] = {}  # a library name, and its spelling
        self._top = module.bindings[module.tree]
        for binding in self.legacy.released:
            # The name lives on for its successor, so that other code that uses it still can.
            today = successor(self.legacy.broken[binding])
            is_same_name = today == "tensorflow" or today.endswith(f".{binding.name}")
            if self.legacy.has_only_moved(binding):
                self.wanted.setdefault(self.legacy.broken[binding], binding.name)
            elif binding.scope is module.tree and (is_same_name or (today == "gymnasium")):
                if binding.name != "tensorflow" and not self._working(today):
                    self.wanted.setdefault(today, binding.name)

    def module_alias(self, library: str) -> str:
        return self._working(library) or self._want(library, USUAL_ALIASES.get(library, library))

    def spell(self, name: str) -> str:
        library, _, rest = name.partition(".")
        if found := self._working(name) or self.wanted.get(name):
            return found
        if not rest:
            return self.module_alias(library)
        has_package = self._working(library) or library in self.wanted
        owner, _, last = name.rpartition(".")
        if library == "ray" and last.islower() and self._is_taken(last, name):
            return f"{self._want(owner, owner.rpartition('.')[2])}.{last}"
        if library == "ray" or (name == "gymnasium.spaces" and not has_package):
            return self._want(name, last)
        return (
            f"{self.spell(owner) if library != 'tensorflow' else self._in_tensorflow(owner)}.{last}"
        )

    def helper(self, name: str) -> str:
        if name not in self.helpers:
            self.helpers[name] = name if self.has_helper(name) else self.free_name(name)
        return self.helpers[name]

    def has_helper(self, name: str) -> bool:
        """Whether an earlier run wrote the helper into this file, and it is still as it was."""
        if name not in self._top or name not in helper_library.library():
            return False
        return (
            editing.in_file_style(self.module, helper_library.library()[name].source)
            in self.module.text
        )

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
        target, _ = assignment(self.module.parent[node]) or (None, None)
        if is_name(target, spelling) and name.startswith("tensorflow."):  # The alias itself.
            spelling = self._in_tensorflow(name)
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

    def without_dead_bindings(self, line: cst.SimpleStatementLine) -> editing.Edit:
        """An import or alias inside converted code, less whatever that code no longer needs."""
        kept = without_aliases(line, {binding.node for binding in self.legacy.released})
        target, _ = assignment(line) or (None, None)
        if kept is line and any(target is binding.node for binding in self.legacy.broken):
            return line.with_changes()  # Other code needs this alias, so no rule is to see it.
        return kept or []

    def free_name(self, name: str) -> str:
        return editing.fresh_name(name, self._is_taken)

    def _working(self, name: str) -> str | None:
        found = self._still_bound.get(name, ())
        return next((local for local in found if not self._is_shadowed(local, name)), None)

    @functools.cached_property
    def _still_bound(self) -> dict[str, list[str]]:
        """The file's own names for what is outside the project, by its dotted name."""
        found: dict[str, list[str]] = {}
        for local, bindings in self._top.items():
            alive = [b for b in bindings if b not in self.legacy.released]
            if alive and alive[0] not in self.legacy.broken:
                meaning = self.names.of_binding(self.module, alive[0])
                if isinstance(meaning, External) and not meaning.presets:
                    found.setdefault(meaning.spelled, []).append(local)
        return found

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
        if local in (*self.wanted.values(), *self.helpers.values()) or self._is_shadowed(
            local, meaning
        ):
            return True
        return any(binding not in self.legacy.released for binding in self._top.get(local, ()))

    def _want(self, name: str, local: str) -> str:
        if name not in self.wanted:
            is_taken = functools.partial(self._is_taken, meaning=name)
            local = "tf2" if local == "tf" and is_taken(local) else local
            self.wanted[name] = editing.fresh_name(local, is_taken)
        return self.wanted[name]


def without_aliases(
    line: cst.SimpleStatementLine, dead: Collection[cst.CSTNode]
) -> cst.CSTNode | None:
    """An import or alias line less the dead bindings; None if nothing is left of it."""
    statement, (target, _) = sole_statement(line), assignment(line) or (None, None)
    if target in dead:
        return None
    if not isinstance(statement, (cst.Import, cst.ImportFrom)) or isinstance(
        statement.names, cst.ImportStar
    ):
        return line
    kept = [alias for alias in statement.names if alias not in dead]
    if len(kept) == len(statement.names):
        return line
    last = [alias.with_changes(comma=statement.names[-1].comma) for alias in kept[-1:]]
    return (
        line.with_changes(body=[statement.with_changes(names=kept[:-1] + last)]) if kept else None
    )
