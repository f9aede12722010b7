"""Puts what is known into the text of a helper, and works out the branches that this decides."""

from __future__ import annotations

import ast
import copy
import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import replace

from rnn_migrate.emitting.definitions import Helper
from rnn_migrate.emitting.wrapping import wrapped
from rnn_migrate.parsing import parse_module

Change = tuple[ast.AST, str]  # An empty text takes out the node's lines.
_PLACE = ("lineno", "col_offset", "end_lineno", "end_col_offset")
# By an expression as `ast.unparse` spells it, the code for its place. GONE is for the name of a
# mixin, of a method ("Class.method") or of a table's row ("TABLE.key").
Known = Mapping[str, str]
GONE = ""


def settled(helper: Helper, known: Known) -> Helper:
    words = {"self", *re.findall(r"\w+", helper.source)}
    own = (item for item in known.items() if words.issuperset(re.findall(r"\w+", item[0])))
    return replace(helper, source=_settled(helper.source, tuple(own)))


@functools.lru_cache(maxsize=512)
def _settled(original: str, known: tuple[tuple[str, str], ...]) -> str:
    if not known:
        return original
    top = parse_module(original).body[0]
    is_class = isinstance(top, ast.ClassDef)
    padded = original + "    pass\n" * is_class  # in case it loses every member
    source = changed(padded, _substitutions(top, dict(known)))
    source = _without_bases(source, {key for key, code in known if code == GONE})
    if source == padded:
        return original
    source = folded(source)
    while idle := next(_idle_statements(source), None):
        source = changed(source, [(idle, "")])
    source = re.sub(r"(?m)^(class .*:|\):)\n\n", r"\1\n", re.sub(r"\n{3,}", "\n\n", source))
    if is_class and not source.endswith(":\n    pass\n"):
        source = source.removesuffix("    pass\n")
    return source.rstrip() + "\n"


def _substitutions(node: ast.AST, known: Known) -> Iterator[Change]:
    match node:
        case ast.ClassDef(name, body=members):
            for member in members:
                is_flag = any(f"self.{flag}" in known for flag, _ in switches([member]))
                if is_flag or f"{name}.{getattr(member, 'name', '')}" in known:
                    yield member, ""
                else:
                    yield from _substitutions(member, known)
        case ast.Assign([ast.Name(table)], ast.Dict(keys)) if not node.col_offset:
            rows = (key for key in keys if isinstance(key, ast.Constant))
            yield from ((key, "") for key in rows if f"{table}.{key.value!s}" in known)
        case ast.expr() if code := known.get(ast.unparse(node)):
            yield node, code
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _substitutions(child, known)


def _without_bases(source: str, gone: Set[str]) -> str:
    def head(found: re.Match[str]) -> str:
        bases = re.findall(r"[\w.]+", found[2])
        kept = ", ".join(base for base in bases if base not in gone)
        text = f"class {found[1]}({kept}):" if kept else f"class {found[1]}:"
        return found[0] if gone.isdisjoint(bases) else wrapped(text)

    return re.sub(r"(?m)^class (\w+)\(([^()]*)\):", head, source)


def _idle_statements(source: str) -> Iterator[ast.stmt]:
    """The variables, returns and methods that folding has left with nothing to do."""
    for function in ast.walk(parse_module(source)):
        if isinstance(function, ast.FunctionDef):
            if [*map(ast.unparse, function.body)] == [f"super().{function.name}()"]:
                yield function
            names = [node.id for node in ast.walk(function) if isinstance(node, ast.Name)]
            for line in function.body:
                target = line.targets[0] if isinstance(line, ast.Assign) else None
                is_unread = isinstance(target, ast.Name) and names.count(target.id) == 1
                yield from [line] * (is_unread or ast.unparse(line) == "return")


def switches(members: Iterable[ast.stmt]) -> Iterator[tuple[str, bool]]:
    for line in members:
        match line:
            case ast.Assign([ast.Name(name)], ast.Constant(bool(value))):
                yield name, value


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
