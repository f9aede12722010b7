"""The project's classes: their bases, their method order, and their members."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

import libcst as cst

from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.names import Defined, External, Names
from rnn_migrate.analysis.syntax import walk

HOOKS = ("_build_layers_v2", "_build_layers")


@dataclass(eq=False)
class ProjectClass:
    module: Module
    node: cst.ClassDef
    bases: list[ProjectClass] = field(default_factory=list)
    external_bases: list[tuple[cst.Arg, str]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.node.name.value

    @functools.cached_property
    def members(self) -> dict[str, list[Binding]]:
        return self.module.bindings[self.node]

    @functools.cached_property
    def lineage(self) -> list[ProjectClass]:
        """The project classes of the method resolution order, this one first."""
        order = [self, *(above for base in self.bases for above in base.lineage)]
        return list(dict.fromkeys(reversed(order)))[::-1]

    @functools.cached_property
    def library_bases(self) -> list[str]:
        return [name for cls in self.lineage for _, name in cls.external_bases]

    @functools.cached_property
    def own_names(self) -> set[str]:
        """What its own body defines, or assigns to `self`."""
        targets = filter(self.module.is_target, walk(self.node))
        return {*self.members, *filter(None, (own_attribute(self.module, t) for t in targets))}

    def method(self, name: str) -> cst.FunctionDef | None:
        found = self.members.get(name)
        return found[-1].node if found and isinstance(found[-1].node, cst.FunctionDef) else None

    def owner_of(self, name: str, after: ProjectClass | None = None) -> ProjectClass | None:
        if not after or after not in self.lineage:
            return self._owners.get(name)
        later = self.lineage[self.lineage.index(after) + 1 :]
        return next((cls for cls in later if name in cls.members), None)

    @functools.cached_property
    def _owners(self) -> dict[str, ProjectClass]:
        return {name: cls for cls in reversed(self.lineage) for name in cls.members}

    def methods(self) -> Iterator[cst.FunctionDef]:
        return (method for name in list(self.members) if (method := self.method(name)))


class Classes:
    def __init__(self, names: Names) -> None:
        self.names = names
        self._known: dict[cst.ClassDef, ProjectClass] = {}

    def get(self, module: Module, node: cst.ClassDef) -> ProjectClass:
        if node not in self._known:
            cls = ProjectClass(module, node)
            self._known[node] = cls
            for base in node.bases:
                self._add_base(cls, base)
        return self._known[node]

    def named_by(self, module: Module, node: cst.CSTNode) -> ProjectClass | None:
        meaning = self.names.resolve(module, node)
        if isinstance(meaning, Defined) and isinstance(meaning.definition, cst.ClassDef):
            return self.get(meaning.module, meaning.definition)
        return None

    def holding(self, module: Module, node: cst.CSTNode) -> ProjectClass | None:
        found = module.enclosing(node, cst.ClassDef)
        return self.get(module, found) if found else None

    def _add_base(self, cls: ProjectClass, base: cst.Arg) -> None:
        meaning = self.names.resolve(cls.module, base.value)
        found = self.named_by(cls.module, base.value)
        if found and found is not cls:
            cls.bases.append(found)
        else:
            name = meaning.name if isinstance(meaning, External) else cls.module.code(base.value)
            if name != "builtins.object":
                cls.external_bases.append((base, name))


def receiver(module: Module, node: cst.CSTNode) -> cst.FunctionDef | None:
    """The method whose `self` or `cls` the node is, whatever that parameter is called."""
    found = module.lookup(node.value, node) if isinstance(node, cst.Name) else []
    if len(found) != 1 or found[0].kind != "param":
        return None
    method = found[0].scope
    if not isinstance(method, cst.FunctionDef):
        return None
    if found[0].node in module.model_parameters:
        return method
    if is_static(method):
        return None
    first = [*method.params.posonly_params, *method.params.params][:1]
    in_class = isinstance(module.scope_of(method), cst.ClassDef)
    return method if in_class and first == [found[0].node] else None


def is_static(method: cst.FunctionDef) -> bool:
    decorators = (decorator.decorator for decorator in method.decorators)
    return any(isinstance(d, cst.Name) and d.value == "staticmethod" for d in decorators)


def own_attribute(module: Module, node: cst.CSTNode | None) -> str | None:
    """The `x` of `self.x`."""
    if isinstance(node, cst.Attribute) and receiver(module, node.value):
        return node.attr.value
    return None


def is_super(node: cst.CSTNode) -> bool:
    func = node.func if isinstance(node, cst.Call) else None
    return isinstance(func, cst.Name) and func.value == "super"
