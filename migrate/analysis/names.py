"""Resolves what an expression names, through imports, aliases and other project files."""

from __future__ import annotations

import builtins
import functools
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, canonical, library_of, original_of
from rnn_migrate.analysis.module import FUNCTIONS, Binding, Module
from rnn_migrate.analysis.workspace import Workspace, join_names

# What old `try_import_tf()` returned, alone and as a triple.
_TF_ALONE = "tensorflow.compat.v1"
_LAYER_FUNCTIONS = ("tf.layers.", "slim.fully_connected", "slim.conv", "slim.batch_norm")
_TF_TRIPLE = {0: _TF_ALONE, 1: "tensorflow"}


@dataclass(frozen=True)
class External:
    """Something outside the project."""

    spelled: str
    # The `functools.partial` call that fixed some of a layer function's arguments.
    presets: tuple[Module, cst.Call] | None = None

    @functools.cached_property
    def name(self) -> str:
        return canonical(self.spelled)


@dataclass(frozen=True, eq=False)
class Defined:
    """A name that project code binds. There is one for each variable."""

    module: Module
    bindings: tuple[Binding, ...]

    @property
    def definition(self) -> cst.CSTNode | None:
        only = self.bindings[0]
        return only.node if len(self.bindings) == 1 and only.kind == "def" else None

    @functools.cached_property
    def functions(self) -> list[cst.CSTNode]:
        bound = (binding.value or binding.node for binding in self.bindings)
        return [node for node in bound if isinstance(node, FUNCTIONS)]


@dataclass(frozen=True)
class Package:
    """A module or package of the project."""

    name: str
    importer: Module


Meaning = External | Defined | Package | None


class Names:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._meanings: dict[cst.CSTNode | Binding, Meaning] = {}
        self._variables: dict[Binding, Meaning] = {}  # by their first bindings

    def external(self, module: Module, node: cst.CSTNode | None) -> str | None:
        """The canonical name of the library object that `node` refers to."""
        meaning = self.resolve(module, node) if node else None
        return meaning.name if isinstance(meaning, External) else None

    def callee(self, module: Module, node: cst.CSTNode | None) -> str | None:
        return self.external(module, node.func) if isinstance(node, cst.Call) else None

    def resolve(self, module: Module, node: cst.CSTNode) -> Meaning:
        if node not in self._meanings:
            self._meanings[node] = None  # An alias that leads back to itself means nothing.
            self._meanings[node] = self._resolve(module, node)
        return self._meanings[node]

    def of_binding(self, module: Module, binding: Binding) -> Meaning:
        """What an import or alias stands for; None when the binding is an ordinary value."""
        if binding not in self._meanings:
            self._meanings[binding] = None
            self._meanings[binding] = self._follow(module, binding)
        return self._meanings[binding]

    def _resolve(self, module: Module, node: cst.CSTNode) -> Meaning:
        if isinstance(node, cst.Name):
            bindings = module.lookup(node.value, node)
            return self._among(module, bindings) or self._unbound(module, node.value, set())
        if isinstance(node, cst.Attribute):
            return self._member(self.resolve(module, node.value), node.attr.value)
        return None

    def _among(self, module: Module, bindings: list[Binding]) -> Meaning:
        if not bindings:
            return None
        if (first := bindings[0]) not in self._variables:
            # An import wins over a fallback such as `except ImportError: tf = None`.
            imports = (self.of_binding(module, b) for b in bindings if b.kind == "import")
            imported = next(filter(None, imports), None)
            self._variables[first] = imported or Defined(module, tuple(bindings))
            if not imported and (alias := self.of_binding(module, first)):
                if all(self.of_binding(module, other) == alias for other in bindings):
                    self._variables[first] = alias
        return self._variables[first]

    def _follow(self, module: Module, binding: Binding) -> Meaning:
        if binding.kind == "import":
            return self._import(module, binding.imported)
        if self.callee(module, binding.value) == "rllib.try_import_tf":
            spelled = _TF_ALONE if binding.position is None else _TF_TRIPLE.get(binding.position)
            return External(spelled) if spelled else None
        if binding.kind == "assign" and (partial := self._partial_layer(module, binding.value)):
            return partial
        if binding.kind == "assign" and binding.value:
            meaning = self.resolve(module, binding.value)
            if _is_builtin(meaning) and binding.name in module.declared_global:
                return None  # `FLAG = False` is only where it starts.
            is_alias = not isinstance(meaning, Defined) or meaning.definition
            return meaning if is_alias else None
        return None

    def _partial_layer(self, module: Module, value: cst.BaseExpression | None) -> External | None:
        if not isinstance(value, cst.Call) or self.callee(module, value) != "functools.partial":
            return None
        function = self.resolve(module, value.args[0].value) if value.args else None
        if not isinstance(function, External) or not function.name.startswith(_LAYER_FUNCTIONS):
            return None
        return None if function.presets else External(function.spelled, (module, value))

    def _import(self, module: Module, name: str) -> Meaning:
        if self._is_package(name, module):
            return Package(name, module)
        source, _, last = name.rpartition(".")
        source = source if source.strip(".") else name.removesuffix(last)
        if source and self._is_package(source, module):
            return self._member(Package(source, module), last)
        return External(original_of(name))

    def _is_package(self, name: str, module: Module) -> bool:
        if self.workspace.locate(name, module.path):
            return True
        # A folder without __init__.py shows only through the modules imported from it.
        inside = (found for found, _ in self.workspace.imports_of(module.path))
        return any(found.startswith(join_names(name, "")) for found in inside)

    def _member(self, owner: Meaning, name: str) -> Meaning:
        if isinstance(owner, External):
            return External(original_of(f"{owner.spelled}.{name}"))
        if not isinstance(owner, Package):
            return None
        inner = join_names(owner.name, name)
        if self._is_package(inner, owner.importer):
            return Package(inner, owner.importer)
        module = self.load(owner)
        found = module and self._global(module, name, set())
        return found or External(inner)

    def load(self, package: Package) -> Module | None:
        path = self.workspace.locate(package.name, package.importer.path)
        return self.workspace.module(path) if path else None

    def _global(self, module: Module, name: str, seen: set[Module]) -> Meaning:
        found = self._among(module, module.bindings[module.tree].get(name, []))
        return found or self._unbound(module, name, seen)

    def _unbound(self, module: Module, name: str, seen: set[Module]) -> Meaning:
        seen.add(module)
        libraries = []
        for source in reversed(module.star_imports):
            if not self.workspace.locate(source, module.path):
                libraries.append(source)
            elif (other := self.load(Package(source, module))) and other not in seen:
                found = self._global(other, name, seen)
                if found and not _is_builtin(found):
                    return found
        if hasattr(builtins, name) or name.startswith("__"):
            return External(f"builtins.{name}")
        # Only one library can be the source without guessing; the rules then check the name.
        known = [s for s in libraries if library_of(canonical(s)) in (*TENSOR_LIBRARIES, "rllib")]
        choices = known or libraries
        return External(original_of(f"{choices[0]}.{name}")) if len(choices) == 1 else None


def _is_builtin(meaning: Meaning) -> bool:
    return isinstance(meaning, External) and meaning.spelled.startswith("builtins.")
