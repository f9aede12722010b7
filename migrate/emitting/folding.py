"""Edits the text of a helper in place, and works out the branches that constants decide."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable, Iterator

from rnn_migrate.parsing import parse_module

Change = tuple[ast.AST, str]  # An empty text takes out the node's lines.
_PLACE = ("lineno", "col_offset", "end_lineno", "end_col_offset")


def changed(source: str, changes: Iterable[Change]) -> str:
    lines = source.splitlines(keepends=True)
    places = [([getattr(node, key) for key in _PLACE], new, node) for node, new in changes]
    for (row, column, last, end), new, node in sorted(places, key=lambda p: p[0], reverse=True):
        if new:
            lines[row - 1 : last] = [lines[row - 1][:column] + new + lines[last - 1][end:]]
            continue
        row = min([row, *(line.lineno for line in getattr(node, "decorator_list", ()))])
        while row > 1 and lines[row - 2].lstrip().startswith("#"):
            row -= 1
        lines[row - 1 : last] = []
    return "".join(lines)


def folded(source: str) -> str:
    """The operands of `and` and `or` in a helper's tests have no effects."""
    while change := next(_foldings(source), None):
        source = changed(source, [change])
    return source


def _foldings(source: str) -> Iterator[Change]:
    for node in ast.walk(parse_module(source)):
        if isinstance(node, ast.IfExp) and (truth := _truth(node.test)) is not None:
            yield node, code_of(source, node.body if truth else node.orelse)
        elif isinstance(node, ast.If) and (truth := _truth(node.test)) is not None:
            if not code_of(source, node).startswith("elif"):
                yield node, _block(source, node, node.body if truth else node.orelse)
        elif isinstance(node, ast.BoolOp) and len(node.values) == 2:
            first, second = node.values
            deciding = isinstance(node.op, ast.Or)
            if (truth := _truth(first)) is not None:
                yield node, code_of(source, first if truth == deciding else second)
            elif isinstance(truth := getattr(second, "value", None), bool):
                yield node, code_of(source, second if truth == deciding else first)
        elif isinstance(node, ast.BinOp) and ast.unparse(node.left) == "''":
            yield node, code_of(source, node.right)
        elif isinstance(node, ast.FunctionDef):
            if any(isinstance(line, ast.Return) for line in node.body[:-1]):
                yield node.body[-1], ""
            match node.body[-2:]:
                case [ast.Assign([ast.Name(name)], value) as line, ast.Return(ast.Name(given))]:
                    both = copy.copy(node.body[-1])
                    both.lineno = line.lineno
                    yield from [(both, f"return {code_of(source, value)}")] * (name == given)


def _truth(node: ast.expr) -> bool | None:
    match node:
        case ast.Constant(value):
            return bool(value)
        case ast.UnaryOp(ast.Not(), ast.Constant(value)):
            return not value
        case ast.Compare(ast.Constant(None), [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            return isinstance(op, ast.Is)
    return None


def code_of(source: str, node: ast.AST) -> str:
    return ast.get_source_segment(source, node) or ""


def _block(source: str, branch: ast.If, body: list[ast.stmt]) -> str:
    """The statements, for the place of the `if` that they stood in."""
    lines = source.splitlines()[body[0].lineno - 1 : body[-1].end_lineno] if body else []
    text = "\n".join(line[body[0].col_offset - branch.col_offset :] for line in lines).lstrip()
    return text[2:] if text.startswith("elif ") else text
