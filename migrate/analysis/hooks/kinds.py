"""Which values are tensors, sizes, layers and so on themselves, and not a list or key beside one.

Each expression gets the set of things that it may be, grown until nothing changes.
"""

from __future__ import annotations

import functools
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import libcst as cst

from rnn_migrate.analysis.hooks import library_kinds
from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.library_kinds import CALL, EACH, SOME, TAIL, TENSORS, Key
from rnn_migrate.analysis.hooks.order import reaching
from rnn_migrate.analysis.hooks.passing import Passing
from rnn_migrate.analysis.hooks.shown import written_out
from rnn_migrate.analysis.hooks.value_graph import returned
from rnn_migrate.analysis.models.classes import ProjectClass, own_attribute, receiver
from rnn_migrate.analysis.models.reach import passed_to
from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.names import Defined, External
from rnn_migrate.analysis.syntax import index_of, string_value, walk
from rnn_migrate.knowledge.allowed_python import USED_UP, Kind, is_listed

# A method of `Kinds` and its arguments, which stand for the set that it yields.
Term = tuple[Any, ...]


@dataclass(frozen=True)
class Holder:
    """A list, dict or record. Going through a dict gives its keys, which are plain."""

    items: tuple[tuple[Key, Term], ...]
    is_dict: bool = False


@dataclass(frozen=True)
class Function:
    module: Module
    node: cst.CSTNode


@dataclass(frozen=True)
class UsedUp:
    """An iterator, or anything else that reading changes."""

    module: Module
    maker: cst.CSTNode


# Text is the name of a library's function or class, and a class stands for its instances.
Value = Kind | Holder | Function | UsedUp | ProjectClass | str

_KEEP_ITEMS = {
    *(f"builtins.{n}" for n in ("sorted", "reversed", "iter", "filter")),
    "itertools", "collections.deque",
}  # fmt: skip
_GIVE_AN_ITEM = {
    *(f"builtins.{n}" for n in ("next", "sum", "min", "max")), "functools.reduce", "random.choice",
    "numpy.prod", "numpy.product",
}  # fmt: skip
_GIVE_THE_SAME = {
    "copy", "builtins.abs", "functools.partial", "operator", "tf.nest.flatten", "tree.flatten",
    "rllib.restore_original_dimensions",
}  # fmt: skip
_LISTING = ("builtins.list", "builtins.tuple", "numpy.array", "numpy.asarray")
_DICTS = {"builtins.dict", "collections.OrderedDict"}
_MAPS = {"builtins.map", "tf.nest.map_structure", "tree.map_structure"}
_ADDING = ("append", "appendleft", "insert", "setdefault")
_MAY_GIVE_ZERO = (
    cst.Subtract, cst.Modulo, cst.FloorDivide, cst.SubtractAssign, cst.ModuloAssign,
    cst.FloorDivideAssign,
)  # fmt: skip


