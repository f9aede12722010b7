"""Which project code a model's hooks can run, in whichever file it is."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.models.classes import Classes, ProjectClass, is_static, is_super, receiver
from rnn_migrate.analysis.module import FUNCTIONS, Binding, Module
from rnn_migrate.analysis.names import Defined, External
from rnn_migrate.analysis.syntax import is_name, parameters, string_value, walk


@dataclass(frozen=True)
class Unit:
    """What is converted as one: a function, a method, a helper class or an assignment."""

    module: Module
    node: cst.CSTNode

    @functools.cached_property
    def nodes(self) -> list[cst.CSTNode]:
        return list(walk(self.node))

    @functools.cached_property
    def references(self) -> list[cst.Name | cst.Attribute]:
        """Every name that is read, and every attribute."""
        is_read = self.module.is_read
        return [node for node in self.nodes if type(node) is cst.Attribute or is_read(node)]  # type: ignore[misc]

    @functools.cached_property
    def strings(self) -> set[str]:
        return set(filter(None, map(string_value, self.nodes)))

    @functools.cached_property
    def words(self) -> set[str]:
        names = (node.attr if isinstance(node, cst.Attribute) else node for node in self.references)
        return self.strings | {name.value for name in names}

    @functools.cached_property
    def calls(self) -> list[cst.Call]:
        return [node for node in self.nodes if type(node) is cst.Call]


class Reach:
    """The units that some methods of one class lead to."""

    def __init__(self, graph: UnitGraph, cls: ProjectClass | None, roots: Iterable[Unit]) -> None:
        self.graph, self.cls = graph, cls
        self.units: dict[Unit, None] = {}
        self.targets: dict[cst.CSTNode, list[Unit]] = defaultdict(list)
        pending = list(roots)[::-1]
        while pending:
            unit = pending.pop()
            if unit not in self.units:
                self.units[unit] = None
                for node in unit.references:
                    if found := list(self._led_to(unit, node)):
                        self.targets[node] = found
                        pending.extend(found)
                        self._pass_self(unit.module, node, found[0])

    def externals(self) -> Iterator[tuple[Unit, cst.CSTNode, str]]:
        for unit in self.units:
            for node, name in self.graph.externals(unit):
                yield unit, node, name

    @functools.cached_property
    def strings(self) -> set[str]:
        """The strings in the code, and the SampleBatch constants that stand for strings."""
        constants = (name for _, _, name in self.externals() if "SampleBatch" in name)
        keys = {name.rpartition(".")[2].lower() for name in constants}
        return keys.union(*(unit.strings for unit in self.units))

    def _pass_self(self, module: Module, callee: cst.CSTNode, target: Unit) -> None:
        call = module.parent[callee]
        if isinstance(call, cst.Call) and call.func is callee:
            for parameter, value in passed_to(module, call, target.node):
                if receiver(module, value):
                    target.module.model_parameters.add(parameter)

    def _led_to(self, unit: Unit, node: cst.Name | cst.Attribute) -> Iterator[Unit]:
        module, classes = unit.module, self.graph.classes
        if isinstance(node, cst.Name):
            bindings = module.lookup(node.value, node)
            if bindings and module.contains(unit.node, bindings[0].scope):
                meaning = classes.names.resolve(module, node)
                if isinstance(meaning, Defined) and meaning.bindings[0] is bindings[0]:
                    return  # One of the unit's own variables.
            for binding in bindings:
                if binding.kind == "assign" and not module.contains(unit.node, binding.node):
                    yield from self.graph.units_of(module, binding)
                elif binding.kind == "import":
                    yield from self.graph.fillers(module, binding)
        elif owner := self._owner(module, node):
            for binding in owner.members[node.attr.value][-1:]:
                if not module.contains(unit.node, binding.node):
                    yield from self.graph.units_of(owner.module, binding)
            return
        meaning = classes.names.resolve(module, node)
        if not isinstance(meaning, Defined):
            return
        named = classes.named_by(module, node)
        above = module.parent[node]
        is_part = named and isinstance(above, cst.Attribute) and not self._is_whole(named)
        if named and (self.graph.is_model(named) or is_part):
            if not self.graph.is_model(named):
                yield from self.graph.fillers(meaning.module, meaning.bindings[0])
            return  # Only the member that is asked for.
        for binding in meaning.bindings:
            if not meaning.module.contains(unit.node, binding.node):
                yield from self.graph.units_of(meaning.module, binding)

    def _is_whole(self, cls: ProjectClass) -> bool:
        """Whether one member leads to the others: as an instance, or through `cls` in a base."""
        decorators = (d for base in cls.lineage[1:] for m in base.methods() for d in m.decorators)
        is_overriding = any(is_name(d.decorator, "classmethod") for d in decorators)
        is_enum = any(base.startswith("enum.") for base in cls.library_bases)
        return is_enum or (is_overriding and not self.graph.is_model(cls))

    def _owner(self, module: Module, node: cst.Attribute) -> ProjectClass | None:
        classes, name = self.graph.classes, node.attr.value
        if named := classes.named_by(module, node.value):
            return None if self._is_whole(named) else named.owner_of(name)
        if not (receiver(module, node.value) or is_super(node.value)):
            return None
        holder = classes.holding(module, node)
        cls = self.cls if self.cls and holder in (None, *self.cls.lineage) else holder
        return cls and cls.owner_of(name, after=holder if is_super(node.value) else None)


class UnitGraph:
    def __init__(self, classes: Classes, model_bases: Iterable[str]) -> None:
        self.classes, self._model_bases = classes, set(model_bases)
        self.unit = functools.cache(Unit)
        self.externals = functools.cache(self._externals)
        self.fillers = functools.cache(lambda *at: list(self._fillers(*at)))

    def is_model(self, cls: ProjectClass) -> bool:
        return not self._model_bases.isdisjoint(cls.library_bases)

    def units_of(self, module: Module, binding: Binding) -> Iterator[Unit]:
        if binding.kind == "def":
            yield self.unit(module, binding.node)
            yield from self.fillers(module, binding)
        elif binding.kind in ("assign", "part"):
            if self.classes.names.callee(module, binding.value) == "rllib.try_import_tf":
                return  # An import in all but form.
            yield self.unit(module, _statement(module, binding.node))
            yield from self.fillers(module, binding)

    def _fillers(self, module: Module, binding: Binding) -> Iterator[Unit]:
        """Statements beside the binding such as `LAYERS.append(...)` and `@TABLE.register`."""
        names = self.classes.names
        if binding.kind == "import" and not isinstance(names.of_binding(module, binding), Defined):
            return
        for use in module.uses(binding):
            above = module.parent[use]
            is_member = isinstance(above, cst.Attribute) or module.is_target(above)
            if not is_member or module.scope_of(use) is not binding.scope:
                continue
            decorator = module.enclosing(use, cst.Decorator)
            statement = module.parent[decorator] if decorator else _statement(module, use)
            if not decorator and isinstance(statement, cst.ClassDef):  # among its bases
                continue
            unit = self.unit(module, statement)
            is_table = isinstance(binding.value, cst.List | cst.Dict) or (
                isinstance(binding.node, cst.FunctionDef) and module.is_target(above)
            )
            if is_table or (_stores_in(module, use, statement) and self._names_layers(unit)):
                yield unit

    def _names_layers(self, unit: Unit) -> bool:
        """Itself, or in one of the project's functions. Other set-up is left as it is."""
        resolve = self.classes.names.resolve
        meanings = (resolve(unit.module, node) for node in unit.references)
        found = (m for m in meanings if isinstance(m, Defined))
        functions = (self.unit(m.module, function) for m in found for function in m.functions)
        used = (name for part in (unit, *functions) for _, name in self.externals(part))
        return any(library_of(name) in TENSOR_LIBRARIES for name in used)

    def _externals(self, unit: Unit) -> list[tuple[cst.CSTNode, str]]:
        """The unit's references to libraries, each as its longest dotted form."""
        found: list[tuple[cst.CSTNode, str]] = []
        for node in unit.references:
            meaning = self.classes.names.resolve(unit.module, node)
            above = unit.module.parent[node]
            if isinstance(meaning, External) and not isinstance(above, cst.Attribute):
                found.append((node, meaning.name))
        return found


