"""Builds new LibCST trees from old ones, leaving untouched nodes, and so bytes, as they are."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import libcst as cst

from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import child_fields
from rnn_migrate.rewrite.text.layout import INDENT, wrap_block

# A list may hold bare comment lines, which join the statement after them.
Edit = cst.CSTNode | list[cst.CSTNode]


def map_children(node: cst.CSTNode, change: Callable[[cst.CSTNode], Edit]) -> cst.CSTNode:
    changes: dict[str, object] = {}
    for name in child_fields(type(node)):
        value = getattr(node, name)
        if isinstance(value, (list, tuple)):
            edits = [change(child) for child in value]
            if any(new is not old for new, old in zip(edits, value, strict=True)):
                changes |= _sequence(node, name, edits)
        elif hasattr(value, "_visit_and_replace_children") and (new := change(value)) is not value:
            changes[name] = new
    return node.with_changes(**changes) if changes else node


def as_list(edit: Edit) -> list[cst.CSTNode]:
    return edit if isinstance(edit, list) else [edit]


def _sequence(node: cst.CSTNode, name: str, edits: list[Edit]) -> dict[str, object]:
    flat = [item for edit in edits for item in as_list(edit)]
    if not isinstance(node, (cst.IndentedBlock, cst.Module)):
        return {name: flat}
    statements, comments = attach_comments(flat)
    return {name: statements, "footer": [*comments, *node.footer]}


def attach_comments(items: Iterable[cst.CSTNode]) -> tuple[list[cst.CSTNode], list[cst.EmptyLine]]:
    """The statements, and the comment lines that no statement follows."""
    statements: list[cst.CSTNode] = []
    waiting: list[cst.EmptyLine] = []
    for item in items:
        if isinstance(item, cst.EmptyLine):
            is_third_blank = len(waiting) > 1 and all(map(is_blank, (*waiting[-2:], item)))
            waiting += [] if is_third_blank else [item]
            continue
        if waiting:
            own = list(leading_lines(item))
            if own and not own[0].comment:
                while waiting and not waiting[-1].comment:
                    waiting.pop()
            item = item.with_changes(leading_lines=[*waiting, *own])
        statements.append(item)
        waiting = []
    return statements, waiting if any(line.comment for line in waiting) else []


def leading_lines(statement: cst.CSTNode) -> Sequence[cst.EmptyLine]:
    return getattr(statement, "leading_lines", ())


def blank_lines(count: int) -> list[cst.EmptyLine]:
    return [cst.EmptyLine(indent=False)] * count


def is_blank(item: cst.CSTNode) -> bool:
    return isinstance(item, cst.EmptyLine) and not item.comment


def replace_nodes(
    module: Module, root: cst.CSTNode, edits: Mapping[cst.CSTNode, Edit]
) -> cst.CSTNode:
    """`root` with the edits made below it."""
    on_path = {above for node in edits for above in module.ancestors(node)}

    def change(node: cst.CSTNode) -> Edit:
        if node in edits:
            return edits[node]
        return map_children(node, change) if node in on_path else node

    return map_children(root, change)


def in_file_style(module: Module, text: str) -> str:
    """Generated text, which is indented by fours, with the file's indentation and line ends."""
    indent = module.tree.default_indent
    text = re.sub(f"^(?:{INDENT})+", lambda m: indent * (len(m[0]) // 4), text, flags=re.M)
    return re.sub(r"\r?\n", module.tree.default_newline, text)


def parse_statements(module: Module, text: str) -> list[cst.CSTNode]:
    styled = in_file_style(module, text if text.endswith("\n") else text + "\n")
    tree = cst.parse_module(styled)
    # Blank lines at the margin would take on the indentation of the block that they join.
    items = [*tree.header, *tree.body, *tree.footer]
    flat = [part for item in items for part in (*leading_lines(item), without_leading_lines(item))]
    return [blank_lines(1)[0] if is_blank(item) else item for item in flat]


def parse_lines(module: Module, lines: Sequence[str], depth: int) -> list[cst.CSTNode]:
    """Generated code, one statement to a line, wrapped for a place `depth` blocks deep."""
    return parse_statements(module, wrap_block("\n".join(lines), 4 * depth)) if lines else []


def depth_of(module: Module, node: cst.CSTNode) -> int:
    return sum(isinstance(above, cst.IndentedBlock) for above in module.ancestors(node))


def without_leading_lines(statement: cst.CSTNode) -> cst.CSTNode:
    return statement.with_changes(leading_lines=()) if leading_lines(statement) else statement


def parse_expression(module: Module, text: str) -> cst.BaseExpression:
    node = cst.parse_expression(f"({text}\n)", module.tree.config_for_parsing)
    return node.with_changes(lpar=node.lpar[1:], rpar=node.rpar[:-1])


def comments_in(module: Module, node: cst.CSTNode) -> list[str]:
    if "#" not in module.code(node):
        return []
    found, pending = [], [node]
    while pending:
        node = pending.pop()
        if isinstance(node, cst.Comment):
            found.append(node.value)
        pending.extend(reversed(node.children))
    return found


def keep_comments(
    module: Module, old: cst.CSTNode, new: Sequence[cst.CSTNode]
) -> list[cst.CSTNode]:
    """`new` in place of the statement `old`, with its leading lines and every comment it had."""
    result = list(new)
    above = leading_lines(old)
    if result and leading_lines(result[0]) is above:
        result[0] = without_leading_lines(result[0])
    lost = comments_in(module, old.with_changes(leading_lines=()))
    for kept in (comment for item in result for comment in comments_in(module, item)):
        if kept in lost:
            lost.remove(kept)
    end = old.trailing_whitespace if isinstance(old, cst.SimpleStatementLine) else None
    if end and result and isinstance(result[-1], cst.SimpleStatementLine):
        result[-1] = result[-1].with_changes(trailing_whitespace=end)
        if end.comment and end.comment.value in lost:
            lost.remove(end.comment.value)
    return [*above, *(cst.EmptyLine(comment=cst.Comment(text)) for text in lost), *result]


def fresh_name(name: str, taken: Callable[[str], bool]) -> str:
    while taken(name):
        name += "_"
    return name
