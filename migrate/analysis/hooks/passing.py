"""Where parameters get their values, beyond the direct calls that `ValueGraph` follows."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, Located
from rnn_migrate.analysis.hooks.library_kinds import APPLYING, EACH
from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.models.classes import ProjectClass, is_static
from rnn_migrate.analysis.models.reach import passed_to
from rnn_migrate.analysis.module import FUNCTIONS, Module
from rnn_migrate.analysis.syntax import parameters
from rnn_migrate.knowledge.allowed_python import Kind

# What RLlib gives the methods of a model, after `self`. The dict of a ModelV1 is still a dict.
_FROM_RLLIB = {
    "_build_layers_v2": [Kind.INPUTS],
    "_build_layers": [Kind.TENSOR],
    "forward": [Kind.BATCH, Kind.TENSOR, Kind.TENSOR],
    "forward_rnn": [Kind.OBSERVATION, Kind.TENSOR, Kind.TENSOR],
    "custom_loss": [Kind.TENSOR, Kind.BATCH],
}
_SPACES = ("obs_space", "observation_space", "action_space")
_OVER_ITEMS = {
    *(f"builtins.{name}" for name in ("map", "filter", "sorted", "min", "max")),
    "functools.reduce",
}
# These hand their function something else than tensors.
_NOT_WITH_TENSORS = ("py_func", "numpy_function", "make_template", "arg_scope", "repeat", "stack")


class Passing:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        # Each is a module, an expression, and the keys that lead from it to the value.
        self.given: dict[cst.CSTNode, list[tuple[Any, ...]]] = defaultdict(list)
        self.members: dict[str, list[Located]] = defaultdict(list)
        self._run_by_tensorflow: set[cst.CSTNode] = set()
        self._models = {cls for model in flow.models for cls in model.cls.lineage}
        for unit in flow.units:
            for node in unit.references:
                if isinstance(node, cst.Attribute):
                    self.members[node.attr.value].append((unit.module, node))
        found = ((u.module, n) for u in flow.units for n in u.nodes if type(n) is cst.ClassDef)
        self._helpers = [flow.classes.get(*at) for at in found]
        for unit in flow.units:
            for call in unit.calls:
                self._note(unit.module, call)

    def is_model(self, cls: ProjectClass) -> bool:
        return cls in self._models

    def given_by_library(self, module: Module, parameter: cst.Param) -> list[Kind]:
        function = module.scope_of(parameter)
        own = parameters(function) if isinstance(function, FUNCTIONS) else []
        if function in self._run_by_tensorflow:
            is_first = parameter in own and not parameter.default
            return [Kind.TENSOR] if is_first and "shape" not in own[0].name.value else []
        cls = self.flow.classes.holding(module, function)
        if not cls or not isinstance(function, cst.FunctionDef) or parameter not in own[1:]:
            return []
        name, place = function.name.value, own.index(parameter) - 1
        if self.is_model(cls):
            is_space = name == "__init__" and parameter.name.value in _SPACES
            return [Kind.SPACE] if is_space else _FROM_RLLIB.get(name, [])[place : place + 1]
        bases = [base for base in cls.library_bases if library_of(base) in TENSOR_LIBRARIES]
        if name == "build" and bases:  # A layer with several inputs is given a list of shapes.
            as_list = rf"(?m)\b{parameter.name.value}(\[\d\](\[|\.as_list)|$)"
            return [] if re.search(as_list, module.code(function)) else [Kind.WHOLE_SHAPE]
        if name not in APPLYING or not bases or "nitializer" in bases[0]:
            return []
        return [Kind.TENSOR] if place <= ("Cell" in bases[0]) else []

    def gathered_by(self, module: Module, parameter: cst.Param) -> Iterator[Located]:
        """The arguments that `*args` or `**kwargs` gets from calls by name."""
        function = module.scope_of(parameter)
        for at, name in self.flow.references[function]:
            if isinstance(call := at.parent[name], cst.Call):
                taken = [value for _, value in passed_to(at, call, function)]
                for arg in call.args:
                    is_ours = bool(arg.keyword) == (parameter.star == "**") and not arg.star
                    yield from [(at, arg.value)] if is_ours and arg.value not in taken else []

    def _note(self, module: Module, call: cst.Call) -> None:
        flow, name = self.flow, self.flow.names.callee(module, call) or ""
        if not name:
            if not flow.functions(module, call.func):
                for function, is_bound in self._callees(module, call.func):
                    self._bind(module, call.args, function, is_bound)
            return
        is_tensorflow = library_of(name) in TENSOR_LIBRARIES
        if not (is_tensorflow or name in _OVER_ITEMS or name == "functools.partial"):
            return
        for arg in call.args:
            found = flow.functions(module, module.only_value(arg.value) or arg.value)
            for _, function in found:
                others = [other for other in call.args if other is not arg]
                if name == "functools.partial":
                    self._bind(module, others, function, isinstance(arg.value, cst.Attribute))
                elif not is_tensorflow and isinstance(function, FUNCTIONS):
                    for own in parameters(function):
                        self.given[own] += [(module, other.value, EACH) for other in others]
                elif not name.endswith(_NOT_WITH_TENSORS):
                    self._run_by_tensorflow.add(function)

    def _callees(self, module: Module, callee: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, bool]]:
        """With whether each gets its `self` unasked."""
        flow = self.flow
        for at, value in flow.candidates(module, callee):
            yield from ((f, isinstance(value, cst.Attribute)) for _, f in flow.functions(at, value))
            yield from _methods(flow.classes.named_by(at, value), "__init__")
            if isinstance(value, cst.Call) and value is not callee:
                yield from _methods(flow.classes.named_by(at, value.func), *APPLYING)
        if isinstance(callee, cst.Attribute) and callee.attr.value != "__init__":
            for cls in self._helpers:
                yield from _methods(cls, callee.attr.value)

    def _bind(self, module: Module, args: Any, function: cst.CSTNode, is_bound: bool) -> None:
        assert isinstance(function, FUNCTIONS)
        has_self = is_bound and isinstance(function, cst.FunctionDef) and not is_static(function)
        own = parameters(function)[has_self:]
        by_name = {p.name.value: p for p in (*own, *function.params.kwonly_params)}
        for place, arg in enumerate(args):
            if arg.star:
                break
            takers = [by_name.get(arg.keyword.value)] if arg.keyword else own[place : place + 1]
            for parameter in filter(None, takers):
                self.given[parameter].append((module, arg.value))


def _methods(cls: ProjectClass | None, *names: str) -> Iterator[tuple[cst.CSTNode, bool]]:
    for name in names:
        if (owner := cls and cls.owner_of(name)) and (method := owner.method(name)):
            yield method, True
