"""Which keywords a call can be given, through `**kwargs` and dicts that are passed around."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, key_of
from rnn_migrate.analysis.module import FUNCTIONS, Binding, Module
from rnn_migrate.analysis.names import Defined
from rnn_migrate.analysis.syntax import is_name, parameters, string_value

# A key, or None for keys that cannot be read from the source.
Keys = Iterator[str | None]


class Keywords:
    """Answers one question: a value that it has met before adds nothing."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self._seen: set[cst.CSTNode] = set()

    def of_call(self, module: Module, call: cst.Call) -> Keys:
        for arg in call.args:
            if arg.keyword:
                yield arg.keyword.value
            elif arg.star == "**":
                yield from self.of_dict(module, arg.value)

    def of_dict(self, module: Module, node: cst.CSTNode) -> Keys:
        if node in self._seen or is_name(node, "None"):
            return
        self._seen.add(node)
        meaning = self.flow.names.resolve(module, node)
        if isinstance(meaning, Defined):
            for binding in meaning.bindings:
                yield from self._of_variable(meaning.module, binding)
        elif isinstance(node, cst.Dict):
            for item in node.elements:
                if isinstance(item, cst.DictElement):
                    yield string_value(item.key)
                else:
                    yield from self.of_dict(module, item.value)
        elif isinstance(node, cst.Call) and self.flow.names.callee(module, node) == "builtins.dict":
            yield from self._of_dict_arguments(module, node)
        elif sources := [(module, part) for part in _choices(node)] or self.flow.sources(
            module, node
        ):
            for source in sources:
                yield from self.of_dict(*source)
        else:
            yield None

    def _of_dict_arguments(self, module: Module, call: cst.Call) -> Keys:
        yield from self.of_call(module, call)
        for arg in call.args:
            if not arg.keyword and not arg.star:
                yield from self.of_dict(module, arg.value)

    def _of_variable(self, module: Module, binding: Binding) -> Keys:
        function = binding.scope
        if isinstance(function, FUNCTIONS) and binding.node is function.params.star_kwarg:
            keys = list(self._left_over(function))
        elif binding.kind in ("assign", "param"):
            keys = list(self.of_dict(module, binding.value or binding.node))
        else:
            keys = [None]
        for use in module.uses(binding):
            above = module.parent[use]
            call = module.parent[above]
            if isinstance(above, cst.Subscript) and module.is_target(above):
                keys.append(string_value((key_of(above) or (None, None))[1]))
            elif isinstance(above, cst.Attribute) and isinstance(call, cst.Call):
                first = string_value(call.args[0].value) if call.args else None
                if above.attr.value == "update":
                    keys += self._of_dict_arguments(module, call)
                elif above.attr.value == "setdefault":
                    keys.append(first)
                elif above.attr.value == "pop" and first:
                    keys = [key for key in keys if key != first]
        return iter(keys)

    def _left_over(self, function: cst.FunctionDef | cst.Lambda) -> Keys:
        named = {p.name.value for p in (*parameters(function), *function.params.kwonly_params)}
        callers = list(self.flow.callers(function))
        if not callers:
            yield None
        for caller in callers:
            yield from (key for key in self.of_call(*caller) if key not in named)


def _choices(node: cst.CSTNode) -> list[cst.BaseExpression]:
    if isinstance(node, cst.IfExp):
        return [node.body, node.orelse]
    return [node.left, node.right] if isinstance(node, cst.BooleanOperation) else []
