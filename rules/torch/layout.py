"""Small edits to methods, and lines of new code that fit the page."""

from __future__ import annotations

import ast
import io
import textwrap
import tokenize
from collections.abc import Sequence

from rnn_migrate.analysis.models.modelv2 import ModelV2Class
from rnn_migrate.analysis.source_text import PythonFile, Range
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.splicing import indented
from rnn_migrate.rules.project.supplying import supplied

WIDTH = 100
TORCH_RL_MODULE = "ray.rllib.core.rl_module.torch.TorchRLModule"
HELPERS, NETWORKS = "rlmodule_helpers", "rlmodule_networks"
_METHOD_BODY = 8


def helper(draft: Draft, file: PythonFile, name: str) -> str:
    return supplied(draft, file, HELPERS, name)


def network_layers(draft: Draft, file: PythonFile) -> str:
    """What takes the place of `FullyConnectedNetwork` as a base class."""
    return supplied(draft, file, NETWORKS, "FullyConnectedLayers")


def call(head: str, items: Sequence[str], indent: int = _METHOD_BODY) -> str:
    """`head(items)`, on as few lines as fit."""
    joined = ", ".join(items)
    if "\n" not in joined and indent + len(f"{head}({joined})") <= WIDTH:
        return f"{head}({joined})"
    is_short = "\n" not in joined and indent + 4 + len(joined) <= WIDTH
    lines = joined if is_short else ",\n".join(items) + ","
    return f"{head}(\n{textwrap.indent(lines, '    ')}\n)"


def assignments(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """As many to a line as fit."""
    lines: list[list[tuple[str, str]]] = []
    for pair in pairs:
        if lines and _METHOD_BODY + len(_assignment([*lines[-1], pair])) <= WIDTH:
            lines[-1].append(pair)
        else:
            lines.append([pair])
    return list(map(_assignment, lines))


def _assignment(pairs: Sequence[tuple[str, str]]) -> str:
    return " = ".join(map(", ".join, zip(*pairs, strict=True)))


def header(file: PythonFile, method: ast.FunctionDef) -> Range:
    """From `def` up to the colon that ends the signature."""
    start, depth = file.range(method)[0], 0
    for token in tokenize.generate_tokens(io.StringIO(file.code(method), newline="").readline):
        depth += (token.string in ("(", "[", "{")) - (token.string in (")", "]", "}"))
        if token.string == ":" and not depth:
            row, column = token.start
            return start, (file.line_start(method.lineno + row - 1) if row > 1 else start) + column
    raise AssertionError("a method has no colon")


def rename(
    draft: Draft, file: PythonFile, node: ast.FunctionDef | ast.Attribute | ast.keyword, name: str
) -> None:
    start, end = file.range(node)
    if isinstance(node, ast.Attribute):
        start = end - len(node.attr)
    elif isinstance(node, ast.keyword):
        end = start + len(node.arg or "")
    else:
        start = file.text.index(node.name, start + len("def"))
        end = start + len(node.name)
    draft.replace(file, (start, end), name)


def rename_inherited(draft: Draft, file: PythonFile, use: ast.Attribute, name: str) -> None:
    """For a method of `FullyConnectedNetwork`, reached by that name or by `super()`."""
    rename(draft, file, use, name)
    if not isinstance(use.value, ast.Call):
        draft.replace(file, use.value, network_layers(draft, file))


def reopen(draft: Draft, file: PythonFile, opening: Range, name: str, first: list[str]) -> None:
    """Replaces the text up to a bracket with the start of a call, laid out as what follows."""
    rest = file.text[opening[1] :]
    gap = rest[: len(rest) - len(rest.lstrip())]
    is_column = bool(gap) and rest[len(gap) :].partition("\n")[0].rstrip().endswith(",")
    arguments = "".join(f"{each},{gap if is_column else ' '}" for each in first)
    draft.replace(file, (opening[0], opening[1] + len(gap)), f"{name}({gap}{arguments}")


def has_block(file: PythonFile, method: ast.FunctionDef) -> bool:
    """Whether its body starts on a line of its own."""
    return file.line_and_column(header(file, method)[1])[0] < method.body[0].lineno


def prepend(draft: Draft, file: PythonFile, method: ast.FunctionDef, lines: Sequence[str]) -> None:
    """After the docstring, and before any comment on the first statement."""
    above = method.body[0] if ast.get_docstring(method) is not None else header(file, method)
    at = file.lines(above)[1]
    if lines:
        draft.replace(file, (at, at), indented(file, "\n".join(lines), file.indent(method.body[0])))


def add_first(draft: Draft, cls: ModelV2Class, code: str) -> None:
    """Before the first method of the class."""
    file, body = cls.file, cls.node.body
    at = file.lines(next((n for n in body if isinstance(n, ast.FunctionDef)), body[-1]))[0]
    draft.replace(file, (at, at), indented(file, code, file.indent(body[-1])) + "\n")


def own_returns(file: PythonFile, method: ast.FunctionDef) -> list[ast.expr]:
    returns = (node for node in ast.walk(method) if isinstance(node, ast.Return))
    return [node.value for node in returns if node.value and file.scope(node) is method]


def drop_override(draft: Draft, file: PythonFile, method: ast.FunctionDef) -> None:
    for decorator in overrides(draft, file, method):
        draft.replace(file, file.lines(decorator), "")


def overrides(draft: Draft, file: PythonFile, method: ast.FunctionDef) -> list[ast.Call]:
    calls = (each for each in method.decorator_list if isinstance(each, ast.Call))
    return [each for each in calls if draft.name(file, each.func).endswith(".override")]
