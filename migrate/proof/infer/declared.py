"""The spaces and custom options that the project's own files spell out."""

from __future__ import annotations

import ast
import contextlib
import functools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rnn_migrate.analysis.inventory import Sources
from rnn_migrate.diagnostics import SourceError
from rnn_migrate.parsing import parse_module
from rnn_migrate.proof.infer.constants import Constants, assignments, last_name
from rnn_migrate.proof.records.setup import OPTION_TABLES
from rnn_migrate.scenario.spaces import Space

MOST_FILES = 40  # of each kind, the nearest to the model first
_SPACE_NAMES = {
    "observation": re.compile(r"_?(obs|observation)_space", re.I),
    "action": re.compile(r"_?(act|action)_space", re.I),
}


@dataclass(frozen=True)
class Declaration:
    value: Any
    path: Path
    line: int | None = None


class Declarations:
    def __init__(self, sources: Sources, near: Path) -> None:
        self._sources, self._near = sources, near
        self.constants = functools.cache(self._constants)
        self._defining = functools.cache(self._file_defining)

    def spaces(self, kind: str) -> list[Declaration]:
        """Each "observation" or "action" space that is assigned or returned under its name."""
        name = _SPACE_NAMES[kind]
        found: dict[str, Declaration] = {}
        for path in self._mentioning(name.pattern):
            file = self.constants(path)
            for node in _named_values(file.tree, name):
                if isinstance(space := file.value(node), Space):
                    found.setdefault(str(space), Declaration(space, path, node.lineno))
        return list(found.values())

    def option_tables(self) -> Iterator[Declaration]:
        pattern = "|".join(OPTION_TABLES)
        for path in self._mentioning(pattern):
            file = self.constants(path)
            for node in _named_values(file.tree, re.compile(pattern)):
                if isinstance(table := file.value(node), dict):
                    yield Declaration(table, path, node.lineno)
        for path in self._mentioning(pattern, python=False):
            for table in _tables_in(_load_data(path, self._text(path))):
                yield Declaration(table, path)

    def _mentioning(self, pattern: str, python: bool = True) -> list[Path]:
        def distance(path: Path) -> tuple[int, Path]:
            return -sum(path.is_relative_to(up) for up in (self._near, *self._near.parents)), path

        files = self._sources.python_files() if python else self._sources.other_files()
        found = (path for path in files if re.search(pattern, self._text(path), re.I | re.M))
        return sorted(found, key=distance)[:MOST_FILES]

    def _constants(self, path: Path) -> Constants:
        tree = ast.Module([], [])
        with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            tree = parse_module(self._text(path))
        return Constants(tree, self._defining)

    def _file_defining(self, name: str) -> Constants | None:
        paths = self._mentioning(rf"^(?-i:{name}) *=") if name.isupper() else []
        return self.constants(paths[0]) if paths else None

    def _text(self, path: Path) -> str:
        try:
            return self._sources.read(path)
        except SourceError:
            return ""


def _named_values(tree: ast.AST, name: re.Pattern[str]) -> Iterator[ast.expr]:
    """What is assigned to the name, stored or passed under it, or returned by its function."""
    for node in ast.walk(tree):
        pairs = [(_key(target), value) for target, value in assignments(node)]
        if isinstance(node, ast.Dict):
            pairs += zip(map(_key, node.keys), node.values, strict=True)
        elif isinstance(node, ast.keyword):
            pairs.append((node.arg or "", node.value))
        elif isinstance(node, ast.FunctionDef) and name.fullmatch(node.name):
            results = (part.value for part in ast.walk(node) if isinstance(part, ast.Return))
            pairs += [(node.name, result) for result in results if result]
        yield from (value for key, value in pairs if name.fullmatch(key))


def _key(node: ast.AST | None) -> str:
    if isinstance(node, ast.Subscript):
        return _key(node.slice)
    return str(node.value) if isinstance(node, ast.Constant) else last_name(node) if node else ""


def _load_data(path: Path, text: str) -> Any:
    """None if it cannot be read: such a file only offers guesses."""
    with contextlib.suppress(ValueError, RecursionError, ImportError):
        if path.suffix == ".json":
            return json.loads(text)
        import yaml

        with contextlib.suppress(yaml.YAMLError, TypeError):
            # Aliases can make a short file a huge or endless tree.
            if not any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
                return json.loads(json.dumps(yaml.safe_load(text)))
    return None


def _tables_in(data: Any) -> Iterator[dict[str, Any]]:
    for key, value in data.items() if isinstance(data, dict) else ():
        if key in OPTION_TABLES and isinstance(value, dict):
            yield value
        else:
            yield from _tables_in(value)
