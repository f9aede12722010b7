"""What plain Python changes in place. A graph copied a value when it was used; Keras does not."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.classes import own_attribute, receiver
from rnn_migrate.analysis.flow import Flow, Located
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.order import can_follow, function_of
from rnn_migrate.analysis.syntax import index_of, is_name, walk
from rnn_migrate.knowledge import python_names

_SETTING_UP = ("__init__", "build", "call")
_CONTAINERS = (cst.List, cst.Dict, cst.Set, cst.ListComp, cst.DictComp, cst.SetComp)


class Changes:
    """Every change in the code that some models reach, by the expression that made the object."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.stored_attributes: set[str] = set()  # on an object that was made before
        self.rebound_from_afar: set[str] = set()  # under `global` or `nonlocal`
        self._changed: list[tuple[Module, cst.CSTNode]] = []
        for unit in flow.units:
            for node in unit.nodes:
                if type(node) in _MAY_CHANGE:
                    self._note(unit.module, node)

    @functools.cached_property
    def arrays(self) -> set[Located]:
        """The NumPy arrays among what changes."""
        return {made for made in self._by_object if self.is_array(*made) or self._is_indexed(made)}

    @functools.cached_property
    def has_effects(self) -> bool:
        """Whether any expression can have one."""
        calls = ((unit.module, call) for unit in self.flow.units for call in unit.calls)
        is_changed = any(
            not isinstance(node, cst.Name) or not at.is_target(node) for at, node in self._changed
        )
        return is_changed or bool(self.rebound_from_afar) or any(self.draws(*at) for at in calls)

    def may_change_after(self, module: Module, use: cst.CSTNode) -> list[Located]:
        """The objects that `use` can be, or hold, and that can change once it has been read."""
        return [
            made
            for made in (self.objects(module, use) if self._by_object else ())
            if any(self._is_late(at, made[1], module, use) for at in self._by_object.get(made, ()))
        ]

    def is_steady(self, module: Module, value: cst.CSTNode) -> bool:
        """Whether `value` has no effect, and reads nothing that changes."""
        for node in walk(value):
            member = own_attribute(module, node)
            if member and len(self.flow.assigned_to(member, self.flow.models)) > 1:
                return False
            if self.changed_by(module, node) or self.draws(module, node):
                return False
            if (member or isinstance(node, cst.Name)) and self.may_change_after(module, node):
                return False
        return True

    def objects(self, module: Module, node: cst.CSTNode) -> Iterator[Located]:
        """The expressions that made what `node` is, holds, or is a view of."""
        pending, seen = [(module, node)], set()
        while pending:
            module, node = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            parts = [(module, part) for part in self._same_data(module, node)]
            parts += [at for at in self._sources(module, node) if not _is_operand(*at)]
            pending += parts
            is_made = isinstance(node, cst.Call | cst.BinaryOperation) and not parts
            is_converted = self.flow.names.callee(module, node) == "numpy.asarray"
            if is_made or is_converted or isinstance(node, _CONTAINERS):
                yield module, node

    def is_array(self, module: Module, maker: cst.CSTNode) -> bool:
        names = self.flow.names
        name = names.callee(module, maker) or ""
        if isinstance(maker, _CONTAINERS) or name in python_names.NUMBERS:
            return False
        if name:
            return name.startswith("numpy.")
        called = (names.callee(*at) or "" for at in self.flow.origins(module, maker))
        bounds = (getattr(node, "attr", None) for node in walk(maker))  # of a space
        if self.flow.is_symbolic(module, maker):
            return False
        return any(name.startswith("numpy.") for name in called) or any(
            is_name(name, "high", "low") for name in bounds
        )

    def changed_by(self, module: Module, node: cst.CSTNode) -> cst.CSTNode | None:
        """The expression whose object `node` changes in place."""
        if isinstance(node, cst.AugAssign):
            return node.target
        if isinstance(node, cst.Subscript):
            is_changed = module.is_target(node) or isinstance(module.parent[node], cst.Del)
            return node.value if is_changed else None
        if not isinstance(node, cst.Call):
            return None
        name = self.flow.names.callee(module, node)
        method = node.func.attr.value if isinstance(node.func, cst.Attribute) else None
        if node.args and (name in python_names.CHANGE_THEIR_ARGUMENT or method == "shuffle"):
            return node.args[0].value
        if isinstance(node.func, cst.Attribute) and not name:
            return node.func.value if method in python_names.CHANGING_METHODS else None
        return next((arg.value for arg in node.args if is_name(arg.keyword, "out")), None)

    def draws(self, module: Module, node: cst.CSTNode) -> bool:
        """Whether `node` is a call that gives something else each time."""
        if not isinstance(node, cst.Call):
            return False
        name = self.flow.names.callee(module, node)
        if name is None and isinstance(node.func, cst.Attribute):  # a generator's method
            owners = self.flow.candidates(module, node.func.value)
            return any(self.flow.names.callee(*at) in python_names.GENERATORS for at in owners)
        return bool(name and name.startswith(python_names.DRAWS))

    def _note(self, module: Module, node: cst.CSTNode) -> None:
        if isinstance(node, cst.Global | cst.Nonlocal):
            self.rebound_from_afar.update(item.name.value for item in node.names)
        elif isinstance(node, cst.Attribute):
            if module.is_target(node) and not self._sets_up(module, node):
                self.stored_attributes.add(node.attr.value)
        elif (changed := self.changed_by(module, node)) and function_of(module, node):
            self._changed.append((module, changed))

    def _sets_up(self, module: Module, target: cst.Attribute) -> bool:
        """Whether an object sets its own attribute while it is made. A model's hook does."""
        method, holder = receiver(module, target.value), self.flow.classes.holding(module, target)
        is_helper = holder and not any(holder in model.cls.lineage for model in self.flow.models)
        return bool(method and (not is_helper or method.name.value in _SETTING_UP))

    def _is_indexed(self, made: Located) -> bool:
        """Whether it is filled by position, and yet is no list that the source spells out."""
        stores = (module.parent[changed] for module, changed in self._by_object[made])
        indices = (index_of(store) for store in stores if isinstance(store, cst.Subscript))
        is_filled = any(index is None or isinstance(index, cst.Integer) for index in indices)
        is_plain = isinstance(made[1], cst.Call) and not self.flow.names.callee(*made)
        return is_filled and is_plain and not self.flow.is_symbolic(*made)

    @functools.cached_property
    def _by_object(self) -> dict[Located, list[Located]]:
        found, objects = defaultdict(list), {}
        for module, changed in self._changed:
            key = (module.scope_of(changed), module.code(changed))  # `x += ...` may be frequent.
            if key not in objects:
                objects[key] = list(self.objects(module, changed))
            for made in objects[key]:
                found[made].append((module, changed))
        return found

    def _is_late(
        self, change: Located, maker: cst.CSTNode, module: Module, use: cst.CSTNode
    ) -> bool:
        at, changed = change
        function = function_of(at, changed)
        if function is None or maker not in at.parent or function_of(at, maker) is not function:
            return True
        if at is module and function_of(module, use) is function:
            return can_follow(module, use, changed)
        # A function that fills what it made is done with it, unless it runs the use itself.
        calls = (node for node in walk(function) if isinstance(node, cst.Call))
        is_inside = at is module and module.contains(function, use)
        is_inside = is_inside or any(isinstance(node, cst.Yield) for node in walk(function))
        return is_inside or any(self.flow.functions(at, call.func) for call in calls)

    def _sources(self, module: Module, node: cst.CSTNode) -> Iterator[Located]:
        """Also through a generator, and through the attribute of another object than `self`."""
        flow = self.flow
        yield from flow.sources(module, node)
        if isinstance(node, cst.Attribute) and not own_attribute(module, node):
            yield from flow.assigned_to(node.attr.value, flow.models)
        for at, function in flow.functions(module, node.func) if isinstance(node, cst.Call) else ():
            yield from (
                (at, n.value) for n in walk(function) if isinstance(n, cst.Yield) and n.value
            )

    def _same_data(self, module: Module, node: cst.CSTNode) -> list[cst.CSTNode]:
        if isinstance(node, cst.List | cst.Tuple | cst.Dict):
            return [item.value for item in node.elements]
        if isinstance(node, cst.ListComp | cst.GeneratorExp):
            return [node.elt]
        if isinstance(node, cst.IfExp):
            return [node.body, node.orelse]
        if isinstance(node, cst.BooleanOperation):
            return [node.left, node.right]
        if isinstance(node, cst.Subscript | cst.DictComp):
            return [node.value]
        if isinstance(node, cst.Attribute):
            return [node.value] if node.attr.value in python_names.VIEWS else []
        if isinstance(node, cst.Call):
            name = self.flow.names.callee(module, node)
            if name is None and isinstance(node.func, cst.Attribute):
                return self._same_data(module, node.func)
            library, _, last = (name or "").rpartition(".")
            if library in ("numpy", "builtins") and last in python_names.VIEWS:
                return [arg.value for arg in node.args]
        return []


_MAY_CHANGE = {cst.AugAssign, cst.Subscript, cst.Call, cst.Attribute, cst.Global, cst.Nonlocal}


@functools.lru_cache(maxsize=1)
def changes_in(flow: Flow) -> Changes:
    return Changes(flow)


def _is_operand(module: Module, value: cst.CSTNode) -> bool:
    """After `a += b`, `a` is still the object that it was."""
    return isinstance(module.parent.get(value), cst.AugAssign)
