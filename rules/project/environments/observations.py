"""Old RLlib made an array of a list. Today's takes a list for a structure of several values."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rnn_migrate.analysis.environment_classes import (
    EnvironmentClass,
    attribute_values,
    returns,
    stored_value,
)
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.rules.project.draft import Draft

_LISTS = (ast.List, ast.ListComp)
_NOT_ARRAYS = ("spaces.Tuple", "spaces.tuple.Tuple", "spaces.tuple_space.Tuple")


def as_arrays(draft: Draft, env: EnvironmentClass, observation: ast.expr) -> None:
    """Wraps each list where it becomes an observation, so the class still works on its lists."""
    start = Definition(env.definition.file, observation)
    for found in _lists(draft, env, start, set()):
        numpy = draft.imported(found.file, "numpy", "np")
        draft.wrap_once(found.file, found.node, f"{numpy}.array(", ")")


def _lists(
    draft: Draft, env: EnvironmentClass, at: Definition, seen: set[ast.AST]
) -> Iterator[Definition]:
    values = list(_values(draft, env, at, seen))
    for value in values:
        node = value.node
        parts = [*node.values] if isinstance(node, ast.Dict) else []
        parts += [node.value] if isinstance(node, ast.DictComp) else []
        for part in parts:
            yield from _lists(draft, env, Definition(value.file, part), seen)
    if any(_is_list(draft, value) for value in values) and not _may_be_tuple(draft, env):
        yield at


def _values(
    draft: Draft, env: EnvironmentClass, at: Definition, seen: set[ast.AST]
) -> Iterator[Definition]:
    """The expressions that `at` can stand for, through variables and the class's methods."""
    file, node = at.file, at.node
    if node in seen:
        return
    yield at
    sources: list[Definition] = []
    if isinstance(node, ast.Name):
        stored = (stored_value(file, binding.node) for binding in file.lookup(node.id, node))
        sources = [Definition(file, value) for value in stored if value]
    elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
        sources = list(attribute_values(draft, env.definition, node.attr))
    elif isinstance(node, ast.Call) and ast.unparse(node.func).startswith("self."):
        for called in draft.members(env.definition, getattr(node.func, "attr", "")):
            sources += [Definition(called.file, v) for v in returns(called.file, called.node)]
    elif isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Mult)):
        sources = [Definition(file, node.left)]
    for source in sources:
        yield from _values(draft, env, source, seen | {node})


def _is_list(draft: Draft, value: Definition) -> bool:
    node = value.node
    if isinstance(node, ast.Call):
        is_converted = getattr(node.func, "attr", "") == "tolist"
        return is_converted or draft.name(value.file, node.func) == "builtins.list"
    return isinstance(node, _LISTS)


def _may_be_tuple(draft: Draft, env: EnvironmentClass) -> bool:
    """A list is a good value of a Tuple space."""
    spaces = list(attribute_values(draft, env.definition, "observation_space"))
    known = [draft.resolve(space.file, space.node) or space for space in spaces]
    places = [s for s in known if isinstance(s, Definition)] or [
        Definition(env.definition.file, env.definition.file.tree)
    ]
    calls = ((p.file, n) for p in places for n in ast.walk(p.node) if isinstance(n, ast.Call))
    return any(draft.name(file, call.func).endswith(_NOT_ARRAYS) for file, call in calls)
