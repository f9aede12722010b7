"""Values that come from outside the code: command-line options, and YAML or JSON files."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.data_files import DATA_SUFFIXES, DataFile
from rnn_migrate.analysis.values.dicts import Value, written
from rnn_migrate.analysis.values.syntax import argument, text_of

if TYPE_CHECKING:
    from rnn_migrate.analysis.values.flow import ValueFlow

_LOADS = ("load", "loads", "safe_load", "full_load")
_LOGS = "wandb"  # the folder in which past runs left their configs, in a form of its own
_PARSES = ("parse_args", "parse_known_args")


def declares_option(node: ast.AST) -> bool:
    """Such a call, as a value, stands for whatever the user types."""
    name = last_name(node) if isinstance(node, ast.Call) else ""
    return name == "add_argument" or name.startswith("DEFINE_")


class Inputs:
    def __init__(self, flow: ValueFlow) -> None:
        self.flow, self.view = flow, flow.view
        self._data: dict[Path, DataFile] = {}

    def option(self, owner: Value, name: str) -> Iterator[Value]:
        """The default of `args.name` or `FLAGS.name`, then its other choices."""
        if isinstance(owner, str) and not owner.endswith(".FLAGS"):
            return
        if isinstance(owner, Definition) and not _is_parsed(owner):
            return
        paths = (
            self.flow.paths if isinstance(owner, str) else self.flow.circles.around(owner.file.path)
        )
        declared = [
            (file, call) for file, call in self._options(paths) if _destination(call) == name
        ]
        near = [place for place in declared if place[0] is getattr(owner, "file", None)]
        for file, call in near or declared:
            index = None if last_name(call) == "add_argument" else 1
            yield from self.flow.values(file, argument(call, index, "default"))
            choices = argument(call, None, "choices")
            yield from self.flow.elements(file, choices) if choices else [Definition(file, call)]

    def _options(self, paths: Sequence[Path]) -> list[tuple[PythonFile, ast.Call]]:
        texts = ((path, self.view.text(path)) for path in paths)
        paths = [path for path, text in texts if "add_argument" in text or "DEFINE_" in text]
        files = map(self.view.python, paths)
        return [(f, call) for f in files for call in f.nodes(ast.Call) if declares_option(call)]

    def loaded(self, file: PythonFile, call: ast.Call) -> Iterator[Value]:
        """The documents that `yaml.safe_load` or `json.load` can give."""
        if last_name(call) not in _LOADS or not (given := argument(call, 0, "stream", "fp", "s")):
            return
        library = self.view.name(file, call.func).partition(".")[0]
        if library not in ("yaml", "json", "ruamel"):
            return
        leaves = list(self._leaves(file, given, set()))
        names = [text for leaf in leaves if (text := text_of(leaf) or "").endswith(DATA_SUFFIXES)]
        words = {part for leaf in leaves for part in (text_of(leaf) or "").split("/")}
        paths = [path for name in names for path in self._named(name, words, file.path)]
        documents = [data for data in map(self.data, paths) if data.root]
        if not documents or any(map(declares_option, leaves)):
            yield Definition(file, call)
            documents += self.experiment_files if library != "json" else []
        yield from (Definition(data, data.root) for data in documents if data.root)

    def _leaves(self, file: PythonFile, node: ast.AST, seen: set[ast.AST]) -> Iterator[ast.AST]:
        """The strings and options that a path is put together from."""
        for value in self.flow.definitions(file, node):
            if value.node not in seen and isinstance(value.node, ast.expr):
                seen.add(value.node)
                if isinstance(value.node, ast.Constant) or declares_option(value.node):
                    yield value.node
                    continue
                for child in ast.iter_child_nodes(value.node):
                    if isinstance(child, ast.expr):
                        yield from self._leaves(value.file, child, seen)

    def _named(self, name: str, words: set[str], reader: Path) -> list[Path]:
        """Of the files by that name, those whose folders the code names best, then the nearest."""
        parts = tuple(part for part in name.split("/") if part not in ("", ".", ".."))
        files = self.view.workspace.sources.other_files()
        rank = {
            path: (len(words.intersection(path.parts)), len(os.path.commonpath([path, reader])))
            for path in files
            if path.parts[-len(parts) :] == parts and _LOGS not in path.parts[-4:]
        }
        return [path for path in rank if rank[path] == max(rank.values())]

    def data(self, path: Path) -> DataFile:
        if path not in self._data:
            self._data[path] = DataFile(path, self.view.text(path))
        return self._data[path]

    @cached_property
    def experiment_files(self) -> list[DataFile]:
        """Those in Tune's format: a name, and under it `run` with `env` or `config`."""
        files = self.view.workspace.sources.other_files()
        texts = ((p, self.view.text(p)) for p in files if p.suffix in (".yaml", ".yml"))
        found = (self.data(path) for path, text in texts if "run:" in text)
        return [data for data in found if data.root and _holds_experiments(data, data.root)]


def _holds_experiments(data: DataFile, root: ast.expr) -> bool:
    keys = ({inner.key for inner in written(data, entry.value)} for entry in written(data, root))
    return any("run" in own and own & {"env", "config"} for own in keys)


def _is_parsed(value: Definition) -> bool:
    """`args = parse_args()`, or the `args` of `args, rest = parse_known_args()`."""
    node = value.node
    if isinstance(node, ast.Name):
        node = getattr(value.file.statement(node), "value", node)
    return isinstance(node, ast.Call) and last_name(node) in _PARSES


def _destination(call: ast.Call) -> str:
    flags = [text for given in call.args if (text := text_of(given))]
    long = [flag for flag in flags if flag.startswith("--")]
    named = text_of(argument(call, None, "dest")) or next(iter(long or flags), "")
    return named.lstrip("-").replace("-", "_")
