"""What plain Python changes in place. A graph copied a value when it was used; Keras does not."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Container

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, Located
from rnn_migrate.analysis.hooks.objects import Objects
from rnn_migrate.analysis.hooks.order import can_follow, function_of
from rnn_migrate.analysis.models.classes import own_attribute, receiver
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import index_of, is_name, walk
from rnn_migrate.knowledge import python_names

ANY_ATTRIBUTE = "*"
_SETTING_UP = ("__init__", "build", "call")


class Changes:
    """Every change in the code that some models reach, by the expression that made the object."""

    def __init__(self, flow: Flow) -> None:
        self.flow, self.objects = flow, Objects(flow)
        self._hands_over = functools.cache(self._runs_other_code)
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
        return {
            made
            for made in self._by_object
            if self.objects.is_array(*made) or self._is_indexed(made)
        }

    @functools.cached_property
    def has_effects(self) -> bool:
        """Whether any expression can have one."""
        calls = ((unit.module, call) for unit in self.flow.units for call in unit.calls)
        is_changed = any(
            not isinstance(node, cst.Name) or not at.is_target(node) for at, node in self._changed
        )
        return is_changed or bool(self.rebound_from_afar) or any(self.draws(*at) for at in calls)

    def may_change_after(
        self, module: Module, use: cst.CSTNode, among: Container[Located] | None = None
    ) -> bool:
        """Whether what `use` is, or holds, can change once it has been read."""
        return bool(self._by_object) and any(
            self._is_late(change, made[1], module, use)
            for made in self.objects.behind(module, use)
            if among is None or made in among
            for change in reversed(self._by_object.get(made, ()))
        )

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

    def changed_by(self, module: Module, node: cst.CSTNode) -> cst.CSTNode | None:
        """The expression whose object `node` changes in place."""
        if isinstance(node, cst.AugAssign):
            return node.target
        if isinstance(node, cst.Subscript):
            is_changed = module.is_target(node) or isinstance(module.parent[node], cst.Del)
            return node.value if is_changed else None
        if isinstance(node, cst.Attribute) and not own_attribute(module, node):
            is_changed = node.attr.value in python_names.CHANGING_ATTRIBUTES
            return node.value if is_changed and module.is_target(node) else None
        if not isinstance(node, cst.Call):
            return None
        name = self.flow.names.callee(module, node)
        method = node.func.attr.value if isinstance(node.func, cst.Attribute) else None
        if node.args and (name in python_names.CHANGE_THEIR_ARGUMENT or method == "shuffle"):
            return node.args[0].value
        if isinstance(node.func, cst.Attribute) and not name:
            return node.func.value if method in python_names.CHANGING_METHODS else None
        place = python_names.PLACE_OF_OUT.get(name or "")
        outs = (
            arg.value
            for index, arg in enumerate(node.args)
            if (is_name(arg.keyword, "out") if arg.keyword else index == place)
        )
        return next(outs, None)

    def draws(self, module: Module, node: cst.CSTNode) -> bool:
        """Whether `node` is a call that gives something else each time."""
        if not isinstance(node, cst.Call):
            return False
        name = self.flow.names.callee(module, node)
        if name is None and isinstance(node.func, cst.Attribute):  # a generator's method
            return self.flow.may_be(_is_generator, module, node.func.value)
        return bool(name and name.startswith(python_names.DRAWS))

    def _note(self, module: Module, node: cst.CSTNode) -> None:
        if isinstance(node, cst.Global | cst.Nonlocal):
            self.rebound_from_afar.update(item.name.value for item in node.names)
        elif isinstance(node, cst.Attribute):
            if module.is_target(node) and not self._sets_up(module, node):
                self.stored_attributes.add(node.attr.value)
            elif node.attr.value in ("__dict__", "__setattr__") and not self._sets_up(module, node):
                self.stored_attributes.add(ANY_ATTRIBUTE)
        elif self.flow.names.callee(module, node) in ("builtins.setattr", "builtins.vars"):
            self.stored_attributes.add(ANY_ATTRIBUTE)
        if (changed := self.changed_by(module, node)) and function_of(module, node):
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
        found = defaultdict(list)
        for change in self._changed:
            for made in self.objects.behind(*change):
                found[made].append(change)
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
        is_inside = at is module and module.contains(function, use)
        return is_inside or self._hands_over(at, function)

    def _runs_other_code(self, module: Module, function: cst.CSTNode) -> bool:
        return any(
            isinstance(node, cst.Yield)
            or (isinstance(node, cst.Call) and self.flow.functions(module, node.func))
            for node in walk(function)
        )


_MAY_CHANGE = {cst.AugAssign, cst.Subscript, cst.Call, cst.Attribute, cst.Global, cst.Nonlocal}


@functools.lru_cache(maxsize=1)
def changes_in(flow: Flow) -> Changes:
    return Changes(flow)


def _is_generator(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return flow.names.callee(module, node) in python_names.GENERATORS
