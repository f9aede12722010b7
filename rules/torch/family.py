"""PyTorch ModelV2 classes that derive from one another, and so change together."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rnn_migrate.analysis.models.modelv2 import ModelV2Class, ModelV2Classes
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.diagnostics import Code
from rnn_migrate.knowledge.modelv2_names import NETWORK_BASE, kind_of_base
from rnn_migrate.knowledge.releases import ignores_use_lstm_for_modelv2

Method = tuple[ModelV2Class, ast.FunctionDef]
HOOKS = ("__init__", "forward", "forward_rnn", "value_function", "get_initial_state", "custom_loss")


class Unconvertible(Exception):
    def __init__(self, file: PythonFile, node: ast.AST, code: Code, message: str) -> None:
        super().__init__(message)
        self.file, self.node, self.code, self.message = file, node, code, message


class Family:
    def __init__(self, classes: ModelV2Classes, members: Sequence[ModelV2Class]) -> None:
        self.classes, self.view, self.members = classes, classes.view, members
        models = {cls.definition for cls in members}
        self.roots = [cls for cls in members if models.isdisjoint(classes.own_lineage(cls)[1:])]
        # Any others only declare methods for subclasses to have.
        self.root = max(self.roots, key=self.has_hooks)
        self.is_held = False  # as a layer of a model

    def has_hooks(self, cls: ModelV2Class) -> bool:
        return any(self.classes.defines(cls, name) for name in HOOKS)

    @property
    def is_called(self) -> bool:
        """As a ModelV2 was, by the project's own code."""
        return self.is_held or bool(self.self_calls)

    @functools.cached_property
    def self_calls(self) -> list[tuple[PythonFile, ast.Call]]:
        return [
            (unit.file, call)
            for unit in self.lineages
            for call in ast.walk(unit.node)
            if isinstance(call, ast.Call) and is_self(unit.file, call.func)
            if unit.file.enclosing(call, ast.ClassDef) is unit.node
        ]

    @functools.cached_property
    def held(self) -> list[tuple[PythonFile, ast.expr, Definition]]:
        return list(self.classes.built_in(self.reach))

    @functools.cached_property
    def has_lazy_layers(self) -> bool:
        return any(last_name(call).startswith("Lazy") for _, call in self.reached(ast.Call))

    @property
    def skips_call(self) -> bool:
        """With `nn.Module` before ModelV2 among its bases, `forward` got the batch unchanged."""
        meant = [self.view.resolve(self.root.file, base) for base in self.root.node.bases]
        is_listed = any(isinstance(base, str) and is_nn_module(base) for base in meant)
        for base in meant:
            if isinstance(base, str) and (is_modelv2(base) or is_nn_module(base)):
                return is_nn_module(base)
            if not is_listed and not self.on_network and self.is_layer(base):
                return True
        return False

    def is_layer(self, cls: object) -> bool:
        """Whether it is a class of the project that derives from `nn.Module`."""
        return isinstance(cls, Definition) and any(
            map(is_nn_module, self.classes.library_bases(cls))
        )

    def mixin_constructor_first(self, cls: ModelV2Class) -> bool:
        """Whether a base that is no model, and has `__init__`, stands before the model's."""
        models = [member.definition for member in self.members]
        for meant in (self.view.resolve(cls.file, base) for base in cls.node.bases):
            if meant in models or (isinstance(meant, str) and is_modelv2(meant)):
                break
            if isinstance(meant, Definition) and any(self.view.members(meant, "__init__")):
                return True
        return False

    @property
    def on_network(self) -> bool:
        return self.library_base.endswith(f".{NETWORK_BASE}")

    @property
    def may_have_distribution(self) -> bool:
        is_named = any(c.get("custom_action_dist") for m in self.members for c in self.configs(m))
        return is_named or any(self.view.workspace.mentioning("register_custom_action_dist"))

    def column(self, file: PythonFile, key: ast.expr) -> str:
        """The key of a batch that an expression stands for, or "" if that cannot be told."""
        meant = self.view.resolve(file, key)
        if isinstance(meant, str) and re.search(r"\.(SampleBatch|Postprocessing)\.\w+$", meant):
            name = meant.rpartition(".")[2].lower()
            return {"cur_obs": "obs", "next_obs": "new_obs"}.get(name, name)
        value = getattr(getattr(meant, "node", None), "value", None)
        return value if isinstance(value, str) else ""

    @functools.cached_property
    def lineages(self) -> list[Definition]:
        """The members and their mixins: all the code in which `self` is one of the models."""
        return list(dict.fromkeys(c for m in self.members for c in self.classes.own_lineage(m)))

    @functools.cached_property
    def reach(self) -> list[Definition]:
        return self.classes.reach(self.lineages)

    @functools.cached_property
    def library_base(self) -> str:
        return next(filter(kind_of_base, self.classes.library_bases(self.root.definition)))

    def reached(self, *kinds: type) -> Iterator[tuple[PythonFile, Any]]:
        for unit in self.reach:
            yield from ((unit.file, n) for n in ast.walk(unit.node) if isinstance(n, kinds))

    def methods(self, *names: str) -> list[Method]:
        """All of them, if no name is given."""
        return [
            (cls, node)
            for cls in self.members
            for node in cls.node.body
            if isinstance(node, ast.FunctionDef) and (not names or node.name in names)
        ]

    def inherited(self, cls: ModelV2Class, name: str) -> bool:
        """Whether a class of the project above `cls` defines the method."""
        above = self.classes.own_lineage(cls)[1:]
        return any(other.definition in above for other, _ in self.methods(name))

    def uses(self, *names: str) -> list[tuple[PythonFile, ast.Attribute]]:
        """Each `self.name`, `super().name` and `Base.name`, read or written."""
        return [(file, node) for file, node in self._member_uses if node.attr in names]

    @functools.cached_property
    def _member_uses(self) -> list[tuple[PythonFile, ast.Attribute]]:
        return [
            (unit.file, node)
            for unit in self.lineages
            for node in ast.walk(unit.node)
            if isinstance(node, ast.Attribute)
            and unit.file.enclosing(node, ast.ClassDef) is unit.node
            and (is_self(unit.file, node.value) or self.is_base(unit.file, node.value))
        ]

    def is_base(self, file: PythonFile, node: ast.expr) -> bool:
        meant = self.view.resolve(file, node)
        is_library = isinstance(meant, str) and (is_nn_module(meant) or is_modelv2(meant))
        return is_super(node) or is_library or meant in self.lineages

    def goes_to_library(self, file: PythonFile, use: ast.Attribute) -> bool:
        """Whether `super().name` or `Base.name` is RLlib's or PyTorch's own."""
        if is_super(use.value):
            return not self.inherited(self.holding(file, use), use.attr)
        meant = self.view.resolve(file, use.value)
        if isinstance(meant, Definition):
            return not any(self.view.members(meant, use.attr))
        return not is_self(file, use.value)

    def holding(self, file: PythonFile, node: ast.AST) -> ModelV2Class:
        around = [node, *file.ancestors(node)]
        return next((cls for cls in self.members if cls.node in around), self.root)

    def configs(self, cls: ModelV2Class) -> list[Mapping[str, Any]]:
        """The model configs that the class is known to have run with."""
        scenarios = self.classes.request.scenarios
        stated = [s.config for s in scenarios if s.matches(cls.file.path, cls.node.name)]
        return [*stated, self.classes.configs.of_model(cls.node.name)]

    @functools.cached_property
    def under_lstm(self) -> list[ModelV2Class]:
        return [
            cls
            for cls in self.members
            if not self.classes.defines(cls, "get_initial_state")
            and (self.on_network or self.classes.defines(cls, "forward"))
            and (self.classes.request.use_lstm or any(c.get("use_lstm") for c in self.configs(cls)))
            and not (
                (ray := self.classes.origin(cls).version) and ignores_use_lstm_for_modelv2(ray)
            )
        ]


def is_self(file: PythonFile, node: ast.AST) -> bool:
    """Whether it is the first parameter of a method."""
    bindings = file.lookup(node.id, node) if isinstance(node, ast.Name) else []
    if len(bindings) != 1 or not isinstance(bindings[0].node, ast.arg):
        return False
    method = file.scope(bindings[0].node)
    return (
        isinstance(method, ast.FunctionDef)
        and isinstance(file.parent[method], ast.ClassDef)
        and parameters(method)[:1] == [bindings[0].node]
        and not any(ast.unparse(each) == "staticmethod" for each in method.decorator_list)
    )


def is_super(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super"


def is_nn_module(name: str) -> bool:
    return name.startswith("torch.nn.") and name.endswith(".Module")


def is_modelv2(name: str) -> bool:
    return bool(kind_of_base(name)) or (name.startswith("ray.") and name.endswith(".ModelV2"))


def parameters(function: ast.FunctionDef) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
