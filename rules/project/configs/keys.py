"""Gives each entry of a config today's key, in the dict where today's Ray looks for it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.values.data_files import DataFile
from rnn_migrate.analysis.values.dicts import Entry
from rnn_migrate.knowledge.config_keys import (
    EXPLORATION_FACTORS,
    Derived,
    Lost,
    Renamed,
    Switch,
    fate,
)
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.todays_settings import VARIES, is_idle, translated
from rnn_migrate.rules.project.configs.editor import DictEditor
from rnn_migrate.rules.project.configs.layout import Source, rendered
from rnn_migrate.rules.project.configs.settings import Settings, literal


@dataclass(frozen=True)
class EntryMove:
    """An entry whose value belongs in another dict, or under a key that another entry has."""

    path: str
    entry: Entry
    value: Any  # today's, or `VARIES` for the entry's own


class Keys:
    def __init__(
        self,
        editor: DictEditor,
        settings: Settings,
        algorithm: str | None,
        releases: tuple[RayVersion, RayVersion],
        kept: Collection[str],
    ) -> None:
        """`algorithm` is None if runs differ in it. Entries under `kept` keys are never removed."""
        self.editor, self.settings, self.algorithm, self.kept = editor, settings, algorithm, kept
        self.ray, self.target = releases
        self.moves: list[EntryMove] = []

    def rename(self, but: Collection[str] = ()) -> None:
        for path, entries in self.settings.by_path.items():
            for entry in entries if path not in but else ():
                self._rename(path, entry)

    def _rename(self, path: str, entry: Entry) -> None:
        row, value = fate(path, self.target), literal(entry.value)
        if self._does_nothing(path, entry):
            if entry.key not in self.kept:
                self.editor.remove(entry)
        elif isinstance(row, Switch):
            self._switch(row, entry)
        elif isinstance(row, Renamed) and row.paths[0].count(".") != path.count("."):
            self.moves.append(EntryMove(row.paths[0], entry, VARIES))
        elif isinstance(row, Renamed):
            self.editor.rename(entry, *(new.rpartition(".")[2] for new in row.paths))
            new = translated(path, value, self.target)[row.paths[0]]
            if repr(new) != repr(value):
                self.editor.set_value(entry, new)

    def _switch(self, row: Switch, entry: Entry) -> None:
        flag = literal(entry.value)
        if isinstance(flag, (bool, int)):
            value = row.if_true if flag else row.if_false
        else:
            value = _either(entry, row)
        rivals = [
            p for p in self.settings.by_path if getattr(fate(p, self.target), "path", p) == row.path
        ]
        # As in `if args.eager: config["eager"] = True`, which overrules what was there.
        flags = self.settings.entries(*(p for p in rivals if p != row.path))
        overrules = all(type(e.holder) is ast.Assign and literal(e.value) is True for e in flags)
        if "." in row.path or value is VARIES or (len(rivals) > 1 and not overrules):
            self.moves.append(EntryMove(row.path, entry, value))
        else:
            self.editor.rename(entry, row.path)
            self.editor.set_value(entry, value)

    def _does_nothing(self, path: str, entry: Entry) -> bool:
        row, value = fate(path, self.target), literal(entry.value)
        if isinstance(row, Lost):
            return value in row.harmless
        if isinstance(row, Derived):
            return bool(self.algorithm) and self.can_derive
        if path == "model.vf_share_layers" and not self.algorithm:
            return False
        return row == Renamed(()) or is_idle(self.algorithm or "PG", path, value, self.ray)

    @property
    def can_derive(self) -> bool:
        return VARIES not in map(self.settings.stated.get, EXPLORATION_FACTORS)

    def can_move(self, shared: Collection[ast.AST]) -> bool:
        """`shared` holds the sections that some other config, without these entries, has too."""
        return self.movable(shared) == self.moves

    def movable(self, shared: Collection[ast.AST]) -> list[EntryMove]:
        stuck = {
            m.path for m in self.moves if not (self._as_store(m) or self._is_movable(m, shared))
        }
        return [move for move in self.moves if move.path not in stuck]

    def move(self, moves: Sequence[EntryMove]) -> None:
        for move in moves:
            entry = move.entry
            if self._as_store(move):
                self.editor.set_default(self.settings, move.path.partition(".")[0], {})
                self.editor.rename(entry, move.path)
                if move.value is not VARIES:
                    self.editor.set_value(entry, move.value)
                continue
            value = literal(entry.value) if move.value is VARIES else move.value
            self.editor.remove(entry)
            value = Source(entry.file.code(entry.value)) if value is VARIES else value
            self.editor.force(self.settings, move.path, value)

    def move_within_data_files(self, moves: Sequence[EntryMove]) -> None:
        """Where a run loads one of several files, each gets the section, if nothing else has it."""
        for move in moves:
            entry, value = move.entry, literal(move.entry.value)
            is_plain = isinstance(entry.file, DataFile) and value is not VARIES
            is_free = entry.key not in self.kept and self._has_place(move)
            if is_plain and is_free and not self.settings.entries(move.path.partition(".")[0]):
                own = Settings(self.settings.flow, [Definition(entry.file, entry.holder)])
                self.editor.remove(entry)
                self.editor.force(own, move.path, value if move.value is VARIES else move.value)

    def _as_store(self, move: EntryMove) -> bool:
        """Whether `config["old"] = x` can become `config["section"]["new"] = x` where it stands."""
        entry, section = move.entry, move.path.partition(".")[0]
        if not isinstance(entry.holder, ast.Assign) or not self._has_place(move):
            return False
        rivals = [other.entry for other in self.moves if other.path == move.path]
        made_here = {made.node for made in self.settings.section(section).dicts}
        return all(isinstance(rival.holder, ast.Assign) for rival in rivals) and all(
            other.file is entry.file
            and other.file.scope(other.holder) is entry.file.scope(entry.holder)
            and other.file.range(other.holder) < entry.file.range(entry.holder)
            and other.value in made_here
            for other in self.settings.entries(section)
        )

    def _is_movable(self, move: EntryMove, shared: Collection[ast.AST]) -> bool:
        entry, key = move.entry, str(move.entry.key)
        section = self.settings.section(move.path.partition(".")[0])
        is_constant = literal(entry.value) is not VARIES
        homes: Sequence[Any] = [*section.roots, *self.settings.roots]
        return (
            self._has_place(move)
            and len(self.settings.entries(key)) == 1
            and self.settings.surely_has(key)
            and key not in self.kept
            and self.editor.can_extend(section)
            and not any(made.node in shared for made in section.dicts)
            and (is_constant or all(_is_beside(entry, home) for home in homes))
        )

    def _has_place(self, move: EntryMove) -> bool:
        is_flag = isinstance(fate(str(move.entry.key), self.target), Switch)
        return "." in move.path and not (is_flag and move.value is VARIES)


def _is_beside(entry: Entry, home: Any) -> bool:
    file = entry.file
    return home.file is file and file.statement(home.node) is file.statement(entry.holder)


def _either(entry: Entry, row: Switch) -> Any:
    file = entry.file
    if isinstance(file, DataFile) or not isinstance(entry.value, (ast.Name, ast.Attribute)):
        return VARIES
    on, off = (rendered(file, choice) for choice in (row.if_true, row.if_false))
    return Source(f"{on} if {file.code(entry.value)} else {off}")
