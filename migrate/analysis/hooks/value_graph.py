"""Where each value comes from, regardless of order: a graph over variables and calls."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.search import (
    Located,
    Stop,
    Values,
    spread,
)
from rnn_migrate.analysis.models.classes import HOOKS, own_attribute
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit, passed_to
from rnn_migrate.analysis.module import FUNCTIONS, Binding, Module
from rnn_migrate.analysis.names import Defined
from rnn_migrate.analysis.syntax import children, walk

_HANDING_ON = {"functools.partial", "slim.arg_scope", "slim.repeat", "slim.stack"}
_NOTHING = Values(())
GROWING = {"append", "extend", "insert", "update", "add", "setdefault"}


class ValueGraph:
    """Of the code that some models reach."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.names = models[0].graph.classes.names
        self.classes, self.models = models[0].graph.classes, models
        self._targets: dict[cst.CSTNode, dict[Unit, None]] = defaultdict(dict)
        self._arguments: dict[cst.CSTNode, list[Located]] = defaultdict(list)
        self._assigned: dict[str, list[tuple[Unit, cst.CSTNode]]] = defaultdict(list)
        self.reaching: dict[Unit, list[Model]] = defaultdict(list)
        for model in models:
            for unit in model.units:
                self.reaching[unit].append(model)
            for reach in (model.build, model.loss):
                for node, units in reach.targets.items():
                    self._targets[node] |= dict.fromkeys(units)
        self.units = list(self.reaching)
        self.modules = list({unit.module: None for unit in self.units})
        self._unit_at = {unit.node: unit for unit in self.units}
        self._model_classes = {model.cls: model for model in models}
        self.values = functools.cache(self._values)
        self._of_variable = functools.cache(self._variable)
        self._of_attribute = functools.cache(self._attribute)
        self._of_call = functools.cache(self._returned)
        self._among = functools.cache(lambda values: list(spread(values, self._alternatives)))
        self.functions = functools.cache(self._functions)
        for unit in self.units:
            self._index(unit)

    def assigned_to(self, attribute: str, models: Sequence[Model]) -> list[Located]:
        """What the code of these models stores in `self.<attribute>`."""
        stored = self._assigned.get(attribute, ())
        among = set(models)
        return [(u.module, value) for u, value in stored if not among.isdisjoint(self.reaching[u])]

    def _functions(self, module: Module, callee: cst.CSTNode) -> list[Located]:
        """The project functions that `callee` can be."""
        if isinstance(callee, cst.Lambda):
            return [(module, callee)]
        found = [(unit.module, unit.node) for unit in self._targets.get(callee, ())]
        found += self._method_of_cell(module, callee)
        meaning = self.names.resolve(module, callee)
        if isinstance(meaning, Defined):
            found += [(meaning.module, function) for function in meaning.functions]
        if body := self.template_body(module, module.only_value(callee)):
            found += self.functions(module, body)
        return [(at, node) for at, node in dict.fromkeys(found) if isinstance(node, FUNCTIONS)]

    def template_body(self, module: Module, node: cst.CSTNode | None) -> cst.Name | None:
        """The `f` of `variable = tf.make_template(name, f)`."""
        if not isinstance(node, cst.Call) or self.names.callee(module, node) != "tf.make_template":
            return None
        is_plain = len(node.args) == 2 and isinstance(module.parent[node], cst.Assign)
        body = node.args[1].value if is_plain and not node.args[0].keyword else None
        meaning = self.names.resolve(module, body) if isinstance(body, cst.Name) else None
        is_function = isinstance(meaning, Defined) and meaning.functions
        return body if is_function and isinstance(body, cst.Name) else None

    def _method_of_cell(self, module: Module, callee: cst.CSTNode) -> list[Located]:
        """A helper class is one unit, so `Reach` does not follow its calls of its own methods."""
        name = own_attribute(module, callee) or ""
        is_private = name.startswith("_") and not name.endswith("__")
        cls = self.classes.holding(module, callee) if is_private else None
        if not cls or not any(base.endswith("RNNCell") for base in cls.library_bases):
            return []
        method = cls.method(name)
        return [(module, method)] if method else []

    def sources(self, module: Module, node: cst.CSTNode) -> Sequence[Located]:
        return self.values(module, node).items

    def _values(self, module: Module, node: cst.CSTNode) -> Values:
        """The same object wherever the same variable is read."""
        if isinstance(node, cst.Param):
            default = [(module, node.default)] if node.default else []
            return Values([*self._arguments.get(node, ()), *default])
        if isinstance(node, cst.Call):
            return self._of_call(*self.functions(module, node.func))
        if name := own_attribute(module, node):
            around = filter(None, map(self._unit_at.get, module.ancestors(node)))
            return self._of_attribute(name, tuple(around), *self._targets.get(node, ()))
        meaning = self.names.resolve(module, node)
        return self._of_variable(meaning) if isinstance(meaning, Defined) else _NOTHING

    def _returned(self, *functions: Located) -> Values:
        return Values(
            [(at, value) for at, function in functions for value in returned(at, function)]
        )

    def _attribute(self, name: str, around: Sequence[Unit], *members: Unit) -> Values:
        readers = [model for unit in around for model in self.reaching[unit]]
        defaults = [(unit.module, value) for unit in members for value in _values(unit.node)]
        return Values([*self.assigned_to(name, readers), *defaults])

    def _variable(self, variable: Defined) -> Values:
        at, first = variable.module, variable.bindings[0]
        values = [value for binding in variable.bindings if (value := _bound(at, binding))]
        if any(binding.kind != "param" for binding in variable.bindings):
            values += [added for use in at.uses(first) for added in _stored(at, use)]
        return Values([(at, value) for value in values])

    def _index(self, unit: Unit) -> None:
        module = unit.module
        for call in unit.calls:
            for _, function in self.functions(module, call.func):
                for parameter, value in passed_to(module, call, function):
                    self._arguments[parameter].append((module, value))
        for node in unit.references:
            if name := own_attribute(module, node):
                self._assigned[name] += [(unit, value) for value in _stored(module, node)]

    def origins(self, module: Module, node: cst.CSTNode) -> Iterator[Located]:
        """`node` and everything that can feed it. To ask of many, `may_come_from` is quicker."""
        return spread((module, node), self._feeding)

    def origins_of_all(
        self, ends: Sequence[Located], stop: Callable[[Module, cst.CSTNode], object]
    ) -> set[cst.CSTNode]:
        """Not looking past `stop`."""
        found = spread(Values(ends), lambda *at: [] if stop(*at) else self._feeding(*at))
        return {node for _, node in found}

    def candidates(self, module: Module, node: cst.CSTNode) -> Iterator[Located]:
        """The expressions that `node` can be, or be an item of."""
        if isinstance(node, cst.Name):
            return iter([(module, node), *self._among(self.values(module, node))])
        return spread((module, node), self._alternatives)

    def _feeding(self, module: Module, node: cst.CSTNode) -> list[Stop]:
        return [*((module, part) for part in operands(node)), self.values(module, node)]

    def _alternatives(self, module: Module, node: cst.CSTNode) -> list[Stop]:
        return [*((module, part) for part in _alternatives(node)), self.values(module, node)]

    def callees_within(
        self, module: Module, block: cst.CSTNode
    ) -> Iterator[tuple[Module, cst.Call, str]]:
        """The library calls that running `block` can lead to, or whose results it can call."""
        pending, seen = [(module, block)], {block}
        while pending:
            module, block = pending.pop()
            for call in (node for node in walk(block) if isinstance(node, cst.Call)):
                for at, value in self.candidates(module, call.func):
                    if name := self.names.external(at, value) or self.names.callee(at, value):
                        yield module, call, name
                    found = self.functions(at, value)
                    if made := isinstance(value, cst.Call) and self.classes.named_by(
                        at, value.func
                    ):
                        found.append((made.module, made.node))
                    pending += [(where, body) for where, body in found if body not in seen]
                    seen.update(body for _, body in found)

    def calls_of(self, module: Module, value: cst.CSTNode) -> Iterator[tuple[Module, cst.Call]]:
        """The calls in which `value` may be the callee."""
        return iter(self._calls.get((module, value), ()))

    @functools.cached_property
    def _calls(self) -> dict[Located, list[tuple[Module, cst.Call]]]:
        found = defaultdict(list)
        for unit in self.units:
            for call in unit.calls:
                for callee in self.candidates(unit.module, call.func):
                    found[callee].append((unit.module, call))
        return found

    @functools.cached_property
    def references(self) -> dict[cst.CSTNode, list[Located]]:
        """Where each project function is named."""
        found: dict[cst.CSTNode, list[Located]] = defaultdict(list)
        for unit in self.units:
            for node in unit.references:
                for _, function in self.functions(unit.module, node):
                    if not self._stands_for_its_template(unit.module, node):
                        found[function].append((unit.module, node))
        return found

    def _stands_for_its_template(self, module: Module, node: cst.CSTNode) -> bool:
        """Then the uses of the template's variable count instead."""
        call = module.parent.get(module.parent[node])
        if not call or self.template_body(module, call) is not node:
            return False
        target = cst.ensure_type(module.parent[call], cst.Assign).targets[0].target
        return module.only_value(target) is call

    def callers(self, function: cst.CSTNode) -> Iterator[tuple[Module, cst.Call]]:
        """The calls that may run a project function, or hand their keywords on to it."""
        for unit in self.units:
            for call in unit.calls:
                hands_on = self.names.callee(unit.module, call) in _HANDING_ON
                callees = [arg.value for arg in call.args] if hands_on else [call.func]
                values = (at for callee in callees for at in self.candidates(unit.module, callee))
                if any(node is function for at in values for _, node in self.functions(*at)):
                    yield unit.module, call

    def knows_callers(self, function: cst.CSTNode) -> bool:
        """Whether a function is only ever called by its name, with arguments that can be told."""
        if not isinstance(function, cst.FunctionDef) or function.decorators:
            return False
        uses = self.references[function]
        is_unbound = any(
            self.classes.named_by(at, node.value)
            for at, node in uses
            if isinstance(node, cst.Attribute)
        )
        calls = ((node, at.parent[node]) for at, node in uses)
        return (
            bool(uses)
            and not is_unbound
            and function.name.value not in HOOKS
            and all(
                isinstance(call, cst.Call)
                and call.func is node
                and not any(arg.star for arg in call.args)
                for node, call in calls
            )
        )

    def is_followed(self, module: Module, callee: cst.CSTNode) -> bool:
        """Whether `callee` is a function or a model of the project."""
        cls = self.classes.named_by(module, callee)
        return bool(self.functions(module, callee)) or cls in self._model_classes


