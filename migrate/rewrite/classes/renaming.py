"""Carries the new names of members into the parts of a class that no rule converts."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

import libcst as cst

from rnn_migrate.analysis.models.classes import Classes, ProjectClass
from rnn_migrate.analysis.module import FUNCTIONS, Module
from rnn_migrate.analysis.syntax import is_name, parameters, walk
from rnn_migrate.rewrite.text import editing


def renamed(statement: cst.CSTNode, names: Mapping[str, str]) -> cst.CSTNode:
    """A statement of the class's body: in a method `self.x` changes, and elsewhere `x`."""
    is_method = isinstance(statement, FUNCTIONS)
    own = parameters(statement)[:1] if isinstance(statement, FUNCTIONS) else []

    def change(node: cst.CSTNode) -> cst.CSTNode:
        if isinstance(node, cst.Lambda) and not is_method:  # as in `property(lambda self: ...)`
            return renamed(node, names)
        if isinstance(node, cst.Name) and node.value in names and not is_method:
            return node.with_changes(value=names[node.value])
        if not isinstance(node, cst.Attribute):
            return editing.map_children(node, change)
        if node.attr.value in names and is_name(node.value, *(p.name.value for p in own)):
            return node.with_changes(attr=cst.Name(names[node.attr.value]))
        value = change(node.value)
        return node if value is node.value else node.with_changes(value=value)

    return change(statement) if names else statement


def uses_from_outside(
    classes: Classes, cls: ProjectClass, members: Collection[str]
) -> Iterator[tuple[Module, cst.Attribute]]:
    """Each `Class.member` that stands in no class."""
    workspace = classes.names.workspace
    paths = workspace.mentioning(cls.name) if members else ()
    for module in filter(None, map(workspace.module, paths)):
        for node in walk(module.tree):
            if isinstance(node, cst.Attribute) and node.attr.value in members:
                if classes.named_by(module, node.value) is cls and not classes.holding(
                    module, node
                ):
                    yield module, node
