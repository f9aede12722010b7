"""A config as the source states it: every entry that it can have, wherever that is written."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.dicts import Entry, Value
from rnn_migrate.analysis.values.flow import ValueFlow
from rnn_migrate.knowledge.old_defaults import SECTIONS
from rnn_migrate.knowledge.todays_settings import VARIES


def literal(node: ast.AST | None) -> Any:
    """`VARIES` if it is none."""
    try:
        return ast.literal_eval(node) if isinstance(node, ast.expr) else VARIES
    except (ValueError, TypeError):
        return VARIES


def constants(flow: ValueFlow, file: PythonFile, node: ast.AST | None) -> list[Any]:
    """The different values that it can have, with `VARIES` for those that are not spelled out."""
    found: list[Any] = []
    for value in flow.values(file, node):
        constant = literal(getattr(value, "node", None))
        found += [constant] * (constant not in found)
    return found or [VARIES]


class Settings:
    def __init__(self, flow: ValueFlow, roots: Iterable[Value]) -> None:
        self.flow = flow
        self._sections: dict[str, Settings] = {}
        self.roots = [
            root
            for root in dict.fromkeys(roots)
            if not isinstance(getattr(root, "node", None), ast.Constant)
        ]

    @cached_property
    def _parts(self) -> list[Entry | Value]:
        return list(dict.fromkeys(p for root in self.roots for p in self.flow.dicts.parts(root)))

    @cached_property
    def own(self) -> list[Entry]:
        return [part for part in self._parts if isinstance(part, Entry)]

    def section(self, key: str) -> Settings:
        if key not in self._sections:
            entries = (entry for entry in self.own if entry.key == key)
            values = (v for e in entries for v in self.flow.dict_values(e.file, e.value))
            self._sections[key] = Settings(self.flow, values)
        return self._sections[key]

    @cached_property
    def by_path(self) -> dict[str, list[Entry]]:
        """Under "lr" and "model.dim" alike."""
        found: dict[str, list[Entry]] = {}
        for prefix, settings in self.levels():
            for entry in settings.own:
                if entry.key:
                    found.setdefault(prefix + entry.key, []).append(entry)
        return found

    def levels(self) -> Iterator[tuple[str, Settings]]:
        yield "", self
        keys = {entry.key for entry in self.own}
        yield from ((f"{key}.", self.section(key)) for key in SECTIONS if key in keys)

    def entries(self, *paths: str) -> list[Entry]:
        return [entry for path in paths for entry in self.by_path.get(path, ())]

    def options(self, path: str) -> list[Any]:
        """The values that its entries give."""
        found: list[Any] = []
        for entry in self.entries(path):
            found += [v for v in constants(self.flow, entry.file, entry.value) if v not in found]
        return found

    def surely_has(self, path: str) -> bool:
        key, _, inner = path.partition(".")
        if not self.roots or not all(self.flow.dicts.surely_has(r, key) for r in self.roots):
            return False
        return not inner or self.section(key).surely_has(inner)

    @cached_property
    def stated(self) -> dict[str, Any]:
        """By path, with `VARIES` where runs can differ."""
        found = {path: self.options(path) for path in self.by_path if path not in SECTIONS}
        return {
            path: options[0] if len(options) == 1 and self.surely_has(path) else VARIES
            for path, options in found.items()
        }

    @cached_property
    def unfollowed(self) -> list[Definition]:
        """Where entries come from that the source does not show."""
        found = []
        for prefix, settings in self.levels():
            for part in settings._parts if prefix in ("", "model.") else ():
                if isinstance(part, Entry) and part.key is None:
                    found.append(Definition(part.file, part.key_node))
                elif isinstance(part, Definition):
                    found.append(part)
        return found

    @cached_property
    def dicts(self) -> list[Definition]:
        """Itself and all that it takes entries from."""
        found = [root for root in self.roots if isinstance(root, Definition)]
        seen, followed = set(found), set[tuple[PythonFile, ast.expr]]()
        for made in found:
            taken = [(made.file, source) for source in self.flow.dicts.sources(made) or ()]
            taken += [(c.file, s) for c in self.flow.dicts.changes(made) for s in c.sources]
            for place in (place for place in taken if place not in followed):
                followed.add(place)
                found += (new := [v for v in self.flow.dict_values(*place) if v not in seen])
                seen.update(new)
        return found

    @cached_property
    def policies(self) -> list[Definition]:
        """The tuples of class, spaces and config."""
        tables = self.entries("multiagent.policies", "multiagent.policy_graphs")
        found = (spec for table in tables for spec in self.flow.elements(table.file, table.value))
        specs = (spec for spec in dict.fromkeys(found) if isinstance(spec, Definition))
        return [spec for spec in specs if len(getattr(spec.node, "elts", ())) in (0, 4)]

    @cached_property
    def overrides(self) -> list[Settings]:
        """The configs that are laid over this one: each policy's, and that for evaluation."""
        parts = ((spec.file, policy_part(spec, 3, "config")) for spec in self.policies)
        found = [Settings(self.flow, self.flow.values(*part)) for part in parts]
        return [*found, self.section("evaluation_config")]


def policy_part(spec: Definition, index: int, keyword: str) -> ast.expr | None:
    """Of a policy's tuple, or of its `PolicySpec`."""
    if isinstance(spec.node, ast.Call) and last_name(spec.node) != "PolicySpec":
        return None
    given = getattr(spec.node, "elts", None) or getattr(spec.node, "args", None)
    if isinstance(given, list) and index < len(given):
        return given[index]
    named = getattr(spec.node, "keywords", ())
    return next((word.value for word in named if word.arg == keyword), None)
