"""Layer names. TensorFlow 1 scoped them; Keras needs each to be unique in the whole model."""

from __future__ import annotations

import json
import keyword
import re

import libcst as cst

from rnn_migrate.analysis.syntax import (
    block_statements,
    elements,
    literal,
    parameters,
    sole_statement,
    walk,
)
from rnn_migrate.rules.arguments import Arguments, call_text
from rnn_migrate.rules.scopes.resolution import Prefix
from rnn_migrate.rules.site import Site, as_operand
from rnn_migrate.rules.tf1.untrained_weights import freezes_shared_layers

POLICY_SHARING = "<_shared>"  # the generated member with the layers that policies have in common
_LOOPS = (cst.For, cst.While, cst.ListComp, cst.GeneratorExp, cst.Lambda)
# The names that Keras gives to unnamed layers, in an order that depends on the process.
AUTOMATIC = re.compile(
    r"(dense|(?:separable_)?conv\dd(?:_transpose)?|(?:batch|layer)_normalization"
    r"|lstm|gru|(?:simple_)?rnn|embedding|input|weight)(_\d+)?"
)
_CONCATENATION = re.compile(
    r"[\"'][^\"']*[\"'] *[+%] *([\w.()]+|\([\w +]+\))|[\w.]+ *\+ *[\"']\w*[\"']"
)


def layer_name(site: Site, at: cst.CSTNode, name: str | None, default: str) -> str | None:
    """The `name=` for a layer with weights."""
    if site.needs.scoped:
        site.group.layer_names.add(name or default)
        fallback = None if name and _is_text(site, at, name) else f'"{default}"'
        return call_text(site.helper("scoped"), *filter(None, [name]), default=fallback)
    resolution = site.group.resolution
    if name is None and at in resolution.numbers and resolution.is_shared(at):
        stem = f"{default}_{resolution.numbers[at]}" if resolution.numbers[at] else default
        loop = resolution.loops.get(at)
        name = f'"{stem}/%d" % {site.counter_of(loop)}' if loop else f'"{stem}"'
    if name is None:
        return None
    if at not in resolution.prefixes:
        return call_text(site.helper("numbered"), name)
    full = prefixed(site, resolution.prefixes[at], name)
    return f"{as_operand(name)} and {full}" if full != name and at in resolution.optional else full


def prefixed(site: Site, prefix: Prefix, name: str) -> str:
    """Code for `name` with the prefix, as one string literal as far as that goes."""
    if prefix == Prefix():
        return name
    terms, text = [site.group.resolution.scope.name] if prefix.from_parameter else [], ""
    for scope in prefix.scopes:
        if not isinstance(scope, str):
            terms += [*_quoted(text), _term(site.code(scope))]
        text = f"{text}{scope}/" if isinstance(scope, str) else "/"
    if not text and name != '""':
        return " + ".join([*terms, _term(name)])
    if isinstance(own := literal(name), str):
        return " + ".join([*terms, *_quoted(text + own)])
    if name[0] in "\"'" and name[1] != name[0] and re.fullmatch(r"[\w/.-]+", text):
        if _term(name) == name:
            return " + ".join([*terms, name[0] + text + name[1:]])
    return " + ".join([*terms, *_quoted(text), _term(name)])


def _quoted(text: str) -> list[str]:
    return [json.dumps(text, ensure_ascii=False)] if text else []


def _term(code: str) -> str:
    return code if _CONCATENATION.fullmatch(code) else as_operand(code)


def keras_kind(keras_class: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\dD)(?=[A-Z])", "_", keras_class).lower()


def name_for_unnamed(site: Site, at: cst.CSTNode, layer_class: str) -> str | None:
    """The `name=` for a Keras layer that had none, where another may take its automatic one."""
    kind = keras_kind(layer_class)
    if kind == "input" or not AUTOMATIC.fullmatch(kind) or not site.needs.scoped:
        return None
    # A default of its own leaves the numbering of TensorFlow 1's unnamed layers as it was.
    return layer_name(site, at, None, f"keras_{kind}")


def label(site: Site, at: cst.CSTNode, name: str | None) -> str | None:
    """The `name=` for a layer without weights, where TensorFlow 1 allowed duplicates."""
    if name is None or site.needs.scoped:
        return name and layer_name(site, at, name, "layer")
    text, taken = literal(name), site.group.layer_names
    if not isinstance(text, str) or AUTOMATIC.fullmatch(text) or text in taken:
        return None
    is_hook = not site.flow.references[site.unit.node] and site.may_take_scope
    is_nested = any(model.parts for model in site.group.models)
    if may_run_twice(site, at) or is_nested or not is_hook:
        return None
    taken.add(text)
    return f"{site.scope_parameter()} + {name}" if site.is_built_twice else name


