"""Small questions about LibCST nodes, and a walk that skips whitespace and punctuation."""

from __future__ import annotations

import ast
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import libcst as cst

from rnn_migrate.parsing import parse_expression

_TRIVIA = (
    "whitespace", "lpar", "rpar", "lbracket", "rbracket", "lbrace", "rbrace", "comma", "colon",
    "dot", "equal", "semicolon", "lines", "header", "footer", "operator", "keyword", "newline",
)  # fmt: skip


@functools.cache
def child_fields(kind: type) -> tuple[str, ...]:
    names = [field.name for field in dataclasses.fields(kind)]
    return tuple(name for name in names if not any(part in _TRIVIA for part in name.split("_")))


def children(node: cst.CSTNode) -> list[cst.CSTNode]:
    found: list[cst.CSTNode] = []
    for name in child_fields(type(node)) if type(node) is not cst.Name else ():
        value = getattr(node, name)
        if isinstance(value, (list, tuple)):
            found += value
        elif isinstance(value, cst.CSTNode):
            found.append(value)
    return found


def walk(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += children(node)[::-1]


def dotted(node: cst.CSTNode | None) -> str | None:
    if isinstance(node, cst.Name):
        return node.value
    if isinstance(node, cst.Attribute) and (head := dotted(node.value)):
        return f"{head}.{node.attr.value}"
    return None


def is_name(node: cst.CSTNode | None, *names: str) -> bool:
    return isinstance(node, cst.Name) and node.value in names


def string_value(node: cst.CSTNode | None) -> str | None:
    if isinstance(node, cst.ConcatenatedString):
        left, right = string_value(node.left), string_value(node.right)
        return None if left is None or right is None else left + right
    value = literal(node.value) if isinstance(node, cst.SimpleString) else None
    return value if isinstance(value, str) else None


NOT_LITERAL = object()


def literal(text: str) -> Any:
    try:
        return ast.literal_eval(parse_expression(f"({text}\n)"))
    except (ValueError, SyntaxError, TypeError):
        return NOT_LITERAL


def elements(node: cst.CSTNode | None) -> list[cst.BaseExpression] | None:
    """The items of a list or tuple display that has no starred item."""
    if isinstance(node, (cst.List, cst.Tuple)):
        if not any(isinstance(item, cst.StarredElement) for item in node.elements):
            return [item.value for item in node.elements]
    return None


def index_of(node: cst.CSTNode | None) -> cst.BaseExpression | None:
    """The `i` of `x[i]`."""
    if isinstance(node, cst.Subscript) and len(node.slice) == 1:
        index = node.slice[0].slice
        return index.value if isinstance(index, cst.Index) else None
    return None


def parameters(function: cst.FunctionDef | cst.Lambda) -> list[cst.Param]:
    return [*function.params.posonly_params, *function.params.params]


def block_statements(body: cst.BaseSuite) -> Sequence[cst.BaseStatement]:
    if isinstance(body, cst.SimpleStatementSuite):
        return [cst.SimpleStatementLine(body.body, trailing_whitespace=body.trailing_whitespace)]
    return cst.ensure_type(body, cst.IndentedBlock).body


def sole_statement(line: cst.CSTNode | None) -> cst.BaseSmallStatement | None:
    if isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1:
        return line.body[0]
    return None


def assignment(node: cst.CSTNode | None) -> tuple[cst.BaseExpression, cst.BaseExpression] | None:
    """The target and value of `target = value`, given the statement or its line."""
    node = sole_statement(node) or node
    if isinstance(node, cst.Assign) and len(node.targets) == 1:
        return node.targets[0].target, node.value
    if isinstance(node, cst.AnnAssign) and node.value:
        return node.target, node.value
    return None


def is_docstring(line: cst.CSTNode) -> bool:
    statement = sole_statement(line)
    return isinstance(statement, cst.Expr) and string_value(statement.value) is not None


def statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Every statement in one of Python's own trees, in source order."""
    for field in ("body", "handlers", "orelse", "finalbody", "cases"):
        for child in getattr(node, field, ()):
            if isinstance(child, ast.stmt):
                yield child
            yield from statements(child)
