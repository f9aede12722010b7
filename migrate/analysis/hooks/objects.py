"""Which plain Python objects an expression is, holds, or is a view of."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic
from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.search import Located, Stop, Values, spread
from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.models.classes import HOOKS, own_attribute
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import is_name, walk
from rnn_migrate.knowledge.python_names import NUMBERS, VIEWS

_RECORDS = (".dict", ".list", ".tuple", "Dict", "Namespace", ".namedtuple", ".deque")
_CONTAINERS = (cst.List, cst.Dict, cst.Set, cst.ListComp, cst.DictComp, cst.SetComp)


class Objects:
    """An object is known by the expression that made it. Tensors never change, and are left out."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        # Stands for what RLlib handed over, such as the model config, which no expression made.
        self._given: Located = flow.models[0].cls.module, flow.models[0].cls.node.name
        self._held = functools.cache(_without_operands)
        self._in = functools.cache(lambda values: self._made(spread(values, self._steps)))
        self._stored = functools.cache(self._stored_as)
        self._yielded = functools.cache(_yielded)

    def behind(self, module: Module, node: cst.CSTNode) -> set[Located]:
        found = self._made([(module, node)])
        for step in self._steps(module, node):
            found |= self._in(step) if isinstance(step, Values) else self.behind(*step)
        return found

    def is_array(self, module: Module, maker: cst.CSTNode) -> bool:
        name = self.flow.names.callee(module, maker) or ""
        if isinstance(maker, _CONTAINERS) or name in NUMBERS:
            return False
        return (
            name.startswith(("numpy.", "array."))
            if name and not name.startswith("copy.")
            else self.flow.may_come_from(gives_array, module, maker)
        )

    def _made(self, nodes: Iterable[Located]) -> set[Located]:
        return {at for at in nodes if self._makes_one(*at)}

    def _makes_one(self, module: Module, node: cst.CSTNode) -> bool:
        name = self.flow.names.callee(module, node) or ""
        if (module, node) == self._given:
            return True
        if isinstance(node, _CONTAINERS) or name in ("numpy.asarray", "numpy.asanyarray"):
            return True
        if (
            not isinstance(node, cst.Call | cst.BinaryOperation)
            or library_of(name) in TENSOR_LIBRARIES
        ):
            return False
        is_passed_on = self._same_data(module, node) or self.flow.sources(module, node)
        return not is_passed_on and not is_always_symbolic(self.flow, module, node)

    def _steps(self, module: Module, node: cst.CSTNode) -> Iterator[Stop]:
        flow = self.flow
        yield from ((module, part) for part in self._same_data(module, node))
        yield self._held(flow.values(module, node))
        if self._is_given(module, node):
            yield self._given
        elif isinstance(node, cst.Attribute) and not own_attribute(module, node):
            yield self._stored(node.attr.value)
            holders = flow.candidates(module, node.value)
            yield from (part for at in holders for part in self._fields(*at))
        elif isinstance(node, cst.Call):
            yield from self._fields(module, node)
            yield from (self._yielded(*function) for function in flow.functions(module, node.func))

    def _stored_as(self, attribute: str) -> Values:
        """On any object."""
        flow = self.flow
        targets = ((m, node) for m in flow.modules for node in m.attributes.get(attribute, ()))
        stores = ((m, m.enclosing(node, cst.Assign)) for m, node in targets if m.is_target(node))
        values = [(module, store.value) for module, store in stores if store]
        return Values([*flow.assigned_to(attribute, flow.models), *values])

    def _is_given(self, module: Module, node: cst.CSTNode) -> bool:
        if not isinstance(node, cst.Param):
            return own_attribute(module, node) in ("options", "model_config")
        method = module.scope_of(node)
        is_called_by_rllib = is_name(getattr(method, "name", None), *HOOKS, "__init__")
        return is_called_by_rllib and not self.flow.is_tensor_source(module, node)

    def _fields(self, module: Module, node: cst.CSTNode) -> list[Located]:
        """What `dict(...)`, a namespace or a named tuple is made with."""
        if not isinstance(node, cst.Call):
            return []
        kinds = self.flow.sources(module, node.func)
        makers = (self.flow.names.callee(*at) or "" for at in ((module, node), *kinds))
        is_record = any(name.endswith(_RECORDS) for name in makers)
        return [(module, arg.value) for arg in node.args] if is_record else []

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
            return [node.value] if node.attr.value in VIEWS else []
        if isinstance(node, cst.Call):
            name = self.flow.names.callee(module, node)
            if name is None and isinstance(node.func, cst.Attribute):
                return self._same_data(module, node.func)
            library, _, last = (name or "").rpartition(".")
            is_shared = any(is_name(arg.keyword, "copy") for arg in node.args)
            if library in ("numpy", "builtins") and (last in VIEWS or is_shared):
                return [arg.value for arg in node.args]
        return []


def _without_operands(values: Values) -> Values:
    """After `a += b`, `a` is still the object that it was."""
    return Values(
        [(m, n) for m, n in values.items if not isinstance(m.parent.get(n), cst.AugAssign)]
    )


def _yielded(module: Module, function: cst.CSTNode) -> Values:
    return Values(
        [(module, n.value) for n in walk(function) if isinstance(n, cst.Yield) and n.value]
    )


def gives_array(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """A NumPy function does, and so do the bounds of a space."""
    name = flow.names.callee(module, node) or ""
    is_bound = isinstance(node, cst.Attribute) and is_name(node.attr, "high", "low")
    return is_bound or (name.startswith("numpy.") and name not in NUMBERS)