def legacy_name(arguments: Arguments, key: str, default: str) -> str | None:
    """Takes the name and `reuse` of a layer whose variables came from `get_variable`."""
    site, name, reuse = arguments.site, arguments.optional(key), arguments.certain("reuse")
    site.require_construction(arguments.call)
    if reuse not in (None, False) and name is None:
        assert site.needs.shared  # Under `reuse`, an unnamed layer is the first of its kind.
        flag, name = arguments.node("reuse"), f'"{default}"'
        if flag and arguments.literal("reuse") is not True and not site.external(flag):
            name += f" if {site.code(flag)} else None"
    arguments.drop("reuse")
    return layer_name(site, arguments.call, name, default)


def sharing(site: Site, at: cst.CSTNode, layer: str) -> str:
    """The layer to call, for one whose variables TensorFlow 1 would have shared by name."""
    resolution = site.group.resolution
    in_policies_scope = any(
        isinstance(above, cst.With) and opens_policies_scope(site, above)
        for above in site.module.ancestors(at)
    )
    if in_policies_scope and not site.needs.scoped and freezes_shared_layers(site):
        layer = f"{site.helper('frozen')}({layer})"
    if at in resolution.hoisted:
        statement, name = resolution.hoisted[at]
        wish = re.sub(r"\W+", "_", name.rpartition("/")[2]).removesuffix("_0")
        is_usable = wish.isidentifier() and not keyword.iskeyword(wish)
        key = name, layer.partition("(")[0]  # A layer and its normalizer come from one call.
        return site.variable_before(statement, key, wish if is_usable else "shared_layer", layer)
    if at in resolution.looked_up:
        return call_text(site.helper("reused"), resolution.store.name, layer)
    if at in resolution.made_once:
        return layer
    if at in resolution.of_policies:
        scope, own = resolution.of_policies[at]
        model = parameters(cst.ensure_type(site.unit.node, cst.FunctionDef))[0].name
        if resolution.has_one_policy:
            return call_text(site.helper("reused"), site.member(model, POLICY_SHARING), layer)
        whole = None if resolution.prefixes[at] == scope else prefixed(site, scope, site.code(own))
        method = "share_conv" if "conv" in site.callee(at) else "share"
        return call_text(f"{site.member(model, POLICY_SHARING)}.{method}", layer, key=whole)
    return f"{site.helper('shared')}({layer})" if site.needs.shared or in_policies_scope else layer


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


def may_run_twice(site: Site, at: cst.CSTNode) -> bool:
    function = site.module.enclosing(at, cst.FunctionDef)
    if function is not site.unit.node or any(
        isinstance(n, _LOOPS) for n in site.module.ancestors(at)
    ):
        return True
    callers = site.flow.references[site.unit.node]
    in_loop = any(isinstance(n, _LOOPS) for at, node in callers for n in at.ancestors(node))
    return len(callers) > 1 or in_loop


def counts_up(site: Site, name: cst.CSTNode) -> cst.For | None:
    """The loop directly around `name`, if its counter is a part of it."""
    module, loop = site.module, site.module.enclosing(name, cst.For)
    if not loop or next(n for n in module.ancestors(name) if isinstance(n, _LOOPS)) is not loop:
        return None
    for part in walk(spelled_in_loop(site, name)):
        is_whole = isinstance(module.parent[part], cst.Arg | cst.FormattedStringExpression)
        is_whole |= isinstance(getattr(module.parent[part], "left", None), cst.SimpleString)
        if is_whole and isinstance(part, cst.Name) and _is_counter(site, loop, part):
            return loop
    return None


def spelled_in_loop(site: Site, name: cst.CSTNode) -> cst.CSTNode:
    """The value of a variable that each round of the loop around it sets, or else `name`."""
    module, loop = site.module, site.module.enclosing(name, cst.For)
    value = module.only_value(name)
    line = value and module.enclosing(value, cst.SimpleStatementLine)
    return value if value and line and loop and module.parent[line] is loop.body else name


def _is_counter(site: Site, loop: cst.For, name: cst.Name) -> bool:
    """The loop's own, or a variable that each of its rounds adds one to."""
    module = site.module
    counters: dict[str, list[cst.BaseExpression]]
    counters = {"builtins.range": [loop.target], "builtins.enumerate": elements(loop.target) or []}
    if any(name.deep_equals(own) for own in counters.get(site.callee(loop.iter), [])[:1]):
        return True
    stores = [b.node for b in module.lookup(name.value, name) if module.contains(loop, b.node)]
    steps = (sole_statement(line) for line in block_statements(loop.body))
    return not any(isinstance(node, cst.Continue) for node in walk(loop)) and any(
        isinstance(step, cst.AugAssign)
        and [step.target] == stores
        and re.fullmatch(r"\w+ *\+= *1", module.code(step))
        for step in steps
    )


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
