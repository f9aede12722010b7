"""Has each script ask for Keras 2 before anything imports TensorFlow."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge.requirements import needs_legacy_keras
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.setup.needs import frameworks, imports_of
from rnn_migrate.rules.project.splicing import with_comments_above
from rnn_migrate.rules.project.supplying import is_supplied
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.training.source import MODULE

VARIABLE = "TF_USE_LEGACY_KERAS"
_LINE = f'environ.setdefault("{VARIABLE}", "1")  # RLlib cannot train with Keras 3'
_TRAINERS = ("ray.rllib.algorithms", "ray.tune.run", "ray.init", "ray.tune.Tuner")
_OUR_TRAINERS = rf"{MODULE}\.|\.Classic[A-Z]|\.register_algorithms"


@fixer(
    "legacy-keras",
    f"A script that trains on TensorFlow sets `{VARIABLE}` itself. Ray's workers inherit it.",
    Stage.SETUP,
    before="import ray\nimport tensorflow as tf\n\nray.init()",
    after=f"import os\n\nos.{_LINE}\n\nimport ray",
)
def fix(draft: Draft) -> None:
    if not needs_legacy_keras(draft.request.to_ray) or "tf" not in frameworks(draft):
        return
    if not draft.changes and any(draft.python_paths(VARIABLE)):  # An earlier run saw to it.
        return
    files = [path for path in draft.scope if draft.is_python(path)]
    imported = {path: _imported_files(draft, path) for path in files}
    training = {file.path for file in draft.python_files("ray", "Classic") if _trains(draft, file)}
    libraries = {other for others in imported.values() for other in others}
    libraries |= {path for path in files if path.stem == MODULE}
    for path in files:
        is_script = path not in libraries or "__main__" in draft.text(path)
        if is_script and not training.isdisjoint(_reached(imported, path)):
            # `python -m package.script` runs the package first.
            packages = (folder / "__init__.py" for folder in reversed(path.parents))
            busy = [p for p in packages if p in imported and _first_import(draft.python(p))]
            for one in (*busy[:1], path):
                _set_variable(draft, draft.python(one))


def _imported_files(draft: Draft, path: Path) -> set[Path]:
    """By the text as it now is, which is what a second run will see."""
    return set(draft.workspace.may_import(path, draft.text(path)))


def _reached(imported: dict[Path, set[Path]], start: Path) -> Iterator[Path]:
    seen = [start]
    for path in seen:
        yield path
        seen += imported.get(path, set()).difference(seen)


def _trains(draft: Draft, file: PythonFile) -> bool:
    called = (draft.name(file, call.func) for call in file.nodes(ast.Call))
    names = () if is_supplied(file) else (*imports_of(file), *called)
    return any(name.startswith(_TRAINERS) or re.search(_OUR_TRAINERS, name) for name in names)


def _set_variable(draft: Draft, file: PythonFile) -> None:
    first = _first_import(file)
    if first is None or VARIABLE in file.text:
        return
    bound = file.bindings.get((file.tree, "os"), ())
    has_os = any(b.imported == "os" and file.statement(b.node).lineno < first.lineno for b in bound)
    start = with_comments_above(file, first)
    if not has_os:
        for alias in (b.node for b in bound if isinstance(b.node, ast.alias)):
            if alias.name == "os":
                draft.drop_import(file, alias)
    module = "os" if has_os else draft.imported(file, "os")
    gap = "\n" * (bool(start) and not file.text.endswith(file.newline * 2, 0, start))
    draft.wrap_once(file, (start, start), f"{gap}{module}.{_LINE}\n\n", "")


def _first_import(file: PythonFile) -> ast.stmt | None:
    return next(filter(_may_import_tensorflow, file.tree.body), None)


def _may_import_tensorflow(line: ast.stmt) -> bool:
    imports = (n for n in ast.walk(line) if isinstance(n, (ast.Import, ast.ImportFrom)))
    names = (getattr(n, "module", n.names[0].name) or "." for n in imports)
    return any(name.partition(".")[0] not in sys.stdlib_module_names for name in names)
