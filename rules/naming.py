"""Layer names. TensorFlow 1 scoped them; Keras needs each to be unique in the whole model."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import libcst as cst

from rnn_migrate.analysis.syntax import elements, literal, string_value, walk
from rnn_migrate.rules.arguments import Arguments, call_text
from rnn_migrate.rules.site import Site, as_operand

if TYPE_CHECKING:
    from rnn_migrate.rules.layers_made import Layer

_LOOPS = (cst.For, cst.While, cst.ListComp, cst.GeneratorExp, cst.Lambda)
# The names that Keras gives to unnamed layers, in an order that depends on the process.
_KINDS = (
    r"dense|(?:separable_)?conv\dd(?:_transpose)?|(?:batch|layer)_normalization"
    r"|lstm|gru|(?:simple_)?rnn|embedding|input"
)
_AUTOMATIC = re.compile(rf"[\"']({_KINDS})(_[\d{{%].*|_?[\"'].*)")


def may_clash(layers: Sequence[Layer], has_calls_in_scopes: bool) -> bool:
    """Whether two layers may get one name, if each is named as it is written."""
    named = [(layer, layer.name) for layer in layers if layer.name]
    automatic = {match[1] for _, name in named if (match := _AUTOMATIC.match(name))}
    return (
        any(_kind(layer.keras_class) in automatic for layer in layers if not layer.name)
        or len({name for _, name in named}) < len(named)
        or any(has_calls_in_scopes or not _is_unique(layer.given, name) for layer, name in named)
    )


def _is_unique(given: Arguments, name: str) -> bool:
    site, at, node = given.site, given.call, given.node("name")
    items = (i for b in site.module.ancestors(at) if isinstance(b, cst.With) for i in b.items)
    if any(site.callee(i.item) == "tf.variable_scope" for i in items) or _repeats(site, at, name):
        return False
    # TensorFlow 1 let Keras layers repeat a name.
    if node and site.callee(at).startswith("tf.keras.") and not string_value(node):
        if not any(_counts(site, part) for part in walk(node)):
            return False
    return not site.is_built_twice or (site.may_take_scope and _is_text(site, at, name))


def _counts(site: Site, node: cst.CSTNode) -> bool:
    """Whether `node` is a loop's counter, which makes a name unique."""
    module = site.module
    for binding in module.lookup(node.value, node) if isinstance(node, cst.Name) else ():
        above, source = module.parent[binding.node], site.callee(binding.value)
        is_first = (elements(module.parent[above]) or [])[:1] == [binding.node]
        if isinstance(above, cst.AugAssign) or source == "builtins.range":
            return True
        if source == "builtins.enumerate" and is_first:
            return True
    return False


def layer_name(site: Site, at: cst.CSTNode, name: str | None, default: str) -> str | None:
    """The `name=` for a layer with weights."""
    if site.needs.scoped:
        site.group.layer_names.append(name or default)
        fallback = None if name and _is_text(site, at, name) else f'"{default}"'
        return call_text(site.helper("scoped"), *filter(None, [name]), default=fallback)
    if name is None or not site.is_built_twice:
        return name
    is_concatenation = re.fullmatch(r"[\"'][^\"']*[\"'] *[+%] *([\w.()]+|\([\w +]+\))", name)
    prefix = site.scope_parameter()
    assert prefix, f"the name {name} was taken to be unique"
    return f"{prefix} + {name if is_concatenation else as_operand(name)}"


def _kind(keras_class: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\dD)(?=[A-Z])", "_", keras_class).lower()


def name_for_unnamed(site: Site, at: cst.CSTNode, layer_class: str) -> str | None:
    """The `name=` for a Keras layer that had none, where another may take its automatic one."""
    kind = _kind(layer_class)
    if kind == "input" or not re.fullmatch(_KINDS, kind):
        return None
    # A default of its own leaves the numbering of TensorFlow 1's unnamed layers as it was.
    return layer_name(site, at, None, f"keras_{kind}")


def label(site: Site, at: cst.CSTNode, name: str | None) -> str | None:
    """The `name=` for a layer without weights, where TensorFlow 1 allowed duplicates."""
    if name is None or site.needs.scoped:
        return name and layer_name(site, at, name, "layer")
    is_simple = isinstance(literal(name), str) and not _AUTOMATIC.match(name)
    if not is_simple or name in site.group.layer_names or _repeats(site, at, name):
        return None
    if site.is_built_twice and site.scope_parameter() is None:
        return None
    site.group.layer_names.append(name)
    prefix = site.scope_parameter() if site.is_built_twice else None
    return f"{prefix} + {name}" if prefix else name


def legacy_name(arguments: Arguments, key: str, default: str) -> str | None:
    """Takes the name and `reuse` of a layer whose variables came from `get_variable`."""
    site, name, reuse = arguments.site, arguments.optional(key), arguments.certain("reuse")
    site.require_construction(arguments.call)
    if reuse not in (None, False):
        assert site.needs.shared
        if name is None:  # Under `reuse`, an unnamed layer is the first of its kind.
            flag = arguments.node("reuse")
            always = arguments.literal("reuse") is True or flag is None or site.external(flag)
            name = (
                f'"{default}"'
                if always or not flag
                else f'"{default}" if {site.code(flag)} else None'
            )
    arguments.drop("reuse")
    return layer_name(site, arguments.call, name, default)


def sharing(site: Site, at: cst.CSTNode, layer: str) -> str:
    """Wraps a layer whose variables TensorFlow 1 would have shared by name."""
    in_policies_scope = any(
        isinstance(above, cst.With) and opens_policies_scope(site, above)
        for above in site.module.ancestors(at)
    )
    if site.needs.shared or in_policies_scope:
        return f"{site.helper('shared')}({layer})"
    return layer


def freezing(site: Site, layer: str, trainable: str | None) -> str:
    """Wraps a layer that was given a `trainable` flag."""
    return (
        layer if trainable in (None, "True") else f"{site.helper('honouring_trainable')}({layer})"
    )


def opens_policies_scope(site: Site, block: cst.With) -> bool:
    calls = (item.item for item in block.items if isinstance(item.item, cst.Call))
    return any(
        call.args and site.callee(call.args[0].value) == "tf.VariableScope" for call in calls
    )


def _repeats(site: Site, at: cst.CSTNode, name: str) -> bool:
    """Whether one spelled-out name may be given to several layers."""
    return isinstance(literal(name), str) and may_run_twice(site, at)


def may_run_twice(site: Site, at: cst.CSTNode) -> bool:
    function = site.module.enclosing(at, cst.FunctionDef)
    if function is not site.unit.node or any(
        isinstance(n, _LOOPS) for n in site.module.ancestors(at)
    ):
        return True
    callers = site.flow.references[site.unit.node]
    in_loop = any(isinstance(n, _LOOPS) for at, node in callers for n in at.ancestors(node))
    return len(callers) > 1 or in_loop


def _is_text(site: Site, at: cst.CSTNode, name: str) -> bool:
    """Whether the name is certainly a string, and not None."""
    if name.isidentifier():
        bindings = site.module.lookup(name, at)
        values = [
            site.module.code(b.value) if b.kind == "assign" and b.value else "" for b in bindings
        ]
        return bool(values) and all(_starts_as_text(value) for value in values)
    return _starts_as_text(name)


def _starts_as_text(code: str) -> bool:
    return bool(re.match(r"f?[\"']|[\w.]+ *\+ *f?[\"']", code)) and " else " not in code
