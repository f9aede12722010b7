"""Which class a `custom_model` names, and how another file can name its RLModule."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import Path

from rnn_migrate.analysis.inventory import Outcome
from rnn_migrate.analysis.models.configs import dict_items
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.workspace import module_name
from rnn_migrate.rules.project.draft import Draft

ClassKey = tuple[Path, str]


def constant(draft: Draft, file: PythonFile, node: ast.AST | None, unknown: object = ...) -> object:
    meant = draft.resolve(file, node)
    try:
        return ast.literal_eval(meant.node) if isinstance(meant, Definition) else unknown
    except (ValueError, TypeError):
        return unknown


def converted_classes(draft: Draft) -> dict[ClassKey, Outcome]:
    return {
        (outcome.model.path, name): outcome
        for outcome in draft.outcomes
        for name in (outcome.model.name, outcome.lstm_class)
        if name and outcome.module
    }


def registrations(draft: Draft) -> Iterator[tuple[PythonFile, ast.Call, object, set[ClassKey]]]:
    """Each call, with the name that it gives and the classes that it may give it to."""
    for path in draft.workspace.mentioning("register_custom_model"):
        file = draft.python(path)
        for call in file.nodes(ast.Call):
            values = [*call.args, *(keyword.value for keyword in call.keywords)]
            if getattr(call.func, "attr", "") == "register_custom_model" and len(values) == 2:
                yield file, call, constant(draft, file, values[0]), _classes(draft, file, values[1])


def classes_named(draft: Draft, file: PythonFile, value: ast.expr) -> set[ClassKey]:
    """Empty if that cannot be told."""
    name = constant(draft, file, value)
    if not isinstance(name, str):
        return _classes(draft, file, value)
    found = [(home, keys) for home, _, given, keys in registrations(draft) if given == name]
    # Scripts often give one name to different classes.
    own = [each for each in found if each[0].path == file.path]
    return {key for _, keys in own or found for key in keys}


def _classes(draft: Draft, file: PythonFile, value: ast.expr) -> set[ClassKey]:
    meant = draft.resolve(file, value)
    if not isinstance(meant, Definition):
        return set()
    if isinstance(node := meant.node, ast.IfExp):
        return _classes(draft, meant.file, node.body) | _classes(draft, meant.file, node.orelse)
    return {(meant.file.path, node.name)} if isinstance(node, ast.ClassDef) else set()


def custom_models(file: PythonFile) -> Iterator[ast.expr]:
    """Each value that the file gives to the key `custom_model`."""
    for node in (*file.nodes(ast.Dict), *file.nodes(ast.Call)):
        keywords = [(word.arg, word.value) for word in getattr(node, "keywords", ())]
        yield from {v: k for k, v in (*dict_items(node), *keywords) if k == "custom_model"}
    for line in file.nodes(ast.Assign):
        if getattr(getattr(line.targets[0], "slice", None), "value", None) == "custom_model":
            yield line.value


def spelled(draft: Draft, file: PythonFile, path: Path, name: str) -> str:
    """Imports the class as the file imports that module, or one beside it."""
    if path == file.path:
        return name
    known = sorted(draft.workspace.imports_of(file.path), key=lambda each: each[1] != path)
    beside = [n for n, to in known if to.parent == path.parent and to.stem != "__init__"]
    if beside:
        package, dot, _ = beside[0].rpartition(".")
        return draft.imported(file, f"{package}{dot}{path.stem}.{name}")
    sibling = next(p for p in draft.workspace.sources.python_files() if p.parent == path.parent)
    return draft.imported(file, f"{module_name(path, draft.workspace.import_root(sibling))}.{name}")
