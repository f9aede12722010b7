"""Functions that a layer keeps. A graph ran each once, in place; Keras runs it on every pass."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.hooks.changes import ANY_ATTRIBUTE, changes_in
from rnn_migrate.analysis.hooks.eager import eager_hazard
from rnn_migrate.analysis.hooks.flow import Flow, Located, key_of
from rnn_migrate.analysis.hooks.order import can_follow, function_of
from rnn_migrate.analysis.hooks.passes import carried_over, may_vary
from rnn_migrate.analysis.models.classes import own_attribute, receiver
from rnn_migrate.analysis.module import FUNCTIONS, Module
from rnn_migrate.analysis.syntax import walk

# What becomes a layer, or is tied to the model's inputs, and so must run at construction.
_BUILDS = (
    "tf.layers.", "slim.", "snt.", "tf.keras.layers.", "rllib.linear", "rllib.conv2d",
    "tf.get_variable", "tf.Variable", "tf.variable_scope", "tf.nn.dynamic_rnn", "tf.cond",
    "tf.map_fn", "tf.scan", "tf.while_loop",
)  # fmt: skip
_SET_BY_RLLIB = ("num_outputs", "outputs", "last_layer")


class Rerun:
    """Tells what would be different if some code ran again, once the hook has returned."""

    def __init__(self, flow: Flow, builds: tuple[str, ...] = ()) -> None:
        self.flow, self.changes, self._builds = flow, changes_in(flow), (*_BUILDS, *builds)
        self._seen: set[cst.CSTNode] = set()

    def of_callable(self, module: Module, value: cst.CSTNode) -> Iterator[str]:
        """For each function that `value` may be."""
        for at, node in self.flow.candidates(module, value):
            for function in self._functions(at, node):
                yield from self.of_function(*function)
            if not isinstance(node, cst.Call):
                continue
            if (lookup := key_of(node)) and not self.flow.names.callee(at, node):
                yield from self._of_entries(at, lookup[0])
                continue
            if self.flow.names.callee(at, node) == "functools.partial":
                yield from self.of_callable(at, node.args[0].value)
            elif self.flow.classes.named_by(at, node.func):
                yield from self.of_instance(at, node, "__call__")
            else:
                continue
            for arg in node.args:
                yield from self.of_value(at, arg.value)

    def _of_entries(self, module: Module, table: cst.CSTNode) -> Iterator[str]:
        if table not in self._seen:
            self._seen.add(table)
            yield from self.of_callable(module, table)

    def of_instance(self, module: Module, call: cst.Call, method: str) -> Iterator[str]:
        cls = self.flow.classes.named_by(module, call.func)
        if (owner := cls and cls.owner_of(method)) and (function := owner.method(method)):
            yield from self.of_function(owner.module, function)

    def of_value(self, module: Module, node: cst.CSTNode) -> Iterator[str]:
        """For an object that the function holds on to."""
        code = module.code(node)
        if self.flow.is_symbolic(module, node) or self.flow.holds_layers(module, node):
            yield f"uses `{code}` without being given it"
        elif self.changes.may_change_after(module, node):
            yield f"reads `{code}`, which changes afterwards"

    def of_function(self, module: Module, function: cst.CSTNode) -> Iterator[str]:
        if function in self._seen or not isinstance(function, FUNCTIONS):
            return
        self._seen.add(function)
        for decorator in getattr(function, "decorators", ()):
            yield from self._of_effect(module, function, decorator.decorator)
            yield from self._of_wrappers(module, decorator.decorator)
        for node in walk(function):
            if isinstance(node, cst.Param) and node.default:
                yield from self.of_value(module, node.default)
            elif module.contains(function.body, node):
                yield from self._of_effect(module, function, node)
                yield from self._of_read(module, function, node)

    def _of_wrappers(self, module: Module, decorator: cst.CSTNode) -> Iterator[str]:
        """What one of the project's decorators puts in a function's place."""
        maker = decorator.func if isinstance(decorator, cst.Call) else decorator
        for at, outer in self.flow.functions(module, maker):
            inner = [n for n in walk(outer) if isinstance(n, FUNCTIONS) and n is not outer]
            for wrapper in inner:
                yield from self.of_function(at, wrapper)

    def _functions(self, module: Module, node: cst.CSTNode) -> list[Located]:
        """Also a method of one of the project's other objects."""
        found = [*self.flow.functions(module, node)]
        if isinstance(node, cst.Attribute) and not found:
            for at, made in self.flow.candidates(module, node.value):
                cls = isinstance(made, cst.Call) and self.flow.classes.named_by(at, made.func)
                owner = cls.owner_of(node.attr.value) if cls else None
                if owner and (method := owner.method(node.attr.value)):
                    found.append((owner.module, method))
        return found

    def _of_effect(self, module: Module, function: cst.CSTNode, node: cst.CSTNode) -> Iterator[str]:
        name = self.flow.names.callee(module, node) or ""
        changed = self.changes.changed_by(module, node)
        if may_vary(self.flow, module, node):
            yield f"goes by `{module.code(getattr(node, 'func', node))}`"
        elif name.startswith(self._builds) and not _is_in_layer(self.flow, module, node):
            yield f"calls `{name}`"
        elif isinstance(node, cst.Global | cst.Nonlocal):
            yield f"rebinds `{node.names[0].name.value}`"
        elif hazard := eager_hazard(self.flow, module, node):
            yield hazard
        elif changed and not _is_local(module, function, changed):
            yield f"changes `{module.code(changed)}`"
        elif state := carried_over(self.flow, module, node, [(module, function)]):
            yield f"changes `{module.code(state)}`"

    def _of_read(self, module: Module, function: cst.CSTNode, node: cst.CSTNode) -> Iterator[str]:
        if isinstance(node, cst.Attribute):
            is_own = bool(own_attribute(module, node))
            is_plain = not self.flow.names.external(module, node) and not is_own
            is_unsure = is_plain and not _is_local(module, function, node)
            if {node.attr.value, *[ANY_ATTRIBUTE] * is_unsure} & self.changes.stored_attributes:
                yield f"reads `{module.code(node)}`, which is set afterwards"
            elif is_own and not _is_in_layer(self.flow, module, node):
                yield from self._of_member(module, node)
        elif isinstance(node, cst.Name) and module.is_read(node):
            if _is_local(module, function, node) or receiver(module, node):
                return
            if node.value in self.changes.rebound_from_afar or _is_rebound(module, function, node):
                yield f"reads `{node.value}`, which is set again afterwards"
            yield from self.of_value(module, node)
        else:
            return
        for at, value in self.flow.candidates(module, node):
            for called in self._functions(at, value):
                yield from self.of_function(*called)

    def _of_member(self, module: Module, node: cst.Attribute) -> Iterator[str]:
        stored = self.flow.sources(module, node)
        is_repeated = len(stored) > 1 or any(can_follow(at, value, value) for at, value in stored)
        if is_repeated or module.is_target(node) or node.attr.value in _SET_BY_RLLIB:
            yield f"uses `{module.code(node)}`, which is set again afterwards"
        yield from self.of_value(module, node)


