"""The lines and methods of a legacy class that no scenario ran."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rnn_migrate.parsing import parse_module
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.weights.variables import SourceLine

# These have checks and notes of their own, or never ran under the scenario's algorithm either.
CALLED_BY_RLLIB = (
    "forward",
    "forward_rnn",
    "get_initial_state",
    "value_function",
    "update_ops",
    "custom_loss",
    "loss",
    "custom_stats",
    "metrics",
    "variables",
    "trainable_variables",
)


def unrun_lines(subject: Subject, ran: set[tuple[str, int]]) -> list[SourceLine]:
    found = set()
    for span in subject.model.reached:
        name = subject.old.relative(span.path)
        text = subject.old.read(span.path)
        lines = text.splitlines()
        for first, last in _statements(parse_module(text)):
            inside = span.first_line < first <= span.last_line
            if inside and not any((name, line) in ran for line in range(first, last + 1)):
                found.add((name, first, lines[first - 1].strip()))
    return [SourceLine(*line) for line in sorted(found)]


def uncalled_methods(subject: Subject, ran: set[tuple[str, int]]) -> list[str]:
    """Public methods that only the user's own policy calls, such as a central critic."""
    return [
        name
        for name, (path, method) in subject.old.methods().items()
        if not name.startswith("_") and name not in CALLED_BY_RLLIB
        if ran.isdisjoint(
            (subject.old.relative(path), getattr(n, "lineno", 0)) for n in ast.walk(method)
        )
    ]


def _statements(tree: ast.AST) -> Iterator[tuple[int, int]]:
    """The lines of each statement that does something. Pythons differ in which they report."""
    silent = (ast.FunctionDef, ast.ClassDef, ast.Pass, ast.Global, ast.Nonlocal)
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and not isinstance(node, silent):
            is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if not is_docstring:
                yield node.lineno, node.end_lineno or node.lineno
