"""Each place where a project's Python, YAML or JSON sets one of the old model config's switches."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rnn_migrate.analysis.models.configs import dict_items
from rnn_migrate.analysis.models.options import EITHER, SWITCHES
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.workspace import Workspace

_MODEL = "custom_model"
_SWITCH = re.compile("|".join(key.replace("_", "[-_]") for key in SWITCHES))
_MERGERS = ("update", "merge_dicts", "deep_update")
_DEFAULTS = re.compile(r"DEFAULT_CONFIG|MODEL_DEFAULTS|_default_config")
_READS_DATA = re.compile(r"load|eval\(|vars\(|json|yaml", re.I)

# Which dict is meant: what tells it from all others, and then the keys that lead into it.
Place = tuple[Hashable, ...]


@dataclass(frozen=True)
class Setting:
    key: str
    values: frozenset[bool]
    place: Place


@dataclass(frozen=True)
class ModelConfig:
    path: Path
    place: Place
    name: str | None  # of its `custom_model`: None if that is computed, and "" for RLlib's own
    is_whole: bool  # written out in one piece, so that nothing is inherited from another config
    is_open: bool = False  # merged with data that only the run knows
    is_for_dqn: bool = False  # inside a config with keys that only that has


@dataclass
class SwitchSettings:
    configs: list[ModelConfig] = field(default_factory=list)
    settings: list[Setting] = field(default_factory=list)

    @classmethod
    def of_project(cls, workspace: Workspace) -> SwitchSettings:
        found = cls()
        data = (
            p for p in workspace.sources.other_files() if p.suffix in (".yaml", ".yml", ".json")
        )
        for path in workspace.sources.python_files():
            if _MODEL in (text := workspace.text(path)) or _SWITCH.search(text):
                _PythonReader(workspace.outline(path), found).read()
        for path in data:
            if _MODEL in (text := workspace.text(path)) or _SWITCH.search(text):
                found._read_data(path, text)
        return found

    def add_unknown(self, path: Path, text: str) -> None:
        """A switch that is named where its value cannot be told may have either."""
        keys = (key.replace("-", "_") for key in _SWITCH.findall(text))
        self.settings += [Setting(key, EITHER, (path,)) for key in keys]

    def _read_data(self, path: Path, text: str) -> None:
        import yaml

        try:
            documents = _json(text) if path.suffix == ".json" else list(yaml.safe_load_all(text))
        except (ValueError, RecursionError, yaml.YAMLError):
            return self.add_unknown(path, text)
        pending: list[tuple[Place, object]] = [((path,), documents)]
        seen = set()  # YAML's aliases can nest one value in itself, or repeat it without end.
        while pending:
            place, value = pending.pop()
            if isinstance(value, dict):
                self._read_mapping(path, place, value)
            if isinstance(value, (dict, list)) and id(value) not in seen:
                seen.add(id(value))
                items = value.items() if isinstance(value, dict) else enumerate(value)
                pending += [((*place, key), item) for key, item in items]

    def _read_mapping(self, path: Path, place: Place, mapping: dict[object, object]) -> None:
        if _MODEL in mapping:
            self.configs.append(ModelConfig(path, place, _name(mapping[_MODEL]), is_whole=True))
        self.settings += [Setting(k, _values(mapping[k]), place) for k in SWITCHES if k in mapping]


class _PythonReader:
    def __init__(self, file: PythonFile, found: SwitchSettings) -> None:
        self.file, self.found = file, found

    def read(self) -> None:
        file = self.file
        for node in (*file.nodes(ast.Dict), *file.nodes(ast.Call)):
            keywords = [(k.arg, k.value) for k in getattr(node, "keywords", ()) if k.arg]
            for key, value in keywords or dict_items(node):
                self._add(node, key, value)
        for item in (*file.nodes(ast.Subscript), *file.nodes(ast.Attribute)):
            if isinstance(item, (ast.Subscript, ast.Attribute)) and type(item.ctx) is ast.Store:
                line = file.parent[item]
                self._add(item.value, _key(item), line.value if type(line) is ast.Assign else line)
        for constant in file.nodes(ast.Constant):
            if isinstance(constant.value, str) and not self._is_accounted_for(constant):
                self.found.add_unknown(file.path, constant.value)

    def _is_accounted_for(self, text: ast.Constant) -> bool:
        """A docstring or a key. Anything else may be a command-line flag or JSON."""
        above = self.file.parent[text]
        if isinstance(above, ast.Call):
            return getattr(above.func, "attr", "") == "get"
        return isinstance(above, (ast.Expr, ast.Subscript)) or text in getattr(above, "keys", ())

    def _add(self, holder: ast.expr, key: object, value: ast.AST) -> None:
        if key == _MODEL:
            around = [holder, *(n for n in self.file.ancestors(holder) if _is_display(n))]
            merged = [part for node in around if _is_display(node) for part in _spread(node)]
            is_whole = _is_display(holder) and not merged and not self._receiver(around[-1])
            place = self._place(holder)
            is_whole |= not merged and self._starts_from_defaults(place)
            is_open = any(map(self._is_unknown, merged)) or self._is_filled_at_run_time(place)
            name = _name(self._literal(value))
            keys = {key for node in around[1:2] for key, _ in dict_items(node)}
            traits = is_whole, is_open, not keys.isdisjoint(("dueling", "double_q"))
            self.found.configs.append(ModelConfig(self.file.path, place, name, *traits))
        elif isinstance(key, str) and key in SWITCHES:
            setting = Setting(key, _values(self._literal(value)), self._place(holder))
            self.found.settings.append(setting)

    def _literal(self, node: ast.AST) -> object:
        """The node itself, unless it is a constant."""
        if isinstance(node, ast.Name) and len(bound := self.file.lookup(node.id, node)) == 1:
            node = bound[0].value or node
        return node.value if isinstance(node, ast.Constant) else node

    def _place(self, node: ast.AST) -> Place:
        file, above = self.file, self.file.parent[node]
        if isinstance(node, ast.Name):
            return ((node.id, self._start_of_stretch(node)),)
        if isinstance(node, (ast.Subscript, ast.Attribute)):
            return (*self._place(node.value), _key(node))
        holder = file.parent[above] if isinstance(above, ast.keyword) else above
        if key := next((key for key, value in dict_items(holder) if value is node), None):
            return (*self._place(holder), key)
        if isinstance(above, ast.Assign) and above.value is node:
            return self._place(above.targets[0])
        receiver = self._receiver(node)
        return self._place(receiver) if receiver else (node,)

    def _start_of_stretch(self, name: ast.Name) -> ast.stmt:
        """What is set in one branch, or after the config was handed to a run, holds only there."""
        file, line = self.file, self.file.statement(name)
        block, is_before = file.block(line), line.lineno.__gt__
        passed = (u for u in file.uses(name.id, name) if not _key(file.parent[u]))
        last = max(filter(is_before, (file.statement(use).lineno for use in passed)), default=0)
        return next(other for other in block if other.lineno > last)

    def _receiver(self, node: ast.AST) -> ast.expr | None:
        """The dict that is updated with `node`."""
        callee = getattr(node, "func", None) or getattr(self.file.parent[node], "func", None)
        is_update = isinstance(callee, ast.Attribute) and callee.attr == "update"
        return callee.value if is_update and isinstance(callee, ast.Attribute) else None

    def _starts_from_defaults(self, place: Place) -> bool:
        """Whether the variable is a copy of RLlib's config, and the file names no other model."""
        file, root = self.file, place[0]
        if not isinstance(root, tuple) or len(re.findall(rf"\b{_MODEL}\b", file.text)) > 1:
            return False
        values = [binding.value for binding in file.lookup(*root)]
        return bool(values) and all(value and not self._is_unknown(value) for value in values)

    def _is_filled_at_run_time(self, place: Place) -> bool:
        """Whether the variable that holds the config is loaded, or takes in unknown keys."""
        file, root = self.file, place[0]
        if not isinstance(root, tuple):
            return False
        variable, first_line = root
        values = (binding.value for binding in file.lookup(variable, first_line))
        if any(isinstance(v, ast.Call) and _READS_DATA.search(file.code(v.func)) for v in values):
            return True
        for use in file.uses(variable, first_line):
            node: ast.AST = use
            while _key(file.parent[node]) in ("config", "model"):
                node = file.parent[node]
            if any(map(self._is_unknown, self._merged_into(node))):
                return True
        return False

    def _merged_into(self, node: ast.AST) -> Iterator[ast.AST]:
        above = self.file.parent[node]
        if isinstance(above, ast.Subscript) and isinstance(above.ctx, ast.Store):
            if not isinstance(above.slice, ast.Constant):
                yield above
        call = self.file.parent[above] if isinstance(above, ast.Attribute) else above
        if isinstance(call, ast.Call) and self.file.code(call.func).endswith(_MERGERS):
            yield from (part for part in (*call.args, *_spread(call)) if part is not node)
        elif _is_display(above) and node in _spread(above):
            yield from (part for part in _spread(above) if part is not node)

    def _is_unknown(self, merged: ast.AST) -> bool:
        value = self._literal(merged)
        if isinstance(value, ast.AST) and _is_display(value):
            return any(_DEFAULTS.search(self.file.code(part)) is None for part in _spread(value))
        return not _DEFAULTS.search(self.file.code(merged))


def _json(text: str) -> list[object]:
    """Tune's result.json has a document on each line."""
    try:
        return [json.loads(text)]
    except ValueError:
        return [json.loads(line) for line in text.splitlines() if line.strip()]


def _key(node: ast.AST) -> object:
    if isinstance(node, ast.Subscript):
        return node.slice.value if isinstance(node.slice, ast.Constant) else node
    return getattr(node, "attr", None)


def _is_display(node: ast.AST) -> bool:
    return isinstance(node, ast.Dict) or getattr(getattr(node, "func", None), "id", "") == "dict"


def _spread(node: ast.AST) -> list[ast.expr]:
    """The other dicts that a display takes in."""
    if isinstance(node, ast.Dict):
        return [value for key, value in zip(node.keys, node.values, strict=True) if key is None]
    assert isinstance(node, ast.Call)
    unnamed = [keyword.value for keyword in node.keywords if not keyword.arg]
    return [*node.args, *unnamed] if _is_display(node) else unnamed


def _name(value: object) -> str | None:
    return value if isinstance(value, str) else None if value else ""


def _values(value: object) -> frozenset[bool]:
    return frozenset({bool(value)}) if value is None or isinstance(value, int) else EITHER