class Kinds:
    """`in_order` leaves out the assignments that cannot reach a read, which takes longer."""

    def __init__(self, flow: Flow, in_order: bool) -> None:
        self.flow, self.in_order = flow, in_order
        self._has_time_axis = any(model.recurrent for model in flow.models)
        self._found: dict[Term, set[Value]] = {}
        self._readers: dict[Term, set[Term]] = defaultdict(set)
        self._pending: deque[Term] = deque()
        self._is_pending: set[Term] = set()
        self._reader: Term = ()

    def of(self, module: Module, node: cst.CSTNode, *keys: Key) -> set[Value]:
        """What `node` may be, or what these keys lead to within it."""
        term = _at(module, node, *keys)
        self._reader = ()
        self._read(term)
        while self._pending:
            self._reader = current = self._pending.popleft()
            self._is_pending.remove(current)
            if new := set(current[0](self, *current[1:])) - self._found[current]:
                self._found[current] |= new
                for reader in self._readers[current]:
                    self._ask(reader)
        return self._found[term]

    def _read(self, term: Term) -> set[Value]:
        if term not in self._found:
            self._found[term] = set()
            self._ask(term)
        self._readers[term].add(self._reader)
        return self._found[term]

    def _ask(self, term: Term) -> None:
        if term and term not in self._is_pending:
            self._is_pending.add(term)
            self._pending.append(term)

    def _all(self, module: Module, nodes: Iterable[cst.CSTNode], *keys: Key) -> Iterator[Value]:
        return (value for node in nodes for value in self._read(_at(module, node, *keys)))

    def _just(self, value: Value) -> Iterable[Value]:
        return [value]

    def _expression(self, module: Module, node: cst.CSTNode) -> Iterable[Value]:
        if isinstance(node, cst.Name | cst.Attribute):
            return self._named(module, node)
        if isinstance(node, cst.Call):
            return self._call(module, node)
        if isinstance(node, cst.Subscript):
            return self._all(module, [node.value], _key_of(node))
        if isinstance(node, cst.BinaryOperation) and not written_out(self.flow, module, node):
            return self._computed(self._all(module, [node.left, node.right]), node.operator)
        if isinstance(node, cst.UnaryOperation) and not isinstance(node.operator, cst.Not):
            return self._computed(self._all(module, [node.expression]), node.operator)
        if isinstance(node, cst.Comparison):
            first = node.comparisons[0]
            sides = [node.left, first.comparator] if isinstance(first.operator, ORDERS) else []
            return [Kind.TENSOR for value in self._all(module, sides) if value in TENSORS]
        if isinstance(node, cst.IfExp):
            return self._all(module, [node.body, node.orelse])
        if isinstance(node, cst.BooleanOperation):
            return self._all(module, [node.left, node.right])
        if isinstance(node, cst.NamedExpr):
            return self._all(module, [node.value])
        if isinstance(node, cst.Lambda):
            return [Function(module, node)]
        if isinstance(node, cst.GeneratorExp):
            return [_holding(_at(module, node.elt)), UsedUp(module, node)]
        return filter(None, [_display(module, node)])

    def _computed(self, operands: Iterable[Value], operator: cst.CSTNode) -> Iterator[Value]:
        for value in operands:
            if value in TENSORS:
                yield Kind.TENSOR
            elif value is Kind.SIZE and isinstance(operator, _MAY_GIVE_ZERO):
                yield Kind.COMPUTED_SIZE
            elif isinstance(value, Holder):  # joined or repeated
                yield _unordered(value)
            elif value in library_kinds.SIZES:
                yield value

    def _named(self, module: Module, node: cst.Name | cst.Attribute) -> Iterator[Value]:
        flow, meaning = self.flow, self.flow.names.resolve(module, node)
        if isinstance(meaning, External):
            yield meaning.name
        elif receiver(module, node):
            cls = flow.classes.holding(module, node)
            yield cls if cls and not passing_in(flow).is_model(cls) else Kind.MODEL
        elif isinstance(meaning, Defined):
            bindings: Iterable[Binding] = meaning.bindings
            if self.in_order and isinstance(node, cst.Name) and meaning.module is module:
                bindings = reaching(module, node)
            own = None if bindings is meaning.bindings else tuple(bindings)
            yield from self._read((Kinds._variable, meaning, own))
        elif isinstance(node, cst.Attribute):
            yield from (Function(*function) for function in flow.functions(module, node))
            yield from self._all(module, [node.value], f".{node.attr.value}")

    def _variable(self, variable: Defined, only: Iterable[Binding] | None) -> Iterator[Value]:
        module = variable.module
        for binding in only or variable.bindings:
            yield from self._read((Kinds._bound, module, binding.node))
        for use in module.uses(variable.bindings[0]):
            yield from self._read((Kinds._filled, module, use))

    def _member(self, name: str, is_of_model: bool) -> Iterator[Value]:
        for module, node in passing_in(self.flow).members[name]:
            cls = own_attribute(module, node) and self.flow.classes.holding(module, node)
            if not cls or passing_in(self.flow).is_model(cls) == is_of_model:
                is_set = module.is_target(node)
                yield from self._read((Kinds._bound, module, node)) if is_set else ()
                yield from self._read((Kinds._filled, module, node))

    def _filled(self, module: Module, container: cst.CSTNode) -> Iterator[Value]:
        """What is put into it here, or by the function that it is handed to."""
        yield from _added(module, container)
        if isinstance(call := module.parent[module.parent[container]], cst.Call):
            for at, function in self.flow.functions(module, call.func):
                own = (p for p, value in passed_to(module, call, function) if value is container)
                for use in (use for p in own for use in at.uses(at.lookup(p.name.value, p)[0])):
                    yield from self._read((Kinds._filled, at, use))

    def _bound(self, module: Module, target: cst.CSTNode) -> Iterable[Value]:
        """What a parameter, a definition or the target of an assignment gets."""
        above = module.parent[target]
        if isinstance(target, cst.Param):
            return self._parameter(module, target)
        if isinstance(target, cst.FunctionDef):
            return [Function(module, target)]
        if isinstance(whole := module.parent.get(above), cst.Tuple | cst.List):
            is_plain = not any(isinstance(item, cst.StarredElement) for item in whole.elements)
            key = whole.elements.index(above) if is_plain else SOME
            part = (Kinds._part, (Kinds._bound, module, whole), key)
            return self._read(part) if isinstance(above, cst.Element) else [_holding(part)]
        if isinstance(above, cst.For | cst.CompFor):
            return self._all(module, [above.iter], EACH)
        if isinstance(above, cst.AugAssign):
            return self._computed(self._all(module, [target, above.value]), above.operator)
        source = module.parent[above] if isinstance(above, cst.AssignTarget | cst.AsName) else above
        value = getattr(source, "value", None) or getattr(source, "item", None)
        return self._all(module, [value] if value else [])

    def _parameter(self, module: Module, parameter: cst.Param) -> Iterator[Value]:
        passing = passing_in(self.flow)
        yield from passing.given_by_library(module, parameter)
        if parameter.star in ("*", "**"):
            extra = (_at(*at) for at in passing.gathered_by(module, parameter))
            yield _holding(*extra, is_dict=parameter.star == "**")
        for at, node, *keys in (*self.flow.sources(module, parameter), *passing.given[parameter]):
            yield from self._all(at, [node], *keys)

    def _part(self, whole: Term, key: Key) -> Iterator[Value]:
        for value in list(self._read(whole)):
            if isinstance(value, Kind):
                yield from library_kinds.part_of(value, key, self._has_time_axis)
            elif isinstance(value, Holder):
                yield from self._item(value, key)
            elif isinstance(value, Function) and key == CALL:
                yield from self._read((Kinds._result, value))
            elif isinstance(value, str) and key == CALL:
                yield from library_kinds.made_by(value)
            is_member = isinstance(key, str) and key.startswith(".")
            if is_member and (value is Kind.MODEL or isinstance(value, ProjectClass)):
                yield from self._read((Kinds._member, str(key)[1:], value is Kind.MODEL))
            if isinstance(value, ProjectClass):
                names = library_kinds.APPLYING if key == CALL else [str(key)[1:]] * is_member
                for owner, name in ((value.owner_of(name), name) for name in names):
                    if owner and (method := owner.method(name)):
                        function = Function(owner.module, method)
                        is_run = key == CALL or any(map(_is_property, method.decorators))
                        yield from self._read((Kinds._result, function)) if is_run else [function]

    def _item(self, holder: Holder, key: Key) -> Iterator[Value]:
        if key in (TAIL, library_kinds.SLICE):
            yield _unordered(holder)
        elif key != CALL and not (key == EACH and holder.is_dict):
            is_any = key in (SOME, EACH) or (isinstance(key, int) and key < 0)
            for own, term in holder.items:
                if is_any or own == key or (own == SOME and not str(key).startswith(".")):
                    yield from self._read(term)

    def _result(self, function: Function) -> Iterator[Value]:
        module = function.module
        yield from self._all(module, returned(module, function.node))
        yield from (_holding(_at(module, value)) for value in _yields(function.node))

    def _call(self, module: Module, call: cst.Call) -> Iterator[Value]:
        flow, given = self.flow, [arg.value for arg in call.args if not arg.keyword]
        named = [(arg.keyword.value, arg.value) for arg in call.args if arg.keyword]
        name = flow.names.callee(module, call) or ""
        if cls := flow.classes.named_by(module, call.func):
            yield Kind.MODEL if passing_in(flow).is_model(cls) else cls
        functions = (function for _, function in flow.functions(module, call.func))
        if is_listed(name, USED_UP) or any(map(_yields, functions)):
            yield UsedUp(module, call)
        if _is_record(flow, module, call):
            fields: list[tuple[Key, cst.CSTNode]]
            fields = [(key, value) for word, value in named for key in (f".{word}", SOME)]
            for place, value in enumerate(given):
                fields += [(key, value) for key in _field(flow, module, call, place)]
            yield Holder(tuple((key, _at(module, value)) for key, value in fields))
        elif name in _DICTS:
            yield Holder(tuple((word, _at(module, value)) for word, value in named), is_dict=True)
            yield _holding(*(_at(module, value, EACH, 1) for value in given), is_dict=True)
            yield from (v for v in self._all(module, given) if getattr(v, "is_dict", False))
        elif name in ("builtins.zip", "builtins.enumerate"):
            parts = (_at(module, value, EACH) for value in given)
            row = Holder(tuple(enumerate(parts, name == "builtins.enumerate")))
            yield _holding((Kinds._just, row))
        elif name in _MAPS and given:
            yield _holding(_at(module, given[0], CALL))
        elif name == "builtins.getattr" and given[1:]:
            member = string_value(given[1])
            yield from self._all(module, given[:1], f".{member}") if member else ()
            yield from self._all(module, given[2:])
            yield from library_kinds.taken_from(flow.names.external(module, given[0]) or "")
        elif is_listed(name, _GIVE_THE_SAME):
            yield from self._all(module, given[:1])
        elif name in _LISTING and len(call.args) == len(given) == 1:
            for listed in self._all(module, given):  # A shape's sizes keep their axes.
                if listed in (Kind.SHAPE, Kind.WHOLE_SHAPE):
                    yield listed
                elif name.startswith("builtins."):
                    yield _holding(_at(module, given[0], EACH))
        elif is_listed(name, _KEEP_ITEMS):
            yield _holding(*(_at(module, value, EACH) for value in given))
        elif name in _GIVE_AN_ITEM:
            are_items = name.endswith(("min", "max")) and len(given) > 1
            yield from self._all(module, given, *[] if are_items else [EACH])
        else:
            yield from self._all(module, [call.func], CALL)
            if isinstance(call.func, cst.Attribute) and not name:
                yield from self._of_method(module, call.func, given)

    def _of_method(
        self, module: Module, method: cst.Attribute, given: list[cst.BaseExpression]
    ) -> Iterator[Value]:
        """Of a list or dict."""
        name, items = method.attr.value, _at(module, method.value, SOME)
        if name in ("get", "pop", "popleft", "setdefault"):
            yield from self._all(module, [method.value], _key(given[0]) if given else SOME)
            yield from self._all(module, given[1:])
        elif name in ("copy", "_replace"):
            yield from self._all(module, [method.value])
        elif name == "values":
            yield _holding(items)
        elif name == "items":
            yield _holding((Kinds._just, Holder(((1, items),))))


