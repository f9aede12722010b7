"""Renames, removes and adds a dict's entries, wherever and however they are written."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import Any

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.dicts import Entry, Value, written
from rnn_migrate.analysis.values.flow import ValueFlow
from rnn_migrate.rules.project.configs import layout
from rnn_migrate.rules.project.configs.layout import Source, rendered
from rnn_migrate.rules.project.configs.settings import Settings
from rnn_migrate.rules.project.draft import Draft

# Tune would try every pair of two grids, so the second key follows the first.
_FOLLOWS = "spec.config.model.{}"


class DictEditor:
    """Several launches can share an entry, so the first word on it counts. End with `finish`."""

    def __init__(self, draft: Draft, flow: ValueFlow) -> None:
        self.draft, self.flow = draft, flow
        self._renamed: dict[Entry, tuple[str, ...]] = {}
        self._values: dict[Entry, Any] = {}
        self._removed: dict[Entry, None] = {}
        self._added: dict[Definition, dict[str, Any]] = defaultdict(dict)
        self._leading: set[tuple[Definition, str]] = set()

    def rename(self, entry: Entry, *keys: str) -> None:
        """With two keys, both get the value. A store can take a dotted path."""
        if entry.key and keys != (entry.key,):
            self._renamed.setdefault(entry, keys)

    def set_value(self, entry: Entry, value: Any) -> None:
        self._values.setdefault(entry, value)

    def remove(self, entry: Entry) -> None:
        self._removed[entry] = None

    def add(self, made: Definition, key: str, value: Any, leads: bool = False) -> None:
        added = self._added[self._home(made)]
        self._leading.update([(made, key)] if leads else [])
        if isinstance(value, dict) and isinstance(added.get(key), dict):
            value = value | added.pop(key)
        added.setdefault(key, value)

    def _home(self, made: Definition) -> Definition:
        """In `dict(base, **{...})`, the braces."""
        inline = [s for s in self.flow.dicts.sources(made) or () if isinstance(s, ast.Dict)]
        return (
            Definition(made.file, inline[-1])
            if inline and isinstance(made.node, ast.Call)
            else made
        )

    def can_extend(self, settings: Settings) -> bool:
        return all(
            isinstance(root, Definition)
            and self.flow.dicts.sources(root) is not None
            and root.file.path in self.draft.scope
            for root in settings.roots
        )

    def set_default(
        self, settings: Settings, path: str, value: Any, replaces: bool = False
    ) -> None:
        """Gives the value to every run that would not set the key. It `replaces` an earlier one."""
        for added in (self._added.get(self._home(made), {}) for made in settings.dicts):
            added.update({path: value} if replaces and path in added else {})
        key, _, inner = path.partition(".")
        if inner:
            self.set_default(settings.section(key), inner, value)
        for root in settings.roots:
            self._set_default(root, key, {inner: value} if inner else value, ())

    def _set_default(self, made: Value, key: str, value: Any, seen: tuple[Value, ...]) -> None:
        dicts = self.flow.dicts
        if isinstance(made, str) or made in seen or (sources := dicts.sources(made)) is None:
            return
        spellings = [key, *(e.key for e, new in self._renamed.items() if key in new)]
        live = [e for e in self.flow.entries(made) if e.key in spellings and e not in self._removed]
        if any(dicts.surely_has(made, str(entry.key)) for entry in live):
            return
        below = [v for source in sources for v in self.flow.values(made.file, source)]
        lowest = self.flow.definitions(made.file, sources[0]) if sources else []
        # What cannot be followed may hold the key too.
        parts = (part for value in below for part in dicts.parts(value))
        is_overridden = any(not isinstance(p, Entry) or not p.key or p in live for p in parts)
        is_inherited = lowest and all(key in self._added.get(self._home(v), ()) for v in lowest)
        if is_inherited or (is_overridden and not isinstance(made.node, ast.Dict)):
            for base in lowest:
                self._set_default(base, key, value, (*seen, made))
        else:
            self.add(made, key, value, leads=is_overridden)

    def force(self, settings: Settings, path: str, value: Any) -> None:
        for entry in settings.entries(path):
            self.set_value(entry, value)
        self.set_default(settings, path, value)

    def finish(self) -> None:
        gone: dict[Definition, list[ast.AST]] = defaultdict(list)
        for entry in self._removed:
            if _is_item(entry):
                gone[Definition(entry.file, entry.holder)].append(entry.key_node)
            else:
                self._remove_store(entry)
        for entry in dict.fromkeys([*self._renamed, *self._values]):
            if entry not in self._removed:
                self._rewrite(entry)
        # Inner ones first: in YAML, their ends and those of the outer ones are one place.
        for made in sorted({*gone, *self._added}, key=lambda d: d.file.range(d.node), reverse=True):
            if made.file.path in self.draft.scope:
                self._lay_out(made, gone[made], self._added[made])

    def _rewrite(self, entry: Entry) -> None:
        draft, file = self.draft, entry.file
        if file.path not in draft.scope:
            return
        value = file.code(entry.value)
        if entry in self._values:
            value = rendered(file, self._values[entry])
            draft.replace(file, entry.value, value)
        if entry not in self._renamed:
            return
        *others, key = self._renamed[entry]
        if isinstance(entry.holder, ast.Assign):
            owner = file.code(entry.owner)
            keys = (_subscripts(file, entry, name) for name in (*others, key))
            return draft.replace(file, entry.key_node, f"] = {owner}[".join(keys))
        start, end = file.range(entry.key_node)
        is_keyword = isinstance(entry.key_node, ast.keyword)
        text = key if is_keyword else _subscripts(file, entry, key)
        for other in others:
            if "grid_search" in value or "sample_from" in value:
                value = rendered(file, {"eval": _FOLLOWS.format(key)})
            item = layout.item_text(file, entry.holder, other, Source(value))
            text = item + self._separator(entry, start) + text
        draft.replace(file, (start, start + len(str(entry.key)) if is_keyword else end), text)

    def _separator(self, entry: Entry, start: int) -> str:
        file = entry.file
        line = "\n" + file.text[start - layout.column(file, start) : start]
        if layout.is_block(file, entry.holder):
            return "\n" + " " * layout.column(file, start)
        return "," + (line if layout.starts_line(file, start) else " ")

    def _remove_store(self, entry: Entry) -> None:
        line = entry.file.statement(entry.holder)
        if len(getattr(line, "targets", [line])) == 1 and line in (
            entry.holder,
            entry.file.parent[entry.holder],
        ):
            self.draft.remove(entry.file, line)

    def _lay_out(self, made: Definition, gone: list[ast.AST], added: dict[str, Any]) -> None:
        draft, file, node = self.draft, made.file, made.node
        line = file.parent[node]
        if (
            last_name(node) == "update"
            and isinstance(line, ast.Expr)
            and not getattr(node, "args", ())
        ):
            if len(gone) == len(getattr(node, "keywords", ())):
                return draft.remove(file, line)
        if (
            gone
            or isinstance(node, ast.Dict)
            or (
                isinstance(node, ast.Call)
                and (written(file, node) or not (node.args or self.flow.dicts.sources(made)))
            )
        ):
            first = {key: added[key] for key in added if (made, key) in self._leading}
            last = {key: added[key] for key in added if key not in first}
            for place, text in layout.relaid(file, node, gone, first, last):
                draft.replace(file, place, text)
            return
        items = [layout.item_text(file, file.tree, *item) for item in added.items()]
        if isinstance(line, ast.Assign) and isinstance(line.targets[0], (ast.Name, ast.Attribute)):
            body = "".join(f"    {item},\n" for item in items)
            draft.insert_after(file, line, f"{file.code(line.targets[0])}.update({{\n{body}}})")
        else:
            draft.wrap(file, node, "{**", f", {', '.join(items)}}}")


def _is_item(entry: Entry) -> bool:
    is_setdefault = last_name(entry.holder) == "setdefault"
    return isinstance(entry.holder, (ast.Dict, ast.Call)) and not is_setdefault


def _subscripts(file: PythonFile, entry: Entry, path: str) -> str:
    """The key, in the quotes that the old one had."""
    quote = file.code(entry.key_node)[-1]
    quote = quote if quote in "\"'" else ""
    return "][".join(f"{quote}{key}{quote}" for key in path.split("."))