@functools.lru_cache(maxsize=1)
def kept_by_lambdas(flow: Flow) -> set[cst.CSTNode]:
    """The functions that stay in a `Lambda` layer, since they do the same on every pass."""
    layers = (
        (unit.module, call)
        for unit in flow.units
        for call in unit.calls
        if flow.names.callee(unit.module, call) == "tf.keras.layers.Lambda"
    )
    kept = (at for at in layers if at[1].args and not lambda_hazard(flow, *at))
    values = (value for at, call in kept for value in flow.candidates(at, call.args[0].value))
    return {function for value in values for _, function in flow.functions(*value)}


def lambda_hazard(flow: Flow, module: Module, layer: cst.Call) -> str | None:
    rerun = Rerun(flow)
    for index, arg in enumerate(layer.args):
        role = arg.keyword.value if arg.keyword else {0: "function", 3: "arguments"}.get(index)
        if arg.star == "*":
            return "cannot be told"
        check = {"function": rerun.of_callable, "arguments": rerun.of_value}.get(role or "")
        if check and (found := next(check(module, arg.value), None)):
            return found
    return None


def _is_in_layer(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """A Keras layer of the user's own holds its variables and inner layers itself."""
    holder = flow.classes.holding(module, node)
    return bool(holder and any(base.startswith("tf.keras.") for base in holder.library_bases))


def _is_local(module: Module, function: cst.CSTNode, node: cst.CSTNode) -> bool:
    """Whether `node` is, or is reached through, one of the function's own variables."""
    while isinstance(node, cst.Attribute | cst.Subscript):
        node = node.value
    if not isinstance(node, cst.Name):
        return True
    bindings = module.lookup(node.value, node)
    is_own = bool(bindings) and module.contains(function, bindings[0].scope)
    return is_own and not receiver(module, node)


def _is_rebound(module: Module, function: cst.CSTNode, name: cst.Name) -> bool:
    bindings = [b for b in module.lookup(name.value, name) if function_of(module, b.node)]
    if any(_is_deleted(module, use) for binding in bindings[:1] for use in module.uses(binding)):
        return True
    if any(isinstance(module.parent[module.parent[b.node]], cst.ExceptHandler) for b in bindings):
        return True  # The handler's end deletes it.
    if len(bindings) == 1:
        return can_follow(module, bindings[0].node, bindings[0].node)
    return any(b.kind != "param" and can_follow(module, function, b.node) for b in bindings)


def _is_deleted(module: Module, name: cst.Name) -> bool:
    holder = module.parent[name]
    return isinstance(holder, cst.Del) or (
        isinstance(holder, cst.Element)
        and isinstance(module.parent[module.parent[holder]], cst.Del)
    )
