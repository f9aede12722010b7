"""Binds a call's arguments to its legacy signature, so that none is misread or dropped."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import libcst as cst

from rnn_migrate.analysis.hooks.changes import changes_in
from rnn_migrate.analysis.hooks.definite_values import settled
from rnn_migrate.analysis.names import External
from rnn_migrate.analysis.syntax import NOT_LITERAL, literal, string_value, walk
from rnn_migrate.rules import codes
from rnn_migrate.rules.site import Site

# A string is code that a rule wrote itself.
Value = cst.BaseExpression | str

VARIABLE_SCOPE = "name_or_scope default_name values initializer regularizer"


@dataclass
class Arguments:
    """Each argument is taken once; `finish` declines if any is left."""

    site: Site
    call: cst.BaseExpression
    values: dict[str, Value]

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def copy(self) -> Arguments:
        return Arguments(self.site, self.call, dict(self.values))

    def node(self, name: str) -> cst.BaseExpression | None:
        value = self.values.get(name)
        return None if isinstance(value, str) else value

    def literal(self, name: str, default: Any = None) -> Any:
        """The argument's value, `default` if it is absent, or NOT_LITERAL."""
        value = self.values.get(name)
        if value is None:
            return default
        return literal(value if isinstance(value, str) else self.site.module.code(value))

    def certain(self, name: str, default: Any = None) -> Any:
        """Like `literal`, looking through variables and parameters that never hold another."""
        node = self.node(name)
        if node is None:
            return self.literal(name, default)
        module, value = settled(self.site.flow, self.site.module, node)
        is_float32 = self.site.names.external(module, value) in ("tf.float32", "numpy.float32")
        return "float32" if is_float32 else literal(module.code(value))

    def take(self, name: str, default: str | None = None) -> str | None:
        value = self.values.pop(name, default)
        return self.site.code(value) if isinstance(value, cst.CSTNode) else value

    def optional(self, name: str) -> str | None:
        """Like `take`, with a literal None counted as absent."""
        code = self.take(name)
        return None if code == "None" else code

    def need(self, name: str) -> str:
        if name not in self.values:
            self.site.decline(self.call, codes.NEVER_BUILT, f"{self._callee} lacks `{name}`")
        return self.take(name) or ""

    def drop(self, *names: str) -> None:
        """For arguments that never changed a result, such as op names and scheduling hints."""
        for name in names:
            self.values.pop(name, None)

    def only(self, name: str, *allowed: Any) -> Any:
        """Takes an argument that must be absent or one of some literals, the first the default."""
        value = self.certain(name, allowed[0])
        if value is NOT_LITERAL or value not in allowed:
            self.reject(name)
        self.drop(name)
        return value

    def only_float32(self, name: str = "dtype") -> None:
        self.only(name, None, "float32")

    def keywords(self, *names: str, **renamed: str) -> dict[str, str | None]:
        """Takes arguments for use as keywords: under their own names, or as `new="old"`."""
        pairs = [*((name, name) for name in names), *renamed.items()]
        return {new: self.take(old) for new, old in pairs}

    def inherit_initializer(self, name: str) -> None:
        """A variable with no initializer of its own took that of the variable scope around it."""
        site, own = self.site, self.node(name)
        is_given = self.certain(name) is not None
        if is_given and (not own or site.callee(own) or site.external(own)):
            return
        inherited: Value | None
        if site.needs.scope_initializers:
            inherited = f"{site.helper('scope_initializer')}()"
        elif not (inherited := scope_initializer(site, self.call)):
            return
        self.values[name] = inherited
        if own and is_given:  # It may be None.
            code = site.operand(own)
            self.values[name] = f"{self.take(name)} if {code} is None else {code}"

    def reject(self, name: str) -> None:
        at = self.node(name) or self.call
        message = f"{self._callee} has an argument `{name}` that cannot be converted exactly"
        self.site.decline(at, codes.UNKNOWN_ARGUMENT, message)

    def finish(self) -> None:
        for name in self.values:
            if self.certain(name) is not None:
                self.reject(name)

    @property
    def _callee(self) -> str:
        return f"`{self.site.module.code(getattr(self.call, 'func', self.call))}`"


def scope_initializer(site: Site, node: cst.CSTNode) -> cst.BaseExpression | None:
    """That of the nearest scope around `node`, or else around every call that leads to it."""
    found = set(_scope_initializers(site, node, set()))
    return found.pop() if len(found) == 1 else None


def _scope_initializers(
    site: Site, node: cst.CSTNode, seen: set[cst.CSTNode]
) -> Iterator[cst.BaseExpression | None]:
    blocks = (block for block in site.module.ancestors(node) if isinstance(block, cst.With))
    for scope in (item.item for block in blocks for item in reversed(block.items)):
        if isinstance(scope, cst.Call) and site.callee(scope) == "tf.variable_scope":
            if initializer := bind(site, scope, VARIABLE_SCOPE).node("initializer"):
                yield initializer
                return
    function = site.module.enclosing(node, cst.FunctionDef)
    if not function or not site.flow.knows_callers(function):
        yield None
    elif function not in seen:
        seen.add(function)
        for module, use in site.flow.references[function]:
            yield from _scope_initializers(site, use, seen) if module is site.module else [None]


