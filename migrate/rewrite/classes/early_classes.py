"""What an early ModelV2 class needs besides its converted methods."""

from __future__ import annotations

import re
from collections.abc import Callable

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, key_of
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Reach
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import (
    assignment,
    block_statements,
    is_docstring,
    is_name,
    parameters,
    string_value,
)
from rnn_migrate.knowledge.releases import ignores_use_lstm_for_modelv2
from rnn_migrate.knowledge.rllib_names import MOVED
from rnn_migrate.rewrite.classes.columns import columns_among, renaming_lines, view_lines
from rnn_migrate.rewrite.classes.methods import Role, training_flag_method, variables_method
from rnn_migrate.rewrite.engine.converter import Vocabulary
from rnn_migrate.rewrite.text import editing
from rnn_migrate.rewrite.text.imports import Imports
from rnn_migrate.rewrite.text.legacy_bindings import works_today
from rnn_migrate.rules import codes
from rnn_migrate.rules.site import Declined, Group

_MAKE_LAYERS = ("tf.keras.layers.", "tf.keras.Sequential", "tf.keras.Model")
_KEEPS = re.compile(r"(?m)^\s*(\w+)(?:\[.*\])?(?: *\+?= |\.(?:append|extend|update)\()")


def assemble(
    model: Model,
    group: Group,
    words: Vocabulary,
    imports_of: Callable[[Module], Imports],
    all_edits: dict[Module, dict[cst.CSTNode, editing.Edit]],
) -> None:
    _check(model)
    cls, module = model.cls, model.cls.module
    imports, edits = imports_of(module), all_edits.setdefault(module, {})
    inside = {node: edits.pop(node) for node in list(edits) if module.contains(cls.node, node)}
    for arg, name in cls.external_bases:
        if name in MOVED and isinstance(base := imports.respell(arg.value, MOVED[name]), str):
            inside[arg.value] = cst.Name(base)
    node = cst.ensure_type(editing.replace_nodes(module, cls.node, inside), cst.ClassDef)
    node = _with_loss_columns(model, imports, node)
    added: list[str] = []
    if "forward" in cls.members and _reads_training_flag(model):
        added += training_flag_method(imports, f"self.{words.members[Role.IS_TRAINING]}")
    family = (other for other in group.models if other.cls in cls.lineage)
    listing = [other for other in family if _lists_variables_wrongly(other, group)]
    if listing == [model] and not cls.owner_of("variables"):  # or it inherits the method
        added += variables_method(imports, _only_keras_model(model, group))
    if added:
        methods = editing.parse_lines(module, added, 1)
        body, _ = editing.attach_comments([*node.body.body, *methods])
        node = node.with_changes(body=node.body.with_changes(body=body))
    edits[cls.node] = node


def _with_loss_columns(model: Model, imports: Imports, node: cst.ClassDef) -> cst.ClassDef:
    cls, loss = model.cls, model.cls.method("custom_loss")
    if not loss or len(parameters(loss)) != 3:
        return node
    keys = columns_among(Reach(model.graph, cls, model.inherited("custom_loss")).strings)
    first = renaming_lines(imports, keys, parameters(loss)[2].name.value)
    last = view_lines(imports, keys, "self.")
    if last and not cls.method("__init__"):
        message = "its loss reads columns that today's RLlib must be asked for in an `__init__`"
        raise Declined(cls.module, loss, codes.UNSUPPORTED_CLASS, message)

    def extended(member: cst.CSTNode) -> cst.CSTNode:
        if not isinstance(member, cst.FunctionDef):
            return member
        lines: list[cst.CSTNode] = list(block_statements(member.body))
        if member.name.value == "custom_loss" and first:
            at = int(is_docstring(lines[0]))
            lines[at:at] = editing.parse_lines(cls.module, first, 2)
        elif member.name.value == "__init__" and last:
            lines += editing.parse_lines(cls.module, last, 2)
        else:
            return member
        return member.with_changes(body=member.body.with_changes(body=lines))

    return node.with_changes(body=node.body.with_changes(body=list(map(extended, node.body.body))))


def _reads_training_flag(model: Model) -> bool:
    lookups = (key_of(node) for unit in model.build.units for node in unit.nodes)
    return any(string_value(key) == "is_training" for _, key in filter(None, lookups))


def _holders(model: Model, group: Group) -> set[str]:
    held = (item for item in model.attributes(model.build) if item[0].module.is_target(item[1]))
    return {name for unit, node, name in held if group.flow.holds_layers(unit.module, node)}


def _only_keras_model(model: Model, group: Group) -> str | None:
    """The attribute that holds every variable, if one does."""
    name, *others = _holders(model, group) or [""]
    made = {group.flow.names.callee(*at) for at in group.flow.assigned_to(name, [model])}
    has_more = any(used.lower().endswith("variable") for _, _, used in model.build.externals())
    is_all = made == {"tf.keras.Model"} and not (others or has_more or model.has_subclasses)
    return f"self.{name}" if is_all else None