ORDERS = (cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual)
passing_in: Callable[[Flow], Passing] = functools.lru_cache(maxsize=1)(Passing)


@functools.lru_cache(maxsize=2)
def kinds_in(flow: Flow, in_order: bool = False) -> Kinds:
    return Kinds(flow, in_order)


def is_tensor(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return not TENSORS.isdisjoint(kinds_in(flow).of(module, node))


def is_live_tensor(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """One that depends on the model's inputs or variables."""
    return is_tensor(flow, module, node) and flow.is_symbolic(module, node)


def _at(module: Module, node: cst.CSTNode, *keys: Key) -> Term:
    term: Term = (Kinds._expression, module, node)
    for key in keys:
        term = (Kinds._part, term, key)
    return term


def _holding(*terms: Term, is_dict: bool = False) -> Holder:
    return Holder(tuple((SOME, term) for term in terms), is_dict)


def _unordered(holder: Holder) -> Holder:
    return _holding(*(term for _, term in holder.items))


def _display(module: Module, node: cst.CSTNode) -> Holder | None:
    if isinstance(node, cst.List | cst.Tuple):
        stars = [[EACH] * isinstance(item, cst.StarredElement) for item in node.elements]
        terms = [_at(module, i.value, *keys) for i, keys in zip(node.elements, stars, strict=True)]
        return _holding(*terms) if any(stars) else Holder(tuple(enumerate(terms)))
    if isinstance(node, cst.Dict):
        items = (
            (_key(item.key), _at(module, item.value))
            if isinstance(item, cst.DictElement)
            else (SOME, _at(module, item.value, SOME))
            for item in node.elements
        )
        return Holder(tuple(items), is_dict=True)
    if isinstance(node, cst.DictComp):
        return _holding(_at(module, node.value), is_dict=True)
    if isinstance(node, cst.ListComp):
        return _holding(_at(module, node.elt))
    return None


def _added(module: Module, container: cst.CSTNode) -> Iterator[Holder]:
    """What this mention of a list or dict puts into it."""
    above = module.parent[container]
    call = module.parent[above] if isinstance(above, cst.Attribute) else None
    if isinstance(above, cst.Subscript) and module.is_target(above):
        yield Holder(((_key_of(above), (Kinds._bound, module, above)),), is_dict=True)
    elif isinstance(above, cst.Attribute) and isinstance(call, cst.Call) and call.args:
        name, last = above.attr.value, call.args[-1].value
        if name in _ADDING:
            yield _holding(_at(module, last), is_dict=name == "setdefault")
        elif name in ("extend", "update"):
            parts = (_at(module, arg.value, *[SOME] * (not arg.keyword)) for arg in call.args)
            yield _holding(*parts, is_dict=name == "update")


def _key(index: cst.CSTNode | None) -> Key:
    if isinstance(index, cst.UnaryOperation) and isinstance(index.expression, cst.Integer):
        return -index.expression.evaluated_value
    return index.evaluated_value if isinstance(index, cst.Integer) else string_value(index) or SOME


def _key_of(node: cst.Subscript) -> Key:
    part = node.slice[0].slice
    if not isinstance(part, cst.Slice):
        return _key(index_of(node))
    return TAIL if part.lower and _key(part.lower) != 0 else library_kinds.SLICE


@functools.lru_cache(maxsize=256)
def _yields(function: cst.CSTNode) -> list[cst.BaseExpression]:
    found = (node.value for node in walk(function) if isinstance(node, cst.Yield))
    return [value for value in found if isinstance(value, cst.BaseExpression)]


def _is_property(decorator: cst.Decorator) -> bool:
    return isinstance(decorator.decorator, cst.Name) and decorator.decorator.value == "property"


def _is_record(flow: Flow, module: Module, call: cst.Call) -> bool:
    makers = (flow.names.callee(*at) for at in ((module, call), *flow.sources(module, call.func)))
    return any((name or "").endswith(("Namespace", ".namedtuple")) for name in makers)


def _field(flow: Flow, module: Module, call: cst.Call, place: int) -> Iterator[Key]:
    """The keys of a named tuple's item."""
    yield place
    for _, made in flow.sources(module, call.func):
        if isinstance(made, cst.Call) and made.args[1:]:
            words = " ".join(filter(None, map(string_value, walk(made.args[1]))))
            yield from (f".{word}" for word in words.replace(",", " ").split()[place : place + 1])
