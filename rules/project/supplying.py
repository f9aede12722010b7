"""Writes the definitions of `emitted/` that a project uses into a module of its own."""

from __future__ import annotations

import ast
import functools
import re
from importlib import resources
from pathlib import Path

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.workspace import module_name
from rnn_migrate.parsing import parse_module
from rnn_migrate.rules.project import import_block
from rnn_migrate.rules.project.draft import Draft


def supplied(
    draft: Draft, user: PythonFile, module: str, name: str, alias: str | None = None
) -> str:
    """How `user` spells `name` of emitted/<module>.py, which its project now has."""
    if user.path in draft.frozen:
        return name
    return draft.imported(user, supply(draft, user, module, name), alias)


def supply(draft: Draft, user: PythonFile, module: str, name: str) -> str:
    """Writes it, and gives the dotted name by which `user` can import it."""
    library = _library(module)
    path, head = supplied_path(draft, user, module), library.code(library.tree.body[0])
    text = draft.text(path) if draft.exists(path) else head + "\n"
    if (extended := _extended(path, text, library, name)) != text:
        draft.write(path, extended.replace("\r\n", "\n").replace("\n", user.newline))
    return f"{import_name(draft, user, path)}.{name}"


def supplied_path(draft: Draft, user: PythonFile, module: str, mark: str = "") -> Path:
    """Where the module is for `user`. A file of ours has `mark` in its first line."""
    root = _root(draft, user)
    package = root / user.path.relative_to(root).parts[0]
    # Inside a package it is installed with the package.
    path = (package if draft.exists(package / "__init__.py") else root) / f"{module}.py"
    mark = mark or _library(module).text.partition("\n")[0]
    while draft.exists(path) and mark not in draft.text(path).partition("\n")[0]:
        path = path.with_stem(f"{path.stem}_")
    return path


def _root(draft: Draft, user: PythonFile) -> Path:
    is_new = not draft.original.exists(user.path)
    return user.path.parent if is_new else draft.workspace.import_root(user.path)


def is_supplied(file: PythonFile) -> bool:
    """Whether we wrote it, so that no fixer takes it for old code."""
    module = file.path.stem.rstrip("_")
    if not _source(module).is_file():
        return False
    return ast.get_docstring(file.tree) == ast.get_docstring(_library(module).tree)


def import_name(draft: Draft, user: PythonFile, path: Path) -> str:
    if path.parent == (root := _root(draft, user)):
        return path.stem
    own = [name for name, _ in draft.workspace.imports_of(user.path)]
    if any(name.startswith(".") for name in own):
        return "." * len(user.path.relative_to(path.parent).parts) + path.stem
    is_run_in_place = user.path.parent == path.parent and "__main__" in user.text and not own
    return path.stem if is_run_in_place else module_name(path, root)


@functools.cache
def _source(module: str) -> resources.abc.Traversable:
    # Converted folders use the connectors too, so they stand below the rules.
    home = "training" if module == "rlmodule_connectors" else "rules.project"
    return resources.files(f"rnn_migrate.{home}.emitted") / f"{module}.py"


@functools.cache
def _library(module: str) -> PythonFile:
    text = _source(module).read_text("utf-8")
    return PythonFile(Path(f"{module}.py"), text, parse_module(text))


def _extended(path: Path, text: str, library: PythonFile, name: str) -> str:
    """With `name` and all that it needs, each after what it is built on."""
    if re.search(rf"(?m)^(def |class )?{name}\b", text):
        return text
    node = library.bindings[library.tree, name][0].node
    line = library.statement(node)
    if isinstance(node, ast.alias):
        present = import_block.head_of(path, text)
        if (present.tree, name) in present.bindings:
            return text
        source = getattr(line, "module", "")
        if not present.nodes(ast.alias):  # not between a definition and its comment
            end = present.lines(present.tree.body[0])[1]
            first = ast.ImportFrom(source, [node], 0) if source else ast.Import([node])
            return f"{text[:end]}\n{ast.unparse(first)}\n{text[end:]}"
        (start, end), new = import_block.addition(present, source, node, lambda _: False)
        return text[:start] + new + text[end:]
    needed = (
        read.id
        for read in ast.walk(line)
        if isinstance(read, ast.Name) and read.id != name
        if library.lookup(read.id, read) == library.bindings.get((library.tree, read.id))
    )
    for other in dict.fromkeys(needed):
        text = _extended(path, text, library, other)
    start, end = library.lines(line)
    comment = re.search(r"(?m)(^#.*\n)*\Z", library.text[:start])
    return f"{text.rstrip()}\n\n\n{comment[0] if comment else ''}{library.text[start:end]}"
