"""Which imports and aliases of a file stop working today, and which of those nothing will need."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.libraries import canonical, library_of, original_of
from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.names import External, Names
from rnn_migrate.analysis.syntax import walk
from rnn_migrate.knowledge import rllib_names, tensorflow_names

_NAMESPACES = {"", "nn", "math", "linalg", "image", "random", "nest"}
_SAME_TODAY = {*tensorflow_names.KEPT, *tensorflow_names.RESIGNED}


def works_today(spelled: str) -> bool:
    library, _, rest = spelled.partition(".")
    if library == "tensorflow":
        is_current = rest.startswith(("keras", "compat.v2", "image.ResizeMethod."))
        return is_current or rest in _NAMESPACES or _is_same_today(rest)
    if library == "ray":
        moved_to = rllib_names.MOVED.get(canonical(spelled), spelled)
        is_gone = any(f"{spelled}.".startswith(f"{gone}.") for gone in rllib_names.GONE)
        return not is_gone and moved_to == spelled
    return library not in ("keras", "sonnet", "gym", "tf_slim")


def without_compat(spelled: str) -> str:
    return spelled.replace("tensorflow.compat.v1", "tensorflow")


def _is_same_today(name: str) -> bool:
    renamed = name in tensorflow_names.RESIGNED and tensorflow_names.RESIGNED[name][0] != name
    return name in _SAME_TODAY and not renamed


@dataclass(frozen=True)
class Rewritten:
    nodes: Collection[cst.CSTNode]  # code that is converted, dropped or never run
    uncalled: Collection[cst.CSTNode]  # of those, functions that only the project never calls


class LegacyBindings:
    def __init__(self, names: Names, module: Module, scope: Rewritten) -> None:
        self.names, self.module = names, module
        self._rewritten, self._uncalled = scope.nodes, scope.uncalled
        self.broken = {
            binding: spelled
            for binding, spelled in self._externals()
            if not works_today(spelled) or original_of(binding.imported) != binding.imported
        }
        self.released: set[Binding] = set()
        # An alias may be the only user of an import, so go on until nothing more comes free.
        while more := [b for b in self.broken if b not in self.released and self._is_free(b)]:
            self.released.update(more)

    def is_try_import(self, binding: Binding) -> bool:
        return self.names.callee(self.module, binding.value) == "rllib.try_import_tf"

    def has_only_moved(self, binding: Binding) -> bool:
        """Whether it names something that works today, and came through an old module."""
        return works_today(self.broken[binding])

    def _externals(self) -> Iterator[tuple[Binding, str]]:
        for scope in list(self.module.bindings.values()):
            for binding in (binding for found in scope.values() for binding in found):
                meaning = self.names.of_binding(self.module, binding)
                # A variable that holds several things in turn is no alias.
                is_alias = binding.kind == "assign" and self.names.external(
                    self.module, binding.node
                )
                if isinstance(meaning, External) and (is_alias or binding.kind == "import"):
                    yield binding, self._as_imported(binding, meaning.spelled)

    def _as_imported(self, binding: Binding, spelled: str) -> str:
        """`import a.b.c` binds `a`, but fails when `a.b.c` is gone."""
        alias = binding.node
        if isinstance(alias, cst.ImportAlias):
            is_plain = isinstance(self.module.parent[alias], cst.Import) and not alias.asname
            return alias.evaluated_name if is_plain else spelled
        # An alias in converted code is converted too.
        is_converted = any(above in self._rewritten for above in self.module.ancestors(alias))
        return (
            without_compat(spelled) if is_converted and not self.is_try_import(binding) else spelled
        )

    def _is_free(self, binding: Binding) -> bool:
        if self._has_working_twin(binding) or self.has_only_moved(binding):
            return True
        if (
            binding.kind == "assign"
            and not self.is_try_import(binding)
            and self._is_used_elsewhere(binding)
        ):
            return False
        aliases = {b.value for b in self.released if b.value}
        for use in self.module.uses(binding):
            around = [use, *self.module.ancestors(use)]
            is_gone = any(node in self._rewritten or node in aliases for node in around)
            if self._still_imports(binding) and around[-2] in self._uncalled:
                is_gone = False
            if not is_gone and not self._survives_rebinding(binding, use):
                return False
        return True

    def _is_used_elsewhere(self, binding: Binding) -> bool:
        workspace = self.names.workspace
        importers = (
            workspace.importers(self.module.path) if binding.scope is self.module.tree else ()
        )
        paths = {path for path, _ in importers if binding.name in workspace.text(path)}
        for other in filter(None, map(workspace.module, paths)):
            for node in walk(other.tree):
                is_use = isinstance(node, cst.Attribute) and node.attr.value == binding.name
                if is_use or node in other.reads.get(binding.name, ()):
                    if not any(above in self._rewritten for above in other.ancestors(node)):
                        return True
        return False

    def _still_imports(self, binding: Binding) -> bool:
        return canonical(self.broken[binding]) in ("tf", "gym")

    def _has_working_twin(self, binding: Binding) -> bool:
        twins = self.module.bindings[binding.scope][binding.name]
        return any(
            b.kind == "import" and b not in self.broken and b.imported == binding.imported
            for b in twins
        )

    def _survives_rebinding(self, binding: Binding, use: cst.CSTNode) -> bool:
        """Whether other code means the same by the name once it is bound to today's equal."""
        while isinstance(above := self.module.parent[use], cst.Attribute):
            use = above
        name = self.names.external(self.module, use) or ""
        if canonical(self.broken[binding]) == "tf":
            return library_of(name) == "tf" and _is_same_today(name.removeprefix("tf."))
        return canonical(self.broken[binding]) in rllib_names.MOVED and successor(
            self.broken[binding]
        ).endswith(f".{binding.name}")


def successor(spelled: str) -> str:
    """What an import of `spelled` becomes, or nothing."""
    name = canonical(spelled)
    if spelled in ("gym", "gym.spaces") or spelled.startswith("gym.spaces."):
        return spelled.replace("gym", "gymnasium", 1)
    return "tensorflow" if name == "tf" else rllib_names.MOVED.get(name, "")
