"""Which libraries the migrated project runs on."""

from __future__ import annotations

import ast
import re

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import is_supplied

_FRAMEWORK = r"""framework["']?\]?\s*[:=(]\s*["']?(tf|torch)"""


def imports_of(file: PythonFile) -> set[str]:
    return {file.imported_by(alias) for alias in file.nodes(ast.alias)}


def is_imported(draft: Draft, library: str) -> bool:
    files = (f for f in draft.python_files(library) if library != "gym" or not is_supplied(f))
    names = (name for file in files for name in imports_of(file))
    return any(name.partition(".")[0] == library for name in names)


def frameworks(draft: Draft) -> set[str]:
    """One or both of "tf" and "torch". Old RLlib's default was TensorFlow."""
    texts = (text for text in map(draft.text, draft.scope) if "framework" in text)
    found = {name for text in texts for name in re.findall(_FRAMEWORK, text)}
    found |= {"torch"} if draft.request.to_rlmodule or is_imported(draft, "torch") else set()
    has_models = not all(map(is_supplied, draft.python_files("try_import_tf", "models.tf")))
    return found | {"tf"} if not found or has_models or is_imported(draft, "tensorflow") else found