def passed_to(
    module: Module, call: cst.Call, function: cst.CSTNode
) -> Iterator[tuple[cst.Param, cst.BaseExpression]]:
    """Pairs a call's arguments with the function's parameters, as far as that is certain."""
    if not isinstance(function, FUNCTIONS):
        return
    positional = parameters(function)
    owner = call.func.value if isinstance(call.func, cst.Attribute) else None
    is_bound = owner is not None and (receiver(module, owner) or is_super(owner))
    if is_bound and isinstance(function, cst.FunctionDef) and not is_static(function):
        positional = positional[1:]
    by_name = {p.name.value: p for p in (*positional, *function.params.kwonly_params)}
    for index, arg in enumerate(call.args):
        if arg.star:
            return
        if arg.keyword and arg.keyword.value in by_name:
            yield by_name[arg.keyword.value], arg.value
        elif not arg.keyword and index < len(positional):
            yield positional[index], arg.value


def _stores_in(module: Module, use: cst.CSTNode, statement: cst.CSTNode) -> bool:
    """Whether `statement` assigns to a part of `use`, or is nothing but a call of its method."""
    part = use
    while isinstance(above := module.parent[part], cst.Attribute | cst.Subscript):
        part = above
    is_called = getattr(above, "func", None) is part and isinstance(module.parent[above], cst.Expr)
    is_definition = isinstance(statement, cst.FunctionDef | cst.ClassDef)
    return module.is_target(part) or is_definition or is_called


def _statement(module: Module, node: cst.CSTNode) -> cst.CSTNode:
    kinds = (cst.BaseStatement, cst.Lambda)
    return next(above for above in module.ancestors(node) if isinstance(above, kinds))
