"""Names that the Python and NumPy of today's Ray no longer have."""

from __future__ import annotations

import ast
import re

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge.python_names import NEW_IN_NUMPY_2, REMOVED, RENAMED
from rnn_migrate.knowledge.targets import NEWEST_TARGET
from rnn_migrate.rules import codes
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.trainers.references import references
from rnn_migrate.rules.registry import Stage, fixer


@fixer(
    "python-names",
    "Outside the models too, `np.int`, `np.Inf`, `collections.Mapping` and their like get today's "
    "names.",
    Stage.IMPORTS,
    before="import numpy as np\n\nboard = np.full(3, np.Inf, dtype=np.float)",
    after="board = np.full(3, np.inf, dtype=float)",
)
def rename(draft: Draft) -> None:
    is_old_numpy = draft.request.to_ray < NEWEST_TARGET
    renamed = {k: v for k, v in RENAMED.items() if not (is_old_numpy and v in NEW_IN_NUMPY_2)}
    for library, file in _holding(draft, *renamed, "numpy.NINF", "numpy.math"):
        for alias in file.nodes(ast.alias):
            new = renamed.get(file.imported_by(alias), "")
            if "." in new and "ndarray" not in new:  # A built-in or a method cannot be imported.
                draft.redirect_import(file, alias, new)
        for node, name in references(file, library):
            if isinstance(node, ast.Attribute) and name in renamed:
                _respell(draft, file, node, library, renamed[name])
            elif isinstance(node, ast.Attribute) and name == "numpy.math":
                draft.replace(file, node, draft.imported(file, "math"))
            elif isinstance(node, ast.Attribute) and name == "numpy.NINF":
                form = "({})" if isinstance(file.parent[node], (ast.BinOp, ast.Attribute)) else "{}"
                draft.replace(file, node, form.format(f"-{file.code(node.value)}.inf"))


def _respell(draft: Draft, file: PythonFile, node: ast.Attribute, library: str, new: str) -> None:
    if new.isidentifier():
        is_hidden = bool(file.lookup(new, node))
        draft.replace(file, node, f"{draft.imported(file, 'builtins')}.{new}" if is_hidden else new)
    elif new.startswith(f"{library}.") and ".abc." not in new:
        draft.replace(file, node, file.code(node.value) + new.removeprefix(library))
    else:
        draft.replace(file, node, draft.imported(file, new))


@fixer(
    "python-leftovers",
    "What Python and NumPy have lost with no exact equal is listed.",
    Stage.LEFTOVERS,
    before="import inspect\n\ninspect.getargspec(print)",
    after="",
    runs_on="any RLlib",
)
def list_removed(draft: Draft) -> None:
    is_old_numpy = draft.request.to_ray < NEWEST_TARGET
    removed = [name for name in REMOVED if not (is_old_numpy and name.startswith("numpy."))]
    for library, file in _holding(draft, *removed):
        for node, name in references(file, library):
            if name in removed:
                message = f"`{name}` is gone from the {library} that today's Ray runs on"
                draft.report(file, node, codes.OLD_API, message)


def _holding(draft: Draft, *names: str) -> list[tuple[str, PythonFile]]:
    """Each library, with each file whose text may take one of the dotted names from it."""
    found = []
    for library in dict.fromkeys(name.partition(".")[0] for name in names):
        own = "|".join(name.partition(".")[2] for name in names if name.startswith(f"{library}."))
        patterns = (rf"\.(?:{own})\b", rf"from {library} import (?:\([^)]*|.*)\b(?:{own})\b")
        for path in draft.python_paths(library):
            if any(re.search(pattern, draft.text(path)) for pattern in patterns):
                found.append((library, draft.python(path)))
    return found
