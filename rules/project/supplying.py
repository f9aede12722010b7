"""Writes the definitions of `emitted/` that a project uses into a module of its own."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.workspace import module_name
from rnn_migrate.emitting.definitions import Helper, definitions, needed_for, packaged
from rnn_migrate.emitting.library import import_text
from rnn_migrate.emitting.pruning import is_cut_from
from rnn_migrate.parsing import parse_module
from rnn_migrate.rules.project import import_block
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.splicing import indented
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.training.source import MODULE


def supplied(draft: Draft, user: PythonFile, module: str, name: str) -> str:
    """How `user` spells `name` of emitted/<module>.py, which its project now has."""
    if user.path in draft.frozen:
        return name
    return draft.imported(user, supply(draft, user, module, name))


def supply(draft: Draft, user: PythonFile, module: str, name: str) -> str:
    """Writes it, and gives the dotted name by which `user` can import it."""
    library = _library(module)
    path, head = supplied_path(draft, user, module), library.code(library.tree.body[0])
    text = draft.text(path) if draft.exists(path) else head + "\n"
    is_from_before = draft.exists(path) and path not in draft.changes
    whole = _restored(path, text.replace("\r\n", "\n"), module) if is_from_before else text
    if (extended := _extended(path, whole, module, name)) != text:
        draft.write(path, extended.replace("\r\n", "\n").replace("\n", user.newline))
    return f"{import_name(draft, user, path)}.{name}"


@fixer(
    "equal-helpers",
    "Where `sys.path` can put one `gym_compat.py` in another's place, both hold the same helpers. "
    "A file that runs both inside its package and from its own folder finds them either way.",
    Stage.PRUNING,
    before="import sys\n\nimport gym\n\nsys.path.append('src')\ngym.make('CartPole-v0')",
    after="from gym_compat import make",
)
def unite_helpers(draft: Draft) -> None:
    module = "gym_compat"
    paths = [path for path in draft.changes if path.stem == module]
    if len(paths) > 1 and any(draft.python_paths("sys.path")):
        known = _library(module)
        offered = [name for scope, name in known.bindings if scope is known.tree]
        texts = [draft.text(path) for path in paths]
        used = [n for n in offered if any(re.search(rf"(?m)^(def|class) {n}\b", t) for t in texts)]
        for path, text in zip(paths, texts, strict=True):
            newline = draft.source(path).newline
            for name in used:
                text = _extended(path, text, module, name)
            draft.write(path, text.replace("\r\n", "\n").replace("\n", newline))
    _import_either_way(draft)


def supplied_path(draft: Draft, user: PythonFile, module: str, mark: str = "") -> Path:
    """Where the module is for `user`. A file of ours has `mark` in its first line."""
    root = _root(draft, user)
    package = root / user.path.relative_to(root).parts[0]
    # Inside a package it is installed with the package.
    folder = package if draft.exists(package / "__init__.py") else root
    path = (
        user.path.parent if _is_imported_two_ways(draft, user.path) else folder
    ) / f"{module}.py"
    mark = mark or _library(module).text.partition("\n")[0]
    while draft.exists(path) and mark not in draft.text(path).partition("\n")[0]:
        path = path.with_stem(f"{path.stem}_")
    return path


def _is_imported_two_ways(draft: Draft, path: Path) -> bool:
    """As part of a package, and also as a script or from its own folder."""
    if not draft.existed(path) or path.stem == "__init__":
        return False
    names = [name for _, name in draft.workspace.importers(path)]
    if not any("." in name for name in names):
        return False
    own = draft.workspace.imports_of(path)
    is_script = "__main__" in draft.original.text(path) and all("." not in name for name, _ in own)
    return is_script or any("." not in name for name in names)


def _import_either_way(draft: Draft) -> None:
    paths = [path for path in sorted(draft.edited) if _is_imported_two_ways(draft, path)]
    for file in map(draft.python, paths):
        for line in (line for line in file.tree.body if isinstance(line, ast.ImportFrom)):
            module = line.module or "__init__"
            helper, kind = file.path.with_name(f"{module}.py"), module.rstrip("_")
            if (kind == MODULE or _source(kind).is_file()) and draft.exists(helper):
                inside, beside = (
                    import_text(dot + module, line.names, " " * 4) for dot in (".", "")
                )
                text = f"if __package__:\n    {inside}\nelse:  # from its own folder\n    {beside}"
                draft.replace(file, line, indented(file, text, "").rstrip())
                paths += [helper] * (helper not in paths)


def _root(draft: Draft, user: PythonFile) -> Path:
    is_new = not draft.existed(user.path)
    return user.path.parent if is_new else draft.workspace.import_root(user.path)


def is_supplied(file: PythonFile) -> bool:
    """Whether we wrote it, so that no fixer takes it for old code."""
    module = file.path.stem.rstrip("_")
    if not _source(module).is_file():
        return False
    return ast.get_docstring(file.tree) == ast.get_docstring(_library(module).tree)


def import_name(draft: Draft, user: PythonFile, path: Path) -> str:
    if path.parent == (root := _root(draft, user)) or _is_imported_two_ways(draft, user.path):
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


@functools.cache
def _helpers(module: str) -> dict[str, Helper]:
    """With those that it imports from the mixins of algorithms."""
    mixins = [packaged("training/emitted/algorithms.py")] * (module == "trainer_compat")
    return dict(pair for text in (*mixins, _library(module).text) for pair in definitions(text))


def _restored(path: Path, text: str, module: str) -> str:
    """What an earlier run pruned is whole again, since this run's files may need the rest."""
    known = _helpers(module)
    for name, helper in definitions(text):
        borrows = helper.names & known.keys() - _defined(text)  # from a sibling, pruned too
        if name in known and (
            is_cut_from(helper.source, known[name].source)
            or (borrows and helper.source == known[name].source)
        ):
            before, _, after = text.partition(helper.source)
            present = _defined(after)
            text = f"{_extended(path, before, module, name, present)}{after}"
    return text


def _defined(text: str) -> set[str]:
    return set(re.findall(r"(?m)^(?:def |class )?(\w+)", text))


def _extended(path: Path, text: str, module: str, name: str, below: Iterable[str] = ()) -> str:
    """With `name` and all that it needs, each after what it is built on."""
    present = _defined(text).union(below)
    if name in present:
        return text
    lacking = {key: helper for key, helper in _helpers(module).items() if key not in present}
    new = needed_for([name], lacking).values()
    read = {name}.union(*(helper.names for helper in new)) - _helpers(module).keys()
    meanings = {k: v for helper in _helpers(module).values() for k, v in helper.meanings.items()}
    for local in (local for local in meanings if local in read):
        text = _with_import(path, text, meanings[local].source, meanings[local].alias(local))
    return "\n\n".join([text.rstrip() + "\n", *(helper.source for helper in new)])


def _with_import(path: Path, text: str, source: str, alias: ast.alias) -> str:
    head = import_block.head_of(path, text)
    if (head.tree, alias.asname or alias.name) in head.bindings:
        return text
    start = end = head.lines(head.tree.body[0])[1]
    new = f"\n{import_text(source, [alias])}\n"  # not between a definition and its comment
    if head.nodes(ast.alias):
        (start, end), new = import_block.addition(head, source, alias, lambda _: False)
    return text[:start] + new + text[end:]
