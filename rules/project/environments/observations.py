"""Old RLlib made an array of a list. Today's takes a list for a structure of several values."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

from rnn_migrate.analysis.environment_classes import (
    EnvironmentClass,
    attribute_values,
    returns,
    stored_value,
)
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import last_name
from rnn_migrate.analysis.values.dicts import written
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.interfaces import HELPERS, Interfaces
from rnn_migrate.rules.project.supplying import supplied

_STEPS = ("reset", "step")
_MAKE_DICTS = ("dict", "OrderedDict", "defaultdict")
_MAKE_LISTS = ("builtins.list", "builtins.sorted")


def _is_dict(node: ast.AST) -> bool:
    is_built = isinstance(node, ast.Call) and last_name(node) in _MAKE_DICTS
    return is_built or isinstance(node, (ast.Dict, ast.DictComp))


def _parts(value: Definition) -> Iterator[Definition]:
    """What is written in a dict, or stored into the variable or attribute that holds one."""
    file, node = value.file, value.node
    parts: list[ast.expr | None] = []
    if _is_dict(node):
        parts += [entry.value for entry in written(file, node)]
        for given in getattr(node, "args", ()):
            pairs = getattr(given, "elts", None) or [getattr(given, "elt", None)]
            parts += [pair.elts[-1] for pair in pairs if isinstance(pair, ast.Tuple)]
            parts += [entry.value for entry in written(file, given) if _is_dict(given)]
    elif isinstance(node, ast.Name):
        holders = (use for use in file.uses(node.id, node) if _is_item(file.parent[use]))
        parts += [stored_value(file, holder) for holder in holders]
    elif any(map(_is_item, getattr(file.parent.get(node), "targets", ()))):
        parts.append(node)  # type: ignore[arg-type]
    return (Definition(file, part) for part in parts if part)


def _is_item(target: ast.AST) -> bool:
    return isinstance(target, ast.Subscript)


class Observations:
    """Wraps a list only where it becomes an observation, so the class still works on its lists."""

    def __init__(self, draft: Draft, interfaces: Interfaces, env: EnvironmentClass) -> None:
        self.draft, self.interfaces, self.cls = draft, interfaces, env.definition

    def of_step(self, result: ast.expr) -> list[ast.expr]:
        """The observations in what `step` returns, which may be a variable."""
        file = self.cls.file
        bindings = file.lookup(result.id, result) if isinstance(result, ast.Name) else ()
        wholes = (result, *(binding.value for binding in bindings))
        return [first for whole in wholes for first in getattr(whole, "elts", [])[:1]]

    def make_arrays(self, observation: ast.expr) -> None:
        whole = Definition(self.cls.file, observation)
        found = list(self._lists(whole, set(), self._tuple_spaces))
        is_inside = any(one != whole and not self._is_made_anew(one) for one in found)
        if is_inside and not self._tuple_spaces:  # of a dict that the class goes on working with
            helper = supplied(self.draft, whole.file, HELPERS, "as_arrays")
            return self.draft.wrap(whole.file, observation, f"{helper}(", ")")
        for one in found:
            numpy = self.draft.imported(one.file, "numpy", "np")
            self.draft.wrap_once(one.file, one.node, f"{numpy}.array(", ")")

    def _is_made_anew(self, part: Definition) -> bool:
        return isinstance(part.file.statement(part.node), ast.Return)

    def _lists(self, at: Definition, around: set[ast.AST], tuples: int) -> Iterator[Definition]:
        """A list is a good value of a Tuple space, of which `tuples` may lie around a Box."""
        values = list(self._values(at, set()))
        if any(_is_dict(value.node) for value in values):
            for part in dict.fromkeys(part for value in values for part in _parts(value)):
                if part.node not in around:
                    yield from self._lists(part, around | {part.node}, tuples)
        elif tuples:
            items = (
                Definition(v.file, item) for v in values for item in getattr(v.node, "elts", ())
            )
            for item in items:
                yield from self._lists(item, around, tuples - 1)
        elif any(map(self._is_list, values)):
            yield at

    def _values(self, at: Definition, seen: set[ast.AST]) -> Iterator[Definition]:
        """The expressions that `at` can stand for."""
        if at.node not in seen:
            seen.add(at.node)
            yield at
            for source in self._sources(at):
                yield from self._values(source, seen)

    def _sources(self, at: Definition) -> Iterator[Definition]:
        file, node = at.file, at.node
        if isinstance(node, ast.Name):
            for binding in file.lookup(node.id, node):
                yield from self._stored(Definition(file, binding.node))
        elif isinstance(node, ast.Attribute):
            for owner in self._classes(Definition(file, node.value)):
                yield from attribute_values(self.draft, owner, node.attr)
        elif isinstance(node, ast.Call) and last_name(node) in ("copy", "deepcopy"):
            yield Definition(file, next(iter(node.args), getattr(node.func, "value", node)))
        elif isinstance(node, ast.Call):
            yield from self._results(at, node)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Mult)):
            yield Definition(file, node.left)
        elif isinstance(node, ast.IfExp):
            yield from (Definition(file, node.body), Definition(file, node.orelse))
        elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
            yield Definition(file, node.value)

    def _stored(self, target: Definition) -> Iterator[Definition]:
        file, node = target.file, target.node
        siblings = getattr(file.parent[node], "elts", [])
        if isinstance(line := file.parent[node], ast.Assign):
            yield Definition(file, line.value)
        elif siblings and (whole := stored_value(file, file.parent[node])):
            for value in self._values(Definition(file, whole), set()):
                if len(items := getattr(value.node, "elts", [])) >= len(siblings):
                    yield Definition(value.file, items[siblings.index(node)])

    def _results(self, at: Definition, call: ast.Call) -> Iterator[Definition]:
        called = [self.draft.resolve(at.file, call.func)]
        if isinstance(call.func, ast.Attribute):
            name, owners = call.func.attr, self._classes(Definition(at.file, call.func.value))
            # What another environment gives is an array by then.
            owners = [o for o in owners if name not in _STEPS or o not in self.interfaces.classes]
            called += [member for owner in owners for member in self.draft.members(owner, name)]
        for function in (one for one in called if isinstance(one, Definition)):
            yield from (Definition(function.file, v) for v in returns(function.file, function.node))

    def _classes(self, at: Definition) -> list[Definition]:
        makers = self.interfaces.makers(at.file, at.node)
        own = [maker for maker in makers if isinstance(maker, Definition)]
        below = (c for c in self.interfaces.classes if self.cls in self.draft.lineage(c)[1:])
        return [*own, *below] if self.cls in own else own

    def _is_list(self, value: Definition) -> bool:
        node = value.node
        if isinstance(node, ast.Call):
            is_converted = getattr(node.func, "attr", "") == "tolist"
            return is_converted or self.draft.name(value.file, node.func) in _MAKE_LISTS
        return isinstance(node, (ast.List, ast.ListComp))

    @functools.cached_property
    def _tuple_spaces(self) -> int:
        spaces = attribute_values(self.draft, self.cls, "observation_space")
        known = (self.draft.resolve(space.file, space.node) or space for space in spaces)
        places = [space for space in known if isinstance(space, Definition)]
        names = (
            self.draft.name(place.file, node.func)
            for place in places or [Definition(self.cls.file, self.cls.file.tree)]
            for node in ast.walk(place.node)
            if isinstance(node, ast.Call)
        )
        return sum(".spaces." in name and name.endswith(".Tuple") for name in names)
