"""The entries that a dict can have: written in it, copied from others, or stored into it later."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.merges import merge_in
from rnn_migrate.analysis.values.syntax import Function, in_order, parameters, text_of

if TYPE_CHECKING:
    from rnn_migrate.analysis.values.flow import ValueFlow

Value = Definition | str

_BUILDS = ("dict", "OrderedDict")
_MERGES = ("deepcopy", "merge_dicts", "deep_update")


class Entry(NamedTuple):
    key: str | None  # None where it is computed
    file: PythonFile
    holder: ast.AST  # a dict display, a call with keywords, an assignment or a `setdefault`
    key_node: ast.AST  # an expression, or the `keyword`
    value: ast.expr

    @property
    def owner(self) -> ast.expr:
        """For an assignment, the `config` of `config[key] = value`."""
        target = self.file.parent[self.key_node]
        assert isinstance(target, ast.Subscript)
        return target.value


class Change(NamedTuple):
    """A statement or call that puts entries into whatever `target` is."""

    file: PythonFile
    node: ast.AST
    target: ast.expr
    entries: tuple[Entry, ...] = ()
    sources: tuple[ast.expr, ...] = ()  # other dicts, all of whose entries it takes


class _Source(NamedTuple):
    """An expression that entries are taken from."""

    file: PythonFile
    node: ast.expr


class _Unfollowed(NamedTuple):
    value: Definition


_Step = Entry | Value | Change | _Source | _Unfollowed


class ChangeGroup:
    """Those of one file that set one key."""

    def __init__(self, flow: ValueFlow) -> None:
        self.flow = flow
        self.changes: list[Change] = []

    def targets(self) -> list[tuple[ast.AST, Change]]:
        return self.flow.solved(self, self._targets)

    def _targets(self) -> Iterator[tuple[ast.AST, Change]]:
        for change in self.changes:
            for target in self.flow.definitions(change.file, change.target):
                yield target.node, change


class ChangesByTarget:
    def __init__(self, groups: Sequence[ChangeGroup]) -> None:
        self.groups = groups
        self.of: dict[ast.AST, dict[Change, None]] = {}

    def find(self) -> list[int]:
        """Gives the count, by which the fixpoint sees whether there are more than before."""
        found = [pair for group in self.groups for pair in group.targets()]
        self.of = {}
        for node, change in found:
            self.of.setdefault(node, {})[change] = None
        return [len(found)]


def written(file: PythonFile, node: ast.AST) -> list[Entry]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return [Entry(text_of(key), file, node, key, value) for key, value in pairs if key]
    if isinstance(node, ast.DictComp):
        return [Entry(None, file, node, node.key, node.value)]
    is_merge = last_name(node) in (*_MERGES, "copy")
    keywords = node.keywords if isinstance(node, ast.Call) and not is_merge else []
    return [Entry(word.arg, file, node, word, word.value) for word in keywords if word.arg]


def spread(call: ast.Call) -> list[ast.expr]:
    return [keyword.value for keyword in call.keywords if not keyword.arg]


class Dicts:
    def __init__(self, flow: ValueFlow, is_writer: Callable[[Path], bool]) -> None:
        self.flow, self.is_writer = flow, is_writer
        self._groups, self._changes_near = cache(self._grouped), cache(self._reaching)
        self._by_target = cache(ChangesByTarget)
        self.merge = cache(partial(merge_in, flow.view))

    def sources(self, made: Definition) -> list[ast.expr] | None:
        """What a new dict is copied from, the weakest first. None if the node makes no dict."""
        node = made.node
        if isinstance(node, ast.Dict):
            merged = [value for key, value in zip(node.keys, node.values, strict=True) if not key]
            return [part for value in merged for part in getattr(value, "elts", [value])]
        if isinstance(node, ast.DictComp):
            return []
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
            return [node.left, node.right]
        if not isinstance(node, ast.Call):
            return None
        name = last_name(node)
        if name == "copy":
            return in_order(node)[:1] or [getattr(node.func, "value", node.func)]
        if name in _BUILDS:
            return [*node.args, *spread(node)]
        if name in _MERGES:
            return in_order(node)[:2]
        merge = self.merge(made.file, node)
        return [merge.base, merge.over] if merge and not merge.is_in_place else None

    def parts(self, value: Value, key: str | None = None) -> list[Entry | Value]:
        """Its entries, of `key` at least, and each value that it takes unknown entries from."""
        if isinstance(value, str):
            return [value]
        return self.flow.solved((value.node, "parts", key), lambda: self._gathered([value], key))

    def taken(self, file: PythonFile, sources: Sequence[ast.expr]) -> list[Entry | Value]:
        return list(self._gathered([_Source(file, source) for source in sources], None))

    def _gathered(self, start: Sequence[_Step], key: str | None) -> Iterator[Entry | Value]:
        """Dicts that a helper merges all take from each other, so each is looked at only once."""
        pending, seen = list(reversed(start)), set[tuple[type, _Step]]()
        while pending:
            step = pending.pop()
            if isinstance(step, (Entry, str)):
                yield step
            elif (type(step), step) not in seen:
                seen.add((type(step), step))
                if isinstance(step, _Unfollowed):
                    yield step.value
                else:
                    pending += reversed(self._steps(step, key))

    def _steps(self, step: Definition | Change | _Source, key: str | None) -> Sequence[_Step]:
        if isinstance(step, _Source):
            return self.flow.dict_values(*step)
        if isinstance(step, Change):
            return [*step.entries, *(_Source(step.file, source) for source in step.sources)]
        return [*self._own(step), *self.changes(step, key)]

    def _own(self, made: Definition) -> Iterator[_Step]:
        file, node = made.file, made.node
        if (sources := self.sources(made)) is not None:
            yield from (_Source(file, source) for source in sources)
            yield from written(file, node)
        elif isinstance(node, ast.arg) and node is getattr(file.parent[node], "kwarg", None):
            yield from self._extra_keywords(made)
        elif pairs := _pairs(node):
            yield from (Entry(None, file, node, *pair) for pair in pairs)
        elif not isinstance(node, ast.Constant):
            yield _Unfollowed(made)

    def _extra_keywords(self, kwargs: Definition) -> Iterator[_Step]:
        function = kwargs.file.parent[kwargs.file.parent[kwargs.node]]
        assert isinstance(function, (Function, ast.AsyncFunctionDef))
        named = {given.arg for given in (*parameters(function), *function.args.kwonlyargs)}  # type: ignore[arg-type]
        callers = self.flow.callers(Definition(kwargs.file, function))
        yield from () if callers else [_Unfollowed(kwargs)]  # A library calls it.
        for file, call in callers:
            yield from (entry for entry in written(file, call) if entry.key not in named)
            yield from (_Source(file, source) for source in spread(call))

    def items(
        self, wholes: Iterable[Value], keys: Sequence[Any] | None, unknown: Definition
    ) -> Iterator[Value]:
        """What `whole[key]` can be, for any of the wholes, and for any of the keys or for all."""
        tables, listed = [], dict[tuple[PythonFile, ast.expr], None]()
        for whole in wholes:
            if isinstance(whole, str):
                yield unknown
            elif isinstance(node := whole.node, (ast.ListComp, ast.GeneratorExp)):
                listed[whole.file, node.elt] = None
            elif isinstance(node, ast.Call) and last_name(node) == "values" and not node.args:
                yield from self.flow.elements(whole.file, getattr(node.func, "value", node.func))
            elif isinstance(node, (ast.List, ast.Tuple, ast.Set)):
                chosen = (e for at, e in enumerate(node.elts) if keys is None or at in keys)
                listed |= {(whole.file, element): None for element in chosen}
                added = (entry for change in self.changes(whole, "") for entry in change.entries)
                listed |= {(entry.file, entry.value): None for entry in added}
            else:
                tables.append(whole)
        for place in listed:
            yield from self.flow.values(*place)
        for key in keys if keys and all(isinstance(key, str) for key in keys) else [None]:
            for part in self._gathered(tables, key):
                if not isinstance(part, Entry):
                    yield unknown
                elif key is None or part.key in (key, None):
                    yield from self.flow.values(part.file, part.value)

    def changes(self, made: Definition, key: str | None = None) -> list[Change]:
        """Those that can set `key`, or any key."""
        near = self._changes_near(made.file.path, "*" if key is None else key)
        self.flow.fixpoint.ask(near, near.find)
        return list(near.of.get(made.node, ()))

    def _reaching(self, home: Path, key: str) -> ChangesByTarget:
        paths = (p for p in self.flow.circles.around(home) if p == home or self.is_writer(p))
        groups = map(self._groups, map(self.flow.view.python, paths))
        return self._by_target(tuple(own[n] for own in groups for n in (None, key) if n in own))

    def _grouped(self, file: PythonFile) -> dict[str | None, ChangeGroup]:
        """By the one key that they set, and again under "*". The others are under None."""
        found: dict[str | None, ChangeGroup] = defaultdict(lambda: ChangeGroup(self.flow))
        for change in (*_stores(file), *_calls(file), *self._merges(file)):
            keys = [entry.key for entry in change.entries]
            is_plain = len(keys) == 1 and keys[0] is not None and not change.sources
            for name in (keys[0], "*") if is_plain else (None,):
                found[name].changes.append(change)
        return found

    def _merges(self, file: PythonFile) -> Iterator[Change]:
        for call in file.nodes(ast.Call):
            if len(call.args) > 1 and (merge := self.merge(file, call)) and merge.is_in_place:
                yield Change(file, call, merge.base, sources=(merge.over,))

    def surely_has(self, made: Value, key: str, seen: tuple[Value, ...] = ()) -> bool:
        """Whether the key is set on every path, by the time the block that makes the dict ends."""
        if isinstance(made, str) or made in seen:
            return False
        file, sources = made.file, self.sources(made)
        groups = [(written(file, made.node), sources)] if sources is not None else []
        for change in self.changes(made, key):
            if change.file is file and file.statement(change.node) in _block(file, made.node):
                groups.append((list(change.entries), list(change.sources)))
        return any(
            any(entry.key == key for entry in entries)
            or any(
                (values := self.flow.values(file, source))
                and all(self.surely_has(value, key, (*seen, made)) for value in values)
                for source in taken
            )
            for entries, taken in groups
        )


def _pairs(node: ast.AST) -> list[list[ast.expr]]:
    """The keys and values that `dict` takes from a list or generator, or `dict.fromkeys` gives."""
    if isinstance(node, ast.Call):
        return [node.args] * (last_name(node) == "fromkeys" and len(node.args) == 2)
    items = getattr(node, "elts", None) or [getattr(node, "elt", None)]
    pairs = [getattr(item, "elts", []) for item in items]
    return pairs if all(len(pair) == 2 for pair in pairs) else []


def _block(file: PythonFile, node: ast.AST) -> list[ast.stmt]:
    return [] if isinstance(node, ast.Module) else file.block(file.statement(node))


def _stores(file: PythonFile) -> Iterator[Change]:
    for line in file.nodes(ast.Assign):
        for target in line.targets:
            if isinstance(target, ast.Subscript):
                if source := _copied_in_loop(file, line, target):
                    yield Change(file, line, target.value, sources=(source,))
                else:
                    entry = Entry(text_of(target.slice), file, line, target.slice, line.value)
                    yield Change(file, line, target.value, (entry,))


def _copied_in_loop(file: PythonFile, line: ast.Assign, target: ast.Subscript) -> ast.expr | None:
    """The `other` of `for key, value in other.items(): config[key] = value`."""
    loop = file.parent[line]
    if isinstance(loop, ast.For) and isinstance(loop.iter, ast.Call):
        names = [last_name(name) for name in getattr(loop.target, "elts", ())]
        if last_name(loop.iter) == "items" and names == [
            last_name(target.slice),
            last_name(line.value),
        ]:
            return getattr(loop.iter.func, "value", None)
    return None


def _calls(file: PythonFile) -> Iterator[Change]:
    for call in file.nodes(ast.Call):
        name, owner = last_name(call), getattr(call.func, "value", None)
        if name == "deep_update" and len(given := in_order(call)) > 1:
            yield Change(file, call, given[0], sources=(given[1],))
        elif owner and name == "update":
            yield Change(file, call, owner, tuple(written(file, call)), (*call.args, *spread(call)))
        elif owner and name == "setdefault" and len(call.args) == 2:
            key, value = call.args
            yield Change(file, call, owner, (Entry(text_of(key), file, call, key, value),))
        elif owner and name == "append" and len(call.args) == 1:
            yield Change(file, call, owner, (Entry("", file, call, call, call.args[0]),))
