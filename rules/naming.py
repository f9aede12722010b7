"""Layer names. TensorFlow 1 scoped them; Keras needs each to be unique in the whole model."""

from __future__ import annotations

import re

import libcst as cst

from rnn_migrate.analysis.syntax import literal
from rnn_migrate.rules.arguments import Arguments, call_text
from rnn_migrate.rules.site import Site, as_operand

_LOOPS = (cst.For, cst.While, cst.ListComp, cst.GeneratorExp, cst.Lambda)
# The names that Keras gives to unnamed layers, in an order that depends on the process.
_KINDS = (
    r"dense|(?:separable_)?conv\dd(?:_transpose)?|(?:batch|layer)_normalization"
    r"|lstm|gru|(?:simple_)?rnn|embedding|input"
)
_AUTOMATIC = re.compile(rf"[\"']({_KINDS})(_[\d{{%].*|_?[\"'].*)")


def layer_name(site: Site, at: cst.CSTNode, name: str | None, default: str) -> str | None:
    """The `name=` for a layer with weights."""
    group = site.group
    if "scoped" in group.features:
        group.layer_names.append(name or default)
        quoted = f'"{default}"'
        is_certain = name and _is_text(site, at, name)
        return call_text(
            site.helper("scoped"), *filter(None, [name]), default=None if is_certain else quoted
        )
    if name is None:
        meet(site, f"unnamed {default}")
        return None
    if automatic := _AUTOMATIC.match(name):
        meet(site, f"named {automatic[1]}")
    meet(site, "named layer")
    blocks = (block for block in site.module.ancestors(at) if isinstance(block, cst.With))
    in_scope = any(
        site.callee(item.item) == "tf.variable_scope" for b in blocks for item in b.items
    )
    if in_scope or name in group.layer_names or _repeats(site, at, name):
        group.require("scoped")
    group.layer_names.append(name)
    if all(model.recurrent for model in site.models):
        return name
    # A feed-forward class may be built twice, the second time as the value network.
    prefix = site.scope_parameter() if _is_text(site, at, name) else None
    if prefix is None:
        group.require("scoped")
    is_concatenation = re.fullmatch(r"[\"'][^\"']*[\"'] *[+%] *([\w.()]+|\([\w +]+\))", name)
    return f"{prefix} + {name if is_concatenation else as_operand(name)}" if prefix else name


def name_for_unnamed(site: Site, at: cst.CSTNode, layer_class: str) -> str | None:
    """The `name=` for a Keras layer that had none, where another may take its automatic one."""
    kind = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\dD)(?=[A-Z])", "_", layer_class).lower()
    if kind == "input" or not re.fullmatch(_KINDS, kind):
        return None
    # A default of its own leaves the numbering of TensorFlow 1's unnamed layers as it was.
    return layer_name(site, at, None, f"keras_{kind}" if "scoped" in site.group.features else kind)


def label(site: Site, at: cst.CSTNode, name: str | None) -> str | None:
    """The `name=` for a layer without weights, where TensorFlow 1 allowed duplicates."""
    if name is None or "scoped" in site.group.features:
        return name and layer_name(site, at, name, "layer")
    is_simple = isinstance(literal(name), str) and not _AUTOMATIC.match(name)
    if not is_simple or name in site.group.layer_names or _repeats(site, at, name):
        return None
    if not all(model.recurrent for model in site.models) and site.scope_parameter() is None:
        return None
    site.group.layer_names.append(name)
    prefix = None if all(model.recurrent for model in site.models) else site.scope_parameter()
    return f"{prefix} + {name}" if prefix else name


def legacy_name(arguments: Arguments, key: str, default: str) -> str | None:
    """Takes the name and `reuse` of a layer whose variables came from `get_variable`."""
    site, name, reuse = arguments.site, arguments.optional(key), arguments.certain("reuse")
    site.require_construction(arguments.call)
    if reuse not in (None, False):
        site.group.require("scoped", "shared")
        site.group.met.add("reuse")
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
    if "shared" in site.group.features or in_policies_scope:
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


def meet(site: Site, what: str) -> None:
    """Records something that is harmless alone, and turns scoped names on if it now clashes."""
    met = site.group.met
    met.add(what)
    kind = what.rpartition(" ")[2]
    if {"named layer", "scope around a call"} <= met or {f"named {kind}", f"unnamed {kind}"} <= met:
        site.group.require("scoped")


def _repeats(site: Site, at: cst.CSTNode, name: str) -> bool:
    """Whether one spelled-out name may be given to several layers."""
    return isinstance(literal(name), str) and may_run_twice(site, at)


def may_run_twice(site: Site, at: cst.CSTNode) -> bool:
    function = site.module.enclosing(at, cst.FunctionDef)
    if function is not site.unit.node or any(
        isinstance(n, _LOOPS) for n in site.module.ancestors(at)
    ):
        return True
    callers = {
        n for model in site.models for n, to in model.build.targets.items() if site.unit in to
    }
    modules = {unit.module for model in site.models for unit in model.units}
    in_loop = any(isinstance(n, _LOOPS) for m in modules for c in callers for n in m.ancestors(c))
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
