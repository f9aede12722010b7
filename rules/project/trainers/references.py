"""The places where a file uses something that it imports from a library."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rnn_migrate.analysis.source_text import PythonFile


def references(file: PythonFile, package: str) -> Iterator[tuple[ast.expr, str]]:
    """With their dotted names: for `ppo.PPOTrainer`, both `ppo` and the whole."""
    library = package.partition(".")[0]
    for (_, local), bindings in file.bindings.items():
        imported = bindings[0].imported or ""
        if imported.partition(".")[0] != library:
            continue
        for read in file.reads.get(local, ()):
            if file.lookup(local, read) is not bindings:
                continue
            node: ast.AST = read
            name = imported
            while isinstance(node, (ast.Name, ast.Attribute)):
                if f"{name}.".startswith(f"{package}."):
                    yield node, name
                node = file.parent[node]
                name = f"{name}.{getattr(node, 'attr', '')}"
                if not isinstance(node, ast.Attribute):
                    break
