"""Checks the new text before anything is written."""

from __future__ import annotations

import builtins
import symtable
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from rnn_migrate.analysis.hints import uses_legacy_api
from rnn_migrate.analysis.inventory import Sources
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.survey import Survey


class Overlay:
    """The project as it would be after the changes."""

    def __init__(self, sources: Sources, changes: Mapping[Path, str]) -> None:
        self.root, self._sources, self._changes = sources.root, sources, changes

    def python_files(self) -> Sequence[Path]:
        return list(dict.fromkeys([*self._sources.python_files(), *self._changes]))

    def other_files(self) -> Sequence[Path]:
        return self._sources.other_files()

    def is_file(self, path: Path) -> bool:
        return path in self._changes or self._sources.is_file(path)

    def read(self, path: Path) -> str:
        return self._changes[path] if path in self._changes else self._sources.read(path)


def faults(
    survey: Survey, changes: Mapping[Path, str], migrated: Sequence[Model], dormant: Collection[str]
) -> Iterator[tuple[Path, str]]:
    """`dormant` are names that only code which never runs may still read."""
    after = Survey(Overlay(survey.workspace.sources, changes), survey.request)
    for path, text in changes.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(text, str(path), "exec", dont_inherit=True)
        except SyntaxError as error:
            yield path, f"the new text does not compile: {error.msg}"
            continue
        old = survey.workspace.module(path) if survey.workspace.sources.is_file(path) else None
        own = [model for model in migrated if model.cls.module.path == path]
        if not own or not old:
            continue
        if lost := lost_names(old.text, text) - set(dormant):
            yield path, f"the new text does not define `{min(lost)}`"
        for model in own:
            texts = (after.workspace.text(file) for file in survey.files_of(model))
            if not any(map(uses_legacy_api, texts)) or not (new := after.workspace.module(path)):
                continue
            place = [node for node in old.classes if node.name.value == model.cls.name].index(
                model.cls.node
            )
            namesakes = [node for node in new.classes if node.name.value == model.cls.name]
            if after.is_legacy(after.classes.get(new, namesakes[place])):
                yield path, f"a second run would change `{model.cls.name}` again"


def lost_names(old: str, new: str) -> set[str]:
    """What the new text reads and does not define, but for what the old one did not either."""
    unbound = unbound_names(new)
    return unbound and unbound - unbound_names(old)


def unbound_names(text: str) -> set[str]:
    with warnings.catch_warnings(action="ignore"):
        top = symtable.symtable(text, "<model>", "exec")
    read, pending = set[str](), [top]
    while pending:
        scope = pending.pop()
        pending += scope.get_children()
        # Looking a symbol up is slow, and a function can list its global ones.
        is_function = isinstance(scope, symtable.Function)
        names = scope.get_globals() if is_function else scope.get_identifiers()  # type: ignore[attr-defined]
        for symbol in map(scope.lookup, set(names) - read - vars(builtins).keys()):
            if symbol.is_global() and symbol.is_referenced():
                read.add(symbol.get_name())
    return read - {name for name in read & top.get_identifiers() if top.lookup(name).is_local()}
