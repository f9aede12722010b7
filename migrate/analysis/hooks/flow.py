"""What a value may be: enough to tell tensors, shapes and layers from plain Python."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from rnn_migrate.analysis.hooks.search import FAILS, HOLDS, Condition, Property, Stop
from rnn_migrate.analysis.hooks.search import Located as Located
from rnn_migrate.analysis.hooks.value_graph import GROWING, ValueGraph
from rnn_migrate.analysis.libraries import BUILT_IN_NETWORKS, TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.models.classes import HOOKS, is_static, own_attribute
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.module import FUNCTIONS, Module
from rnn_migrate.analysis.syntax import index_of, is_name, parameters

Test = Callable[["Flow", Module, cst.CSTNode], object]
_TENSOR_ATTRIBUTES = {"seq_lens", "state_in", "state_out", "outputs", "last_layer", "input_dict"}
_TENSOR_SOURCES = {"tf.placeholder", "tf.get_variable", "tf.Variable", *BUILT_IN_NETWORKS}
_TIED = re.compile(
    r"tf\.[\w.]*(dropout|(random|truncated)[._](normal|uniform|binomial))|rllib\.(linear|conv2d)"
    r"|(tf\.layers|slim)\.(dense|fully_connected|\w*conv\w*d|\w+_norm\w*|embed_sequence|dropout)"
)
_CELL_SIZES = ("state_size", "output_size")
_STATIC_ATTRIBUTES = {"shape", "get_shape", "dtype", *_CELL_SIZES}


class Flow(ValueGraph):
    def __init__(self, models: Sequence[Model]) -> None:
        super().__init__(models)
        self._property = functools.cache(
            lambda ask, *given: Property(functools.partial(ask, *given))
        )

    def holds(self, condition: Callable[[Flow, Module, cst.CSTNode], Condition]) -> Property:
        """Answers are remembered by function, here and below, so give no fresh lambda."""
        return self._property(condition, self)

    def may_be(self, test: Test, module: Module, node: cst.CSTNode) -> bool:
        """Whether one of the candidates passes."""
        return self._property(self._passes, test, self._alternatives, None)(module, node)

    def may_come_from(
        self, test: Test, module: Module, node: cst.CSTNode, stop: Test | None = None
    ) -> bool:
        """Whether one of the origins passes, not looking at or past `stop`."""
        return self._property(self._passes, test, self._feeding, stop)(module, node)

    def may_be_hooks_input(self, module: Module, node: cst.CSTNode) -> bool:
        """Whether `node` may be the whole input dict of a hook, or a copy of it."""
        return self._property(self._passes, _is_input_dict, self._originals, None)(module, node)

    def _passes(
        self, test: Test, steps: Callable[..., list[Stop]], stop: Test | None, *at: Any
    ) -> Condition:
        if stop and stop(self, *at):
            return FAILS
        return HOLDS if test(self, *at) else (1, steps(*at))

    def _originals(self, module: Module, node: cst.CSTNode) -> list[Stop]:
        return [*((module, part) for part in copied(node)), self.values(module, node)]

    def is_symbolic(self, module: Module, node: cst.CSTNode) -> bool:
        """Whether the value may depend on the model's inputs or variables, or be noise."""
        return self.may_come_from(_hangs_on_the_inputs, module, node, _is_static)

    def needs_the_inputs(self, module: Module, node: cst.CSTNode) -> bool:
        """Like `is_symbolic`, but false of noise."""
        return self.may_come_from(Flow.is_tensor_source, module, node, _is_static)

    def holds_layers(self, module: Module, node: cst.CSTNode) -> bool:
        return self.may_be(Flow._makes_a_layer, module, node)

    def _makes_a_layer(self, module: Module, node: cst.CSTNode) -> bool:
        if not isinstance(node, cst.Call):
            return False
        name = self.names.callee(module, node) or ""
        is_class = name.rpartition(".")[2][:1].isupper() and name != "tf.Variable"
        if is_class and library_of(name) in TENSOR_LIBRARIES:
            return not name.endswith(("StateTuple", ".Input"))
        cls = self.classes.named_by(module, node.func)
        model = cls and self._model_classes.get(cls)
        return bool(cls) and not (model and model.kind == "modelv1")

    def comes_from_outside(
        self, module: Module, callee: cst.CSTNode, models: Sequence[Model]
    ) -> bool:
        """Whether a callable may be a factory's argument or a config value, or be made by one."""
        reached = {unit.node for model in models for unit in model.units}
        pending, seen = [(module, callee)], set()
        while pending:
            for at, value in self.candidates(*pending.pop()):
                if value in seen:
                    continue
                seen.add(value)
                if isinstance(value, cst.Param):
                    function = at.scope_of(value)
                    if _hook_parameters(function)[3:] == [value] or reached.isdisjoint(
                        [function, *at.ancestors(function)]
                    ):
                        return True
                elif own_attribute(at, value) == "options":
                    return True
                elif isinstance(value, cst.Call) and not self.names.callee(at, value):
                    pending.append((at, (key_of(value) or [value.func])[0]))
        return False

    def may_come_from_a_shape(self, module: Module, node: cst.CSTNode) -> bool:
        return self.may_come_from(_is_shape_or_size, module, node)

    def is_dimension(self, module: Module, node: cst.CSTNode) -> bool:
        """Whether the value may be a shape, or an entry of one."""
        return self.may_be(_is_shape, module, node) or (
            isinstance(node, cst.BinaryOperation)
            and any(self.is_dimension(module, side) for side in (node.left, node.right))
        )

    def is_tensor_source(self, module: Module, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.Param):
            function = module.scope_of(node)
            assert isinstance(function, FUNCTIONS)
            order = parameters(function)
            if isinstance(function, cst.FunctionDef):
                if _hook_parameters(function):
                    return node is order[1]
                in_class = isinstance(module.scope_of(function), cst.ClassDef)
                is_self = in_class and not is_static(function) and order[:1] == [node]
                if is_self or function.name.value == "__init__":
                    return False
            return node not in self._arguments and not node.default  # An unknown caller.
        if own_attribute(module, node) in _TENSOR_ATTRIBUTES:
            return True
        return self.names.callee(module, node) in (*_TENSOR_SOURCES, "tf.keras.Input")


