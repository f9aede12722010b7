"""Small questions about `ast` nodes that the following of values keeps asking."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from itertools import takewhile

from rnn_migrate.analysis.node_index import NameBinding, position
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.knowledge.ray_names import PARAMETERS

Function = ast.FunctionDef | ast.Lambda


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def in_order(call: ast.Call) -> list[ast.expr]:
    """Its positional arguments, and then those that a known function is given by name."""
    if not call.keywords:
        return call.args
    named = {word.arg: word.value for word in call.keywords}
    rest = PARAMETERS.get(last_name(call), ())[len(call.args) :]
    return [*call.args, *(named[name] for name in takewhile(named.__contains__, rest))]


def argument(call: ast.Call, index: int | None, *names: str) -> ast.expr | None:
    if index is not None and index < len(call.args):
        is_placed = not any(isinstance(given, ast.Starred) for given in call.args[: index + 1])
        return call.args[index] if is_placed else None
    return next((keyword.value for keyword in call.keywords if keyword.arg in names), None)


def looked_up(node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The dict and the key of `d[k]`, `d.get(k)`, `d.pop(k)`, `d.setdefault(k)` and `k in d`."""
    if isinstance(node, ast.Subscript):
        return node.value, node.slice
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):
        return node.comparators[0], node.left
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
        if node.func.attr in ("get", "pop", "setdefault"):
            return node.func.value, node.args[0]
    return None


def parameters(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def default_of(function: Function, parameter: ast.arg) -> ast.expr | None:
    pairs = [
        *zip(reversed(parameters(function)), reversed(function.args.defaults), strict=False),
        *zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True),
    ]
    return next((default for named, default in pairs if named is parameter), None)


def reaching(file: PythonFile, use: ast.Name) -> Sequence[NameBinding]:
    """The bindings whose value the name can still have where it is read."""
    bindings, scope = file.lookup(use.id, use), file.scope(use)
    if len(bindings) < 2 or any(file.scope(b.node) is not scope for b in bindings):
        return bindings
    around = [use, *file.ancestors(use)]
    loops = [node for node in around if isinstance(node, (ast.For, ast.While))]
    found = []
    for binding in reversed(bindings):
        line = file.statement(binding.node)
        is_before = position(line) < position(use) and not (
            line in around and isinstance(line, (ast.Assign, ast.AnnAssign, ast.AugAssign))
        )
        is_in_loop = any(loop in file.ancestors(line) for loop in loops)
        if is_in_loop or (is_before and not _in_other_branch(file, line, around)):
            found.append(binding)
        if is_before and any(beside in around for beside in file.block(line)):
            break
    return found[::-1] or bindings


def _in_other_branch(file: PythonFile, line: ast.stmt, around: Sequence[ast.AST]) -> bool:
    for below in (line, *file.ancestors(line)):
        above = file.parent.get(below)
        if isinstance(above, ast.If) and above in around:
            return below in above.body and any(other in around for other in above.orelse)
    return False