def bind(site: Site, call: cst.Call, signature: str, skip: int = 0) -> Arguments:
    """`signature` lists the parameters that can be given by position, after the first `skip`."""
    names, values = signature.split(), presets(site, call.func)
    callee = site.module.code(call.func)
    for index, arg in enumerate(call.args[skip:]):
        if arg.star == "**" and (items := spelled_out(site, arg.value)) is not None:
            values.update(items)
        elif arg.star:
            message = (
                f"the arguments of `{callee}` are unpacked from a value that is not spelled out"
            )
            site.decline(arg, codes.UNKNOWN_ARGUMENT, message)
        elif arg.keyword:
            values[arg.keyword.value] = arg.value
        elif index < len(names):
            values[names[index]] = arg.value
        else:
            site.decline(arg, codes.UNKNOWN_ARGUMENT, f"`{callee}` has too many arguments")
    if isinstance(flag := values.get("trainable"), cst.Integer):  # Keras insists on a bool.
        values["trainable"] = str(bool(flag.evaluated_value))
    return Arguments(site, call, values)


def is_spelled_out(site: Site, call: cst.Call) -> bool:
    """Whether `bind` can tell each of the call's arguments."""
    starred = (arg for arg in call.args if arg.star)
    return all(arg.star == "**" and spelled_out(site, arg.value) is not None for arg in starred)


def presets(site: Site, function: cst.CSTNode) -> dict[str, Value]:
    """The keywords that `functools.partial` fixed for a layer function."""
    meaning = site.names.resolve(site.module, function)
    if not isinstance(meaning, External) or not meaning.presets:
        return {}
    module, partial = meaning.presets
    if module is not site.module or not all(is_stable(site, a, function) for a in partial.args[1:]):
        message = f"the arguments that `{site.module.code(function)}` fixes cannot be written here"
        site.decline(function, codes.UNKNOWN_ARGUMENT, message)
    return bind(site, partial, "", skip=1).values


def spelled_out(site: Site, node: cst.BaseExpression) -> dict[str, Value] | None:
    """The items of a dict display, or of a variable that only ever holds one."""
    value = site.module.only_value(node) if isinstance(node, cst.Name) else node
    items = list(_items(site, value))
    if value is None or (not items and not isinstance(value, cst.Dict)):
        return None
    if value is not node and not is_argument_bundle(site, value):
        return None
    return {key: item for key, item in items if key} if all(key for key, _ in items) else None


def is_argument_bundle(site: Site, value: cst.CSTNode) -> bool:
    """Whether a variable's dict is only ever unpacked into TensorFlow calls, and so is inlined."""
    statement = site.module.parent[value]
    if not isinstance(statement, cst.Assign) or not list(_items(site, value)):
        return False
    target = statement.targets[0].target
    bindings = site.module.lookup(target.value, target) if isinstance(target, cst.Name) else []
    uses = site.module.uses(bindings[0]) if len(bindings) == 1 else []
    is_unpacked = all(_is_unpacked(site, site.module.parent[use]) for use in uses)
    return bool(uses) and is_unpacked and all(is_stable(site, value, use) for use in uses)


def is_stable(site: Site, value: cst.CSTNode, at: cst.CSTNode) -> bool:
    """Whether `value` means the same when it is written again at `at`."""
    module = site.module
    for node in walk(value):
        if isinstance(node, cst.Name) and module.is_read(node):
            bindings = module.lookup(node.value, node)
            if len(bindings) > 1 or bindings != module.lookup(node.value, at):
                return False
    return changes_in(site.flow).is_steady(module, value)


def arguments_of(site: Site, call: cst.Call) -> list[str]:
    """The converted arguments, for a function that takes them as the old one did."""
    arguments = []
    for arg in call.args:
        items = spelled_out(site, arg.value) if arg.star == "**" else None
        if items is not None:  # The dict's own statement may be gone.
            keywords = Arguments(site, call, items).keywords(*items)
            arguments += [f"{key}={code}" for key, code in keywords.items()]
        else:
            prefix = f"{arg.keyword.value}=" if arg.keyword else arg.star
            arguments.append(prefix + site.code(arg.value))
    return arguments


def call_text(function: str, *positional: str, **keywords: str | None) -> str:
    given = (f"{name}={code}" for name, code in keywords.items() if code is not None)
    return f"{function}({', '.join([*positional, *given])})"


def _items(site: Site, node: cst.CSTNode | None) -> Iterator[tuple[str | None, cst.BaseExpression]]:
    if isinstance(node, cst.Dict):
        for item in node.elements:
            yield string_value(getattr(item, "key", None)), item.value
    elif isinstance(node, cst.Call) and site.callee(node) == "builtins.dict":
        yield from ((arg.keyword.value if arg.keyword else None, arg.value) for arg in node.args)


def _is_unpacked(site: Site, arg: cst.CSTNode) -> bool:
    if not isinstance(arg, cst.Arg):
        return False
    callee = site.callee(site.module.parent[arg])
    if callee.startswith("slim.") and site.needs.slim_functions:
        return False
    is_bundle = arg.star == "**" or (arg.keyword and arg.keyword.value == "normalizer_params")
    return bool(is_bundle) and callee.startswith(("slim.", "tf.layers.", "tf.nn.rnn_cell.", "snt."))
