"""What the project's own files say about how a model was registered and configured."""

from __future__ import annotations

import ast
import functools
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rnn_migrate.analysis.node_index import position
from rnn_migrate.analysis.source_text import last_name
from rnn_migrate.analysis.values.syntax import in_order
from rnn_migrate.analysis.workspace import Workspace
from rnn_migrate.knowledge.algorithms import algorithms_named_in

_YAML_MODEL = re.compile(r"""^\s*custom_model:\s*["']?([\w.-]+)""", re.M)
_RUNS_NOTHING = re.compile(r"^\s*#.*|^from ray\S* import (?!.* as ).*", re.M)
_YAML_LSTM = re.compile(r"^\s*use_lstm:\s*true\b", re.M | re.I)


ModelConfig = dict[str, Any]  # only the values that are spelled out


class Configs:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def registered_as(self, class_name: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._registrations[class_name]))

    @functools.cached_property
    def registered_names(self) -> set[str]:
        return {name for registered in self._registrations.values() for name in registered}

    def lstm_suffix(self, class_name: str) -> str:
        """The project may have another model under the usual name."""
        wished = (f"{name}_lstm" for name in self.registered_as(class_name))
        others = (v for k, v in self._registrations.items() if k != f"{class_name}LSTM")
        return "_lstm" if set(wished).isdisjoint(itertools.chain(*others)) else "_stacked_lstm"

    def of_model(self, class_name: str) -> dict[str, Any]:
        """The values of the configs that name the class, else `use_lstm` from any that may."""
        names = {class_name, *self.registered_as(class_name)}
        own = [config for config in self._configs if config.get("custom_model") in names]
        own.sort(key=lambda config: not config.get("use_lstm"))
        values = dict(own[0]) if own else {}
        # A name that no registration spells out may be anybody's.
        known = self.registered_names
        unattributed = (c for c in self._configs if c.get("custom_model") not in known)
        for config in unattributed:
            if config.get("use_lstm") and "use_lstm" not in values:
                values = {**config, **values}
        return values

    @functools.cached_property
    def algorithms(self) -> set[str]:
        """Every one that the project's files name, other than in an import or a line of comment."""
        files = [*self.workspace.mentioning("ray"), *self.workspace.sources.other_files()]
        texts = (_RUNS_NOTHING.sub("", self.workspace.text(path)) for path in files)
        return {name for text in texts for name in algorithms_named_in(text)}

    @functools.cached_property
    def _registrations(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.workspace.mentioning("register_custom_model"):
            for call in self.workspace.outline(path).calls("register_custom_model"):
                values = in_order(call)
                name = self._literal(path, values[0]) if len(values) == 2 else None
                if isinstance(name, str):
                    found[last_name(values[1])].append(name)
        return found

    @functools.cached_property
    def _configs(self) -> list[ModelConfig]:
        found: list[ModelConfig] = []
        for path in self.workspace.mentioning("custom_model", "use_lstm"):
            found += self._in_python(path)
        for path in self.workspace.sources.other_files():
            if path.suffix in (".yaml", ".yml") or path.name == "params.json":
                found += self._in_data(path, self.workspace.text(path))
        return found

    def _in_python(self, path: Path) -> Iterator[ModelConfig]:
        file = self.workspace.outline(path)
        assigned: list[tuple[str, ast.expr]] = []
        nodes = (*file.nodes(ast.Assign), *file.nodes(ast.Dict), *file.nodes(ast.Call))
        for node in sorted(nodes, key=position):
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
                assigned += [(key, node.value) for key in _keys([node.targets[0].slice]) if key]
            elif "custom_model" in (items := dict(dict_items(node))):
                yield self._values(path, items.items())
            elif isinstance(node, ast.Call) and last_name(node.func) == "update":
                assigned += [item for argument in node.args for item in dict_items(argument)]
                assigned += [
                    (keyword.arg, keyword.value) for keyword in node.keywords if keyword.arg
                ]
        # `config["model"]["use_lstm"] = True` adds to whichever model config the file has.
        keys = ("custom_model", "use_lstm", "lstm_cell_size", "lstm_use_prev_action_reward")
        values = self._values(path, (item for item in assigned if item[0] in keys))
        yield values

    def _in_data(self, path: Path, text: str) -> Iterator[ModelConfig]:
        if path.suffix == ".json":
            try:
                model = json.loads(text)["model"]
            except (ValueError, KeyError, TypeError):
                return
            if isinstance(model, dict) and isinstance(model.get("custom_model"), str):
                yield model
        elif _YAML_LSTM.search(text):
            for name in _YAML_MODEL.findall(text):
                yield {"custom_model": name, "use_lstm": True}

    def _values(self, path: Path, items: Iterable[tuple[str, ast.expr]]) -> dict[str, Any]:
        values = {key: self._literal(path, value) for key, value in items}
        if "use_lstm" in values and values["use_lstm"] is None:
            values["use_lstm"] = True  # A flag or a grid search: some runs had it on.
        if not isinstance(values.get("custom_model"), str):
            values.pop("custom_model", None)
        return {key: value for key, value in values.items() if value is not None}

    def _literal(self, path: Path, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            node = self._constants(path).get(node.id, node)
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            return None

    def _constants(self, path: Path) -> dict[str, ast.expr]:
        body = self.workspace.outline(path).tree.body
        return {last_name(s.targets[0]): s.value for s in body if isinstance(s, ast.Assign)}


def dict_items(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(node, ast.Dict):
        yield from ((k, v) for k, v in zip(_keys(node.keys), node.values, strict=True) if k)
    elif isinstance(node, ast.Call) and last_name(node.func) == "dict":
        yield from ((keyword.arg, keyword.value) for keyword in node.keywords if keyword.arg)


def _keys(nodes: Iterable[ast.expr | None]) -> Iterator[str]:
    for node in nodes:
        yield node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