def _hook_parameters(function: cst.CSTNode) -> list[cst.Param]:
    is_hook = isinstance(function, cst.FunctionDef) and function.name.value in HOOKS
    found = parameters(function) if is_hook and isinstance(function, cst.FunctionDef) else []
    return found if len(found) == 4 else []


def mutated(module: Module, node: cst.CSTNode) -> cst.BaseExpression | None:
    """The container that `node` changes in place, if it changes one."""
    if isinstance(node, cst.Subscript):
        is_changed = module.is_target(node) or isinstance(module.parent[node], cst.Del)
        return node.value if is_changed else None
    is_changing = isinstance(node, cst.Attribute) and node.attr.value in (*GROWING, "pop")
    return node.value if is_changing and isinstance(node, cst.Attribute) else None


def copied(node: cst.CSTNode) -> list[cst.BaseExpression]:
    """The `x` of `dict(x, ...)`, `{**x, ...}` and `x.copy()`."""
    if isinstance(node, cst.Dict):
        return [item.value for item in node.elements if isinstance(item, cst.StarredDictElement)]
    if isinstance(node, cst.Call) and is_name(node.func, "dict"):
        return [arg.value for arg in node.args if not arg.keyword]
    method = node.func if isinstance(node, cst.Call) else None
    return (
        [method.value] if isinstance(method, cst.Attribute) and method.attr.value == "copy" else []
    )


def _is_input_dict(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    hook = module.scope_of(node) if isinstance(node, cst.Param) else None
    is_hook = isinstance(hook, cst.FunctionDef) and hook.name.value == HOOKS[0]
    return is_hook and node in parameters(cst.ensure_type(hook, cst.FunctionDef))[1:2]


def _is_shape_or_size(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    is_named_so = isinstance(node, cst.Param) and "shape" in node.name.value
    is_size = isinstance(node, cst.Attribute) and node.attr.value in _CELL_SIZES
    is_made = flow.names.callee(module, node) == "tf.TensorShape"
    return is_named_so or is_size or is_made or _is_shape(flow, module, node)


def _is_static(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return is_static_read(node) or (flow.names.callee(module, node) or "").startswith("numpy.")


def _hangs_on_the_inputs(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """The rules tie noise to them, and a layer that is given only constants."""
    name = flow.names.callee(module, node)
    if flow.is_tensor_source(module, node) or (name and _TIED.fullmatch(name)):
        return True
    layer = isinstance(node, cst.Call) and (module.only_value(node.func) or node.func)
    return bool(layer and ".layers." in (flow.names.callee(module, layer) or ""))


def _is_shape(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    node = node.func if isinstance(node, cst.Call) else node
    return isinstance(node, cst.Attribute) and node.attr.value in ("shape", "get_shape", "dims")


def is_static_read(node: cst.CSTNode) -> bool:
    """`x.shape` and the like, as opposed to the function `tf.shape`, whose argument counts."""
    return isinstance(node, cst.Attribute) and node.attr.value in _STATIC_ATTRIBUTES


def key_of(node: cst.CSTNode) -> tuple[cst.BaseExpression, cst.BaseExpression] | None:
    """The mapping and key of `mapping[key]` or `mapping.get(key, ...)`."""
    if isinstance(node, cst.Subscript) and (index := index_of(node)):
        return node.value, index
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and node.args:
        if node.func.attr.value in ("get", "pop"):
            return node.func.value, node.args[0].value
    return None
