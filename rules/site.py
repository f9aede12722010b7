"""What a rule can ask about the code that it converts, and how it writes new code."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.models.classes import ProjectClass
from rnn_migrate.analysis.models.facts import ModelFacts, Needs, facts_of
from rnn_migrate.analysis.models.late_layers import LateLayers, late_layers
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.names import Names
from rnn_migrate.analysis.syntax import assignment, parameters
from rnn_migrate.diagnostics import Code
from rnn_migrate.rules import codes
from rnn_migrate.rules.scopes.resolution import Resolution

# Text, a node, or for a statement the statements that take its place.
Replacement = str | cst.CSTNode | Sequence[str | cst.CSTNode]

# For `Site.member`: the generated Keras model of a class without state, and with it.
BASE_MODEL, RNN_MODEL = "<base_model>", "<rnn_model>"

# `Flow` does not tell a list or dict from its items.
_OF_CONTAINERS = ("append", "extend", "items", "keys", "values")


class Declined(Exception):
    def __init__(self, module: Module, node: cst.CSTNode, code: Code, message: str) -> None:
        super().__init__(message)
        self.module, self.node, self.code, self.message = module, node, code, message


@dataclass
class Group:
    """Models that share code, and so must agree on how it is converted."""

    models: Sequence[Model]
    flow: Flow
    needs: Needs = field(default_factory=Needs)  # See rules/needs.py.
    resolution: Resolution = field(default_factory=Resolution)
    layer_names: set[str] = field(default_factory=set)

    @functools.cached_property
    def facts(self) -> dict[Model, ModelFacts]:
        return {m: facts_of(m, self.models, self.flow, self.needs) for m in self.models}

    @functools.cached_property
    def late(self) -> LateLayers:
        return late_layers(self.models)

    @functools.cached_property
    def functions_given(self) -> dict[str, list[cst.CSTNode]]:
        """The project functions that are the first argument of each library function."""
        found: dict[str, list[cst.CSTNode]] = {}
        for unit in self.flow.units:
            for call in unit.calls:
                if call.args and (taker := self.flow.names.callee(unit.module, call)):
                    given = self.flow.functions(unit.module, call.args[0].value)
                    found.setdefault(taker, []).extend(function for _, function in given)
        return found

    @functools.cached_property
    def library_names(self) -> set[str]:
        """Every library name that the models reach."""
        graph = self.models[0].graph
        return {name for unit in self.flow.units for _, name in graph.externals(unit)}


class Site(abc.ABC):
    """One function, or other unit, under conversion."""

    unit: Unit
    group: Group
    models: Sequence[Model]  # those that reach the unit

    @property
    def module(self) -> Module:
        return self.unit.module

    @property
    def flow(self) -> Flow:
        return self.group.flow

    @property
    def needs(self) -> Needs:
        return self.group.needs

    @property
    def names(self) -> Names:
        return self.flow.names

    def external(self, node: cst.CSTNode | None) -> str | None:
        return self.names.external(self.module, node)

    def callee(self, node: cst.CSTNode | None) -> str:
        return self.names.callee(self.module, node) or ""

    def makers(self, node: cst.CSTNode) -> list[str]:
        """The library functions and classes whose result `node` may be."""
        made = (self.names.callee(*at) for at in self.flow.candidates(self.module, node))
        return [name for name in made if name]

    @functools.cached_property
    def reached(self) -> list[Unit]:
        """All the code of the models that reach this unit."""
        return list({unit: None for model in self.models for unit in model.units})

    def members_read(self, value: cst.CSTNode) -> Iterator[str]:
        """The attributes that are looked up on `value`, wherever it is passed."""
        for unit in self.reached:
            for node in unit.references:
                if isinstance(node, cst.Attribute) and node.attr.value not in _OF_CONTAINERS:
                    if (self.module, value) in self.flow.candidates(unit.module, node.value):
                        yield node.attr.value

    def given_to(self, node: cst.CSTNode) -> str:
        """The library function that `node` is an argument of, or nothing."""
        above = self.module.parent[node]
        return self.callee(self.module.parent[above]) if isinstance(above, cst.Arg) else ""

    def is_aliased(self, node: cst.CSTNode) -> bool:
        """Whether a library name is only given another here, which gives way to it where used."""
        target, value = assignment(self.module.enclosing(node, cst.Assign)) or (None, None)
        is_whole = value is node or self.given_to(node) == "functools.partial"
        return is_whole and bool(self.external(target))

    def is_in_function_for(self, node: cst.CSTNode, takers: Sequence[str]) -> bool:
        """Whether `node` is in a function that is the first argument of one of `takers`."""
        given = (f for taker in takers for f in self.group.functions_given.get(taker, ()))
        return not set(self.module.ancestors(node)).isdisjoint(given)

    @functools.cached_property
    def in_modelv1(self) -> bool:
        return any(model.kind == "modelv1" for model in self.models)

    @property
    def is_built_twice(self) -> bool:
        return any(model.built_twice for model in self.models)

    @property
    def ran_on_tensorflow_1(self) -> bool:
        return any(model.tensorflow_major == 1 for model in self.models)

    @property
    def helper_class(self) -> ProjectClass | None:
        node, classes = self.unit.node, self.models[0].graph.classes
        return classes.get(self.module, node) if isinstance(node, cst.ClassDef) else None

    @functools.cached_property
    def may_take_scope(self) -> bool:
        """Whether the unit is a hook that can gain a parameter."""
        hook = self.unit.node
        if not isinstance(hook, cst.FunctionDef) or len(parameters(hook)) != 4:
            return False
        has_stars = hook.params.star_kwarg or hook.params.star_arg is not cst.MaybeSentinel.DEFAULT
        is_hook = any(self.unit in m.inherited(m.hook_name or "") for m in self.models)
        return is_hook and not has_stars

    @functools.cached_property
    def runs_at_construction(self) -> bool:
        """True for code that wires up Keras inputs; False for code that sees real tensors."""
        bases = self.helper_class.library_bases if self.helper_class else ()
        if any(base.startswith("tf.keras.") for base in bases):
            return False
        return all(m.kind == "modelv1" and self.unit not in m.loss.units for m in self.models)

    def require_construction(self, node: cst.CSTNode) -> None:
        """Declines a layer or variable that would be made anew on every call, or only once."""
        what = self.module.code(node.func if isinstance(node, cst.Call) else node)
        if node in self.group.late.kept:
            return
        if not self.runs_at_construction:
            message = f"`{what}` is converted only in a ModelV1 hook, and is reached from elsewhere"
            self.decline(node, codes.UNTRACKED, message)
        if isinstance(node, cst.Call) and not function_of(self.module, node):
            self.decline(node, codes.UNSUPPORTED_SHARING, f"`{what}` runs once for all models")

    def decline(self, node: cst.CSTNode, code: Code, message: str) -> NoReturn:
        raise Declined(self.module, node, code, message)

    def operand(self, node: cst.CSTNode) -> str:
        """`code(node)`, in parentheses unless it is safe before a dot or beside an operator."""
        return as_operand(self.code(node))

    @abc.abstractmethod
    def convert(self, node: cst.CSTNode) -> cst.CSTNode: ...

    @abc.abstractmethod
    def convert_children(self, node: cst.CSTNode) -> cst.CSTNode: ...

    @abc.abstractmethod
    def convert_block(self, body: cst.BaseSuite) -> list[cst.CSTNode]: ...

    @abc.abstractmethod
    def code(self, node: cst.CSTNode) -> str:
        """The converted source of an expression."""

    @abc.abstractmethod
    def replace(self, node: cst.CSTNode, build: Callable[[], Replacement]) -> None:
        """Plans a replacement, which is built when the conversion gets there."""

    @abc.abstractmethod
    def insert_before(self, statement: cst.CSTNode, code: str) -> None:
        """Adds a statement before one that is not yet done."""

    @abc.abstractmethod
    def explain(self, node: cst.CSTNode, comment: str) -> None:
        """Puts a comment above the statement that `node` is in."""

    def variable_before(self, statement: cst.CSTNode, key: object, wish: str, value: str) -> str:
        """A variable that is set before the statement, the first time that `key` is asked for."""
        if (statement, key) not in self._variables_made:
            self._variables_made[statement, key] = name = self.fresh(wish)
            self.insert_before(statement, f"{name} = {value}")
        return self._variables_made[statement, key]

    def counter_of(self, loop: cst.For) -> str:
        """The variable for the rounds of a loop that is given one."""
        if loop not in self._variables_made:
            self._variables_made[loop] = self.fresh("index")
        return self._variables_made[loop]

    @functools.cached_property
    def _variables_made(self) -> dict[object, str]:
        return {}

    @abc.abstractmethod
    def tf(self, name: str) -> str:
        """How this file spells a TensorFlow 2 name such as "keras.layers.Dense"."""

    @abc.abstractmethod
    def imported(self, name: str) -> str:
        """How this file spells "package.module.name", importing it if need be."""

    @abc.abstractmethod
    def respell(self, node: cst.CSTNode, name: str) -> cst.CSTNode | str:
        """`node` if it already means the library name today, or else a spelling that does."""

    @abc.abstractmethod
    def helper(self, name: str) -> str:
        """How this file spells a definition from rules/emitted, which is then supplied."""

    @abc.abstractmethod
    def fresh(self, name: str) -> str:
        """A new variable name, unused in the unit."""

    @abc.abstractmethod
    def loop_variable(self, name: str) -> str:
        """Like `fresh`, but the same for every generated loop, since none holds another."""

    @abc.abstractmethod
    def scope_parameter(self) -> str | None:
        """The hook's parameter that prefixes layer names, or None if this unit cannot have one."""

    @abc.abstractmethod
    def member(self, owner: cst.BaseExpression, name: str) -> str:
        """What `owner.name` is called in the migrated class, `owner` being the model."""

    @abc.abstractmethod
    def note(self, node: cst.CSTNode, code: Code, message: str) -> None: ...


def as_operand(code: str) -> str:
    node = cst.parse_expression(f"[{code}\n]")
    items = node.elements if isinstance(node, cst.List) else ()
    loose = (
        cst.BinaryOperation, cst.BooleanOperation, cst.UnaryOperation, cst.Comparison,
        cst.IfExp, cst.Lambda, cst.NamedExpr,
    )  # fmt: skip
    is_tight = len(items) == 1 and (not isinstance(items[0].value, loose) or items[0].value.lpar)
    return code if is_tight else f"({code})"