def returned(module: Module, function: cst.CSTNode) -> list[cst.BaseExpression]:
    if isinstance(function, cst.Lambda):
        return [function.body]
    returns = (node for node in walk(function) if isinstance(node, cst.Return))
    return [node.value for node in returns if node.value and module.scope_of(node) is function]


def _bound(module: Module, binding: Binding) -> cst.CSTNode | None:
    if binding.kind == "param":
        return binding.node
    value = binding.value
    if isinstance(value, cst.Tuple) and binding.position is not None:
        is_unpacked = isinstance(
            module.parent[module.parent[module.parent[binding.node]]], cst.AssignTarget
        )
        if is_unpacked and binding.position < len(value.elements):
            value = value.elements[binding.position].value
    return value


def _stored(module: Module, node: cst.CSTNode) -> list[cst.CSTNode]:
    """What is put into `node` here: by assignment, `node[key] = ...` or `node.append(...)`."""
    above = module.parent[node]
    if isinstance(above, cst.Attribute) and above.attr.value in GROWING:
        call = module.parent[above]
        return [arg.value for arg in call.args] if isinstance(call, cst.Call) else []
    if module.is_target(node) or (isinstance(above, cst.Subscript) and module.is_target(above)):
        kinds = (cst.Assign, cst.AugAssign, cst.AnnAssign)
        statement = next((n for n in module.ancestors(node) if isinstance(n, kinds)), None)
        return [statement.value] if statement and statement.value else []
    return []


def _values(statement: cst.CSTNode) -> list[cst.CSTNode]:
    lines = statement.body if isinstance(statement, cst.SimpleStatementLine) else ()
    return [line.value for line in lines if isinstance(line, cst.Assign)]


def operands(node: cst.CSTNode) -> list[cst.CSTNode]:
    if isinstance(node, cst.Attribute):
        return [node.value]
    return [] if isinstance(node, cst.Param) else children(node)


def _alternatives(node: cst.CSTNode) -> list[cst.CSTNode]:
    if isinstance(node, (cst.List, cst.Tuple, cst.Dict)):
        return [item.value for item in node.elements]
    if isinstance(node, (cst.ListComp, cst.GeneratorExp)):
        return [node.elt]
    if isinstance(node, cst.IfExp):
        return [node.body, node.orelse]
    if isinstance(node, cst.BooleanOperation):
        return [node.left, node.right]
    return [node.value] if isinstance(node, (cst.Subscript, cst.DictComp)) else []
