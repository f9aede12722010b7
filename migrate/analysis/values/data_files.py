"""A YAML or JSON file as a Python syntax tree, so that its dicts are followed like any other."""

from __future__ import annotations

import ast
import json
from pathlib import Path
from typing import Any

from rnn_migrate.analysis.source_text import PythonFile, Range

DATA_SUFFIXES = (".yaml", ".yml", ".json")


class DataFile(PythonFile):
    """`root` is None if the text is not one well-formed document. A `<<` key becomes `**`."""

    def __init__(self, path: Path, text: str) -> None:
        import yaml

        self.is_json = path.suffix == ".json"
        self.blocks: set[ast.AST] = set()  # the mappings that have no braces
        self.keys: dict[ast.AST, list[ast.expr]] = {}  # of each mapping, `<<` included
        self._spans: dict[ast.AST, Range] = {}
        self._made: dict[int, ast.expr] = {}
        self.root: ast.expr | None = None
        super().__init__(path, text, ast.Module([], []))
        try:
            # JSON is YAML, but for its tabs.
            loader = yaml.SafeLoader(text.replace("\t", " ") if self.is_json else text)
            document = loader.get_single_node()
            self.root = document and self._converted(document, loader)
        except (yaml.YAMLError, ValueError, RecursionError):
            return
        self.tree.body += [ast.Expr(self.root)] if self.root else []

    def range(self, place: Any) -> Range:
        return place if isinstance(place, tuple) else self._spans[place]

    def _converted(self, node: Any, loader: Any) -> ast.expr:
        if id(node) not in self._made:  # an alias is the very node of its anchor
            made = self._made[id(node)] = self._new(node, loader)
            self._spans[made] = node.start_mark.index, node.end_mark.index
        return self._made[id(node)]

    def _new(self, node: Any, loader: Any) -> ast.expr:
        if node.id == "sequence":
            return ast.List([self._converted(item, loader) for item in node.value], ast.Load())
        if node.id == "mapping":
            keys = [self._converted(key, loader) for key, _ in node.value]
            made = ast.Dict(
                [None if getattr(key, "value", None) == "<<" else key for key in keys],
                [self._converted(value, loader) for _, value in node.value],
            )
            self.keys[made] = keys
            self.blocks.update([] if node.flow_style else [made])
            return made
        if self.is_json:
            return ast.Constant(json.loads(self.text[node.start_mark.index : node.end_mark.index]))
        is_plain = node.tag.rpartition(":")[2] in ("null", "bool", "int", "float")
        return ast.Constant(loader.construct_object(node) if is_plain else node.value)