def _lists_variables_wrongly(model: Model, group: Group) -> bool:
    """With several Keras objects as attributes, one may hold another or repeat its names."""
    nests = any(
        "applications" in name or (name == "tf.keras.Sequential" and not _is_kept(unit.module, at))
        for unit, at, name in model.build.externals()
    )
    holders = _holders(model, group)
    is_tangled = len(holders) > 1 and not _are_apart(model, group.flow, holders)
    return is_tangled or nests


def global_layers(model: Model) -> str | None:
    """A global or a class attribute that it reads, and that holds layers made on import."""
    graph = model.graph
    words = set().union(*(unit.words for unit in model.build.units if _is_function(unit.node)))
    bodies = [(module, module.tree.body) for module in model.modules]
    for module, body in (*bodies, *((cls.module, cls.node.body.body) for cls in model.cls.lineage)):
        for line in (s for s in body if not isinstance(s, cst.ClassDef | cst.FunctionDef)):
            unit = graph.unit(module, line)
            callees = (graph.classes.names.callee(module, call) or "" for call in unit.calls)
            if any(name.startswith(_MAKE_LAYERS) for name in callees):
                names = _KEEPS.findall(module.code(line))
                if name := next((name for name in names if name in words), None):
                    return name
    return None


def _is_function(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.FunctionDef | cst.ClassDef)


def _are_apart(model: Model, flow: Flow, holders: set[str]) -> bool:
    """Whether each is a model whose layers are made in sight, and for it alone."""
    layers: list[cst.CSTNode] = []
    made = {name: flow.assigned_to(name, [model]) for name in holders}
    nested = {
        name
        for name, values in made.items()
        if len(values) == 1 and _is_a_model_of_its_own(model, flow, *values[0])
    }
    own = [made[name] for name in holders - nested]
    fed = (at for values in own for value in values for at in flow.origins(*value))
    if nested and any(own_attribute(*at) in nested for at in fed):
        return False
    for values in own if len(own) > 1 else ():
        if [flow.names.callee(*at) for at in values] != ["tf.keras.Model"]:
            return False
        for module, node in set(flow.origins(*values[0])):
            if not isinstance(node, cst.Call):
                continue
            name = flow.names.callee(module, node) or flow.names.callee(module, node.func) or ""
            if not name and not is_name(getattr(node.func, "attr", None), "get", "format"):
                return False
            if name.startswith("tf.keras.layers.") and not name.endswith(".Input"):
                layers.append(node)
    return len(set(layers)) == len(layers)


def _is_a_model_of_its_own(model: Model, flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """RLlib asks a nested model for its variables, so that class answers for them."""
    if not isinstance(node, cst.Call) or global_layers(model):
        return False
    cls = flow.classes.named_by(module, node.func)
    given = (arg.value for arg in node.args)
    is_given_layers = any(flow.holds_layers(module, v) or is_name(v, "self") for v in given)
    return bool(cls and model.graph.is_model(cls)) and not is_given_layers


def _is_kept(module: Module, callee: cst.CSTNode) -> bool:
    """Whether what it makes goes straight into an attribute."""
    target, _ = assignment(module.parent[module.parent[module.parent[callee]]]) or (None, None)
    return bool(own_attribute(module, target))


def own_options(model: Model) -> list[cst.Param]:
    """The constructor's parameters past RLlib's five, which custom options now also set."""
    constructors = (
        cst.ensure_type(unit.node, cst.FunctionDef) for unit in model.inherited("__init__")
    )
    return [p for init in constructors for p in (*parameters(init)[6:], *init.params.kwonly_params)]


def _check(model: Model) -> None:
    cls = model.cls
    for arg, name in cls.external_bases:
        if name.startswith("rllib.") and name not in MOVED and not works_today(f"ray.{name}"):
            message = f"the base `{cls.module.code(arg.value)}` is gone"
            raise Declined(cls.module, arg, codes.UNSUPPORTED_CLASS, message)
    spaces = (scenario.observation for scenario in model.scenarios if scenario.observation)
    if any(leaf.kind == "MultiDiscrete" for space in spaces for leaf in space.leaves()):
        message = (
            "its MultiDiscrete observation is one-hot today, and the class reads the space itself"
        )
        raise Declined(cls.module, cls.node, codes.UNSUPPORTED_CLASS, message)
    is_unwrapped = ignores_use_lstm_for_modelv2(model.origin.version)
    if is_unwrapped and any(scenario.config.get("use_lstm") for scenario in model.scenarios):
        message = "its Ray ignored `use_lstm` for a ModelV2, and today's would add an LSTM"
        raise Declined(cls.module, cls.node, codes.UNSUPPORTED_STATE, message)
    options = {key for config in model.configs for key in config.get("custom_options", ())}
    for parameter in own_options(model):
        if parameter.name.value in options and parameter in cls.module.parent:
            message = (
                f"today the custom option {parameter.name.value!r} would also set this parameter"
            )
            raise Declined(cls.module, parameter, codes.UNSUPPORTED_CLASS, message)
