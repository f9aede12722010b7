"""Which dict an expression is: the model config, whose keys have changed, or another one."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Literal

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, Located, key_of
from rnn_migrate.analysis.hooks.order import reaching
from rnn_migrate.analysis.hooks.search import spread
from rnn_migrate.analysis.models.classes import HOOKS, own_attribute
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.syntax import is_name, parameters, string_value

# keywords: a function's `**kwargs`, whose keys are its callers' keywords.
Kind = Literal["config", "custom options", "keywords", "other"]

_CUSTOM = ("custom_options", "custom_model_config")
_READ_ANY_KEY = ("items", "keys", "values", "__contains__", "__getitem__", "__iter__", "__len__")
_COPIES = ("builtins.dict", "copy.copy", "copy.deepcopy", "collections.OrderedDict")
_ONLY_LOOK = (
    "builtins.print", "builtins.isinstance", "builtins.str", "builtins.repr", "logging.", "pprint.",
    "rllib.", "tf.", "slim.", "snt.", "numpy.",
)  # fmt: skip


class ConfigReads:
    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self._may_be_config: dict[object, bool] = {}

    def is_config(self, module: Module, node: cst.CSTNode) -> bool:
        """Whether it may be. Most variables never are, which takes no look at their order."""
        variable = (
            tuple(module.lookup(node.value, node)[:1]) if isinstance(node, cst.Name) else node
        )
        if variable not in self._may_be_config:
            self._may_be_config[variable] = "config" in self.kinds(module, node, in_order=False)
        return self._may_be_config[variable] and "config" in self.kinds(module, node)

    def kinds(self, module: Module, node: cst.CSTNode, in_order: bool = True) -> set[Kind]:
        """`None` and `{}` have no kind: they only stand in for a dict that is missing."""
        found: set[Kind] = set()
        pending, seen = [(module, node)], set[object]()
        while pending:
            module, node = pending.pop()
            bindings = module.lookup(node.value, node) if isinstance(node, cst.Name) else []
            place = bindings[0] if bindings and not in_order else node
            if place in seen:
                continue
            seen.add(place)
            if kind := self._own_kind(module, node):
                found.add(kind)
            elif bindings and isinstance(node, cst.Name):
                held = reaching(module, node) if in_order else bindings
                pending += [(module, value) for binding in held for value in _values(binding)]
            elif sources := self._sources(module, node):
                pending += sources
            elif not is_name(node, "None") and getattr(node, "elements", True):
                found.add("other")
        return found

    def is_in_custom_options(self, module: Module, node: cst.CSTNode) -> bool:
        """Whether it may be those, or lie within them at any depth, where no key was renamed."""
        if kinds := self.kinds(module, node) - {"other"}:
            return "custom options" in kinds
        return any(self._takes_custom_options(*at) for at in self.containers(module, node))

    def containers(self, module: Module, node: cst.CSTNode) -> Iterator[Located]:
        """What it may be, or be taken out of."""
        return spread((module, node), self._holding)

    def _holding(self, module: Module, node: cst.CSTNode) -> list[Located]:
        held = reaching(module, node) if isinstance(node, cst.Name) else []
        values = [value for binding in held for value in _values(binding)]
        if values and not any(isinstance(value, cst.Ellipsis) for value in values):
            return [(module, value) for value in values]
        parts: list[cst.CSTNode] = [node.value] if isinstance(node, cst.Subscript) else []
        if isinstance(node, cst.Call) and (name := self.flow.names.callee(module, node)):
            parts = [arg.value for arg in node.args if name.startswith("builtins.")]
        elif isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute):
            parts = [node.func.value]
        return [*((module, part) for part in parts), *self._sources(module, node)]

    def is_original(self, module: Module, node: cst.CSTNode) -> bool:
        """Whether it may be the very dict that RLlib handed over, and not a copy."""
        held = reaching(module, node) if isinstance(node, cst.Name) else []
        values = [value for binding in held for value in _values(binding)]
        return any(self._is_given(module, value) for value in (node, *values))

    def keys(self, module: Module, key: cst.CSTNode) -> list[str | None]:
        """The strings that `key` can be, with None for any that is not written out."""
        found = self.flow.candidates(module, key)
        ends = (node for at, node in found if not self.flow.sources(at, node))
        return [
            string_value(node)
            for node in ends
            if not isinstance(node, cst.List | cst.Tuple | cst.IfExp)
        ]

    def whole_reads(self, unit: Unit) -> Iterator[cst.CSTNode]:
        """Where more can be seen of the model config than the keys that the source names."""
        for node in unit.nodes:
            for value in self._read_whole_by(unit.module, node):
                if self.is_config(unit.module, value):
                    mapping, key = lookup_of(node) or (None, None)
                    if not key or mapping is not value or None in self.keys(unit.module, key):
                        yield value

    def _read_whole_by(self, module: Module, node: cst.CSTNode) -> list[cst.BaseExpression]:
        if lookup := lookup_of(node):
            is_literal = string_value(lookup[1]) is not None or isinstance(lookup[1], cst.Integer)
            return [] if is_literal else [lookup[0]]
        if isinstance(node, cst.Attribute):
            is_passed = node.attr.value == "get" and type(module.parent[node]) is not cst.Call
            return [node.value] if is_passed or node.attr.value in _READ_ANY_KEY else []
        if isinstance(node, cst.For | cst.CompFor):
            return [node.iter]
        if isinstance(node, cst.Dict):
            return [e.value for e in node.elements[1:] if isinstance(e, cst.StarredDictElement)]
        if not isinstance(node, cst.Call):
            return []
        name = self.flow.names.callee(module, node) or ""
        if name in _COPIES:  # What is laid over another dict overrides that one's own keys.
            return [arg.value for arg in node.args[1:] if arg.star]
        if name == "rllib.utils.merge_dicts":
            return [arg.value for arg in node.args]
        is_followed = name.startswith(_ONLY_LOOK) if name else self._is_followed(module, node.func)
        return [arg.value for arg in node.args if arg.star or not is_followed]

    def _is_followed(self, module: Module, callee: cst.CSTNode) -> bool:
        if cls := self.flow.classes.named_by(module, callee):
            return self.flow.models[0].graph.is_model(cls)
        is_inherited = is_name(getattr(callee, "attr", None), "__init__", *HOOKS)
        return is_inherited or bool(self.flow.functions(module, callee))

    def _own_kind(self, module: Module, node: cst.CSTNode) -> Kind | None:
        if self._is_given(module, node):
            return "config"
        if isinstance(node, cst.Param) and node.star == "**":
            return "keywords"
        return "custom options" if self._takes_custom_options(module, node) else None

    def _takes_custom_options(self, module: Module, node: cst.CSTNode) -> bool:
        _, key = key_of(node) or (None, None)
        return bool(key and not set(self.keys(module, key)).isdisjoint(_CUSTOM))

    def _is_given(self, module: Module, node: cst.CSTNode) -> bool:
        """Whether this is where RLlib hands the model config over."""
        is_member = own_attribute(module, node) in ("options", "model_config")
        if not is_member and not isinstance(node, cst.Param):
            return False
        holder, function = self.flow.classes.holding(module, node), module.scope_of(node)
        is_model = any(holder in model.cls.lineage for model in self.flow.models)
        if is_member or not holder or not is_model or not isinstance(function, cst.FunctionDef):
            return is_member and (is_model or not holder)
        own = parameters(function)
        if function.name.value in HOOKS:
            return own[3:4] == [node]
        if function.name.value != "__init__":
            return False
        if any("ModelV2" in base or "Recurrent" in base for base in holder.library_bases):
            return own[4:5] == [node]
        return [p for p in own if not p.default][4:][-1:] == [node]

    def _sources(self, module: Module, node: cst.CSTNode) -> list[Located]:
        parts: list[cst.CSTNode] = []
        if isinstance(node, cst.IfExp):
            parts = [node.body, node.orelse]
        elif isinstance(node, cst.BooleanOperation):
            parts = [node.left, node.right]
        elif isinstance(node, cst.Dict):
            parts = [e.value for e in node.elements[:1] if isinstance(e, cst.StarredDictElement)]
        elif isinstance(node, cst.Call) and self.flow.names.callee(module, node) in _COPIES:
            parts = [arg.value for arg in node.args[:1] if not arg.keyword]
        elif isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute):
            parts = [node.func.value] if node.func.attr.value == "copy" else []
        return list([(module, part) for part in parts] or self.flow.sources(module, node))


@functools.lru_cache(maxsize=1)
def config_reads(flow: Flow) -> ConfigReads:
    return ConfigReads(flow)


def lookup_of(node: cst.CSTNode) -> tuple[cst.BaseExpression, cst.BaseExpression] | None:
    """The mapping and the key of a subscript, `get`, `pop`, `setdefault` or `in`."""
    if isinstance(node, cst.Comparison):
        test = node.comparisons[0]
        return (
            (test.comparator, node.left) if isinstance(test.operator, cst.In | cst.NotIn) else None
        )
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and node.args:
        if node.func.attr.value == "setdefault":
            return node.func.value, node.args[0].value
    return key_of(node)


def _values(binding: Binding) -> list[cst.CSTNode]:
    """What it holds, with `...` for something that is not followed."""
    if binding.kind == "param":
        return [binding.node]
    value = binding.value
    if isinstance(value, cst.Tuple) and binding.position is not None:
        return [item.value for item in value.elements[binding.position :][:1]]
    return [value if value and binding.kind == "assign" else cst.Ellipsis()]
