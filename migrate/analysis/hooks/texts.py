"""Which strings an expression can be, as patterns in which a star stands for any text."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, Located
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.names import Defined
from rnn_migrate.analysis.syntax import elements, is_name, string_value

Patterns = frozenset[str]
Given = Mapping[cst.CSTNode, Patterns]  # by parameter, for one call of a function
ANY: Patterns = frozenset("*")
NONE = ""  # as a pattern: the value None
_MOST = 16
_FIELD = re.compile(r"\{.*\}|%.*[a-zA-Z]")


def patterns(
    flow: Flow, module: Module, node: cst.CSTNode, given: Given | None = None, depth: int = 6
) -> Patterns | None:
    """None unless the value is certainly a string, or None."""

    def of(*parts: Located) -> Patterns | None:
        found = [patterns(flow, *part, given, depth - 1) for part in parts] if depth else []
        return united(p for p in found if p) if found and all(found) else None

    if is_name(node, "None") or string_value(node):
        return frozenset([string_value(node) or NONE])
    if isinstance(node, cst.FormattedString):
        return frozenset(["".join(getattr(part, "value", "*") for part in node.parts)])
    if isinstance(node, cst.BinaryOperation):
        left = of((module, node.left))
        if isinstance(node.operator, cst.Add) and ((right := of((module, node.right))) or left):
            return joined(left or ANY, right or ANY)
        return _filled(left) if isinstance(node.operator, cst.Modulo) else None
    if isinstance(node, cst.Call):
        if isinstance(node.func, cst.Attribute) and node.func.attr.value == "format":
            return _filled(of((module, node.func.value)))
        return ANY if flow.names.callee(module, node) == "builtins.str" else None
    if isinstance(node, cst.IfExp):
        return of((module, node.body), (module, node.orelse))
    if isinstance(node, cst.BooleanOperation) and isinstance(node.operator, cst.Or):
        first, second = of((module, node.left)), of((module, node.right))
        return first and second and first - {NONE} | second
    if isinstance(node, cst.Attribute) and node.attr.value == "__name__":
        return ANY
    if own_attribute(module, node):
        return of(*flow.sources(module, node))
    meaning = flow.names.resolve(module, node)
    if not isinstance(meaning, Defined):
        return None
    looped = meaning.bindings[0]
    if len(meaning.bindings) == 1 and type(module.parent.get(looped.node)) in (
        cst.For,
        cst.CompFor,
    ):
        if letters := string_value(looped.value):
            return frozenset(letters)
    if given and len(meaning.bindings) == 1 and meaning.bindings[0].node in given:
        return given[meaning.bindings[0].node]
    values = [_values(flow, meaning.module, binding) for binding in meaning.bindings]
    return of(*itertools.chain(*values)) if all(values) else None


def _values(flow: Flow, module: Module, binding: Binding) -> list[Located]:
    """Nothing, if they are not all known."""
    if isinstance(binding.node, cst.Param):
        given = list(flow.sources(module, binding.node))
        is_always_given = len(given) > len(flow.references[binding.scope])
        return given[: len(given) - is_always_given] if flow.knows_callers(binding.scope) else []
    if isinstance(module.parent[binding.node], cst.For | cst.CompFor):
        return [(module, item) for item in elements(binding.value) or ()]
    return [(module, binding.value)] if binding.kind == "assign" and binding.value else []


def _filled(templates: Patterns | None) -> Patterns | None:
    return templates and frozenset(_FIELD.sub("*", template) for template in templates)


def united(parts: Iterable[Patterns]) -> Patterns:
    found = frozenset[str]().union(*parts)
    return found if len(found) <= _MOST else ANY | (found & {NONE})


def joined(*parts: Patterns) -> Patterns:
    found = frozenset([""])
    for part in parts:
        found = united([frozenset(map("".join, itertools.product(found, part)))])
    return found


def may_be_equal(one: str, other: str) -> bool:
    if "*" not in one and "*" not in other:
        return one == other
    starts = (pattern.partition("*")[0] for pattern in (one, other))
    ends = (pattern.rpartition("*")[2][::-1] for pattern in (one, other))
    return all(a == b for pair in (starts, ends) for a, b in zip(*pair, strict=False))


class Namesakes:
    """Tells which of many things may have the same name."""

    def __init__(self, names: Iterable[Patterns]) -> None:
        self._holders: dict[str, list[int]] = {}
        for index, found in enumerate(names):
            for pattern in found:
                self._holders.setdefault(pattern, []).append(index)
        self._computed = [pattern for pattern in self._holders if "*" in pattern]

    def of(self, name: Patterns) -> Iterable[int]:
        """Their positions, perhaps repeated."""
        for pattern in name:
            for other in self._holders if "*" in pattern else (pattern, *self._computed):
                if may_be_equal(pattern, other):
                    yield from self._holders.get(other, ())
