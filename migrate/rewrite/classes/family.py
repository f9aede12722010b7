"""What must hold of a ModelV1 class before it is converted, and what its members will be called."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Sequence

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.kinds import UsedUp, kinds_in
from rnn_migrate.analysis.hooks.value_graph import returned
from rnn_migrate.analysis.libraries import MODELV1_BASES, TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.models.classes import HOOKS, ProjectClass, is_static, own_attribute
from rnn_migrate.analysis.models.model import LOSS_HOOKS, Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.names import Defined
from rnn_migrate.analysis.syntax import (
    assignment,
    elements,
    index_of,
    parameters,
    string_value,
    walk,
)
from rnn_migrate.knowledge.allowed_python import SPECIAL_MEMBERS
from rnn_migrate.knowledge.rllib_names import MODELV2_MEMBERS
from rnn_migrate.rewrite.classes.methods import Role
from rnn_migrate.rewrite.classes.renaming import uses_from_outside
from rnn_migrate.rewrite.text.editing import fresh_name
from rnn_migrate.rules import codes
from rnn_migrate.rules.site import Declined

_WITH_ATTRIBUTES = re.compile(r"Namespace$|action_dist\.|distributions\.")
_MIXINS = ("abc.ABC", "typing.Generic")


def own_members(models: Sequence[Model]) -> set[str]:
    """What the classes define or assign themselves."""
    classes = {cls for model in models for cls in model.cls.lineage}
    return set[str]().union(*(cls.own_names for cls in classes))


def clashing_members(models: Sequence[Model]) -> set[str]:
    return own_members([model for model in models if model.kind == "modelv1"]) & MODELV2_MEMBERS


def member_names(models: Sequence[Model]) -> dict[str, str]:
    """New names for the classes' members, and for those that are generated, by role."""
    taken = own_members(models)

    def fresh(name: str) -> str:
        taken.add(name := fresh_name(name, taken.__contains__))
        return name

    names = {name: fresh(f"own_{name.lstrip('_')}") for name in sorted(clashing_members(models))}
    names |= {"options": "model_config", "_num_outputs": "num_outputs", "custom_stats": "metrics"}
    hooks = {
        u.node.name.value for m in models for u in m.units if isinstance(u.node, cst.FunctionDef)
    }
    hooks |= {model.hook_name for model in models if model.hook_name}
    if HOOKS[0] in hooks:
        names[HOOKS[0]] = fresh("_build_network")
    names[HOOKS[1]] = fresh("_build_flat_network" if HOOKS[0] in hooks else "_build_network")
    names["value_function"] = fresh("_build_value_branch")
    names["custom_loss"] = fresh("_add_custom_loss")
    return names | {role: fresh(role.usual_name) for role in Role}


def unreached_methods(cls: ProjectClass, models: Sequence[Model]) -> list[cst.FunctionDef]:
    reached = {unit.node for model in models for unit in model.units}
    return [method for method in cls.methods() if method not in reached]


def uses_tensorflow(model: Model, unit: Unit) -> bool:
    names = (name for _, name in model.graph.externals(unit))
    return any(library_of(name) in TENSOR_LIBRARIES or name == "rllib.linear" for name in names)


Fault = tuple[cst.CSTNode, ProjectClass | Unit, codes.Code, str]


def check(models: Sequence[Model], flow: Flow) -> Iterator[tuple[Model, Declined]]:
    """For each class, the first thing about its shape that rules cannot mend."""
    of_class = functools.cache(lambda cls: list(_class_faults(cls, models)))
    for model in (model for model in models if model.kind == "modelv1"):
        inherited = (fault for cls in model.cls.lineage for fault in of_class(cls))
        for node, place, code, message in itertools.chain(inherited, _faults(model, flow, models)):
            yield model, Declined(place.module, node, code, message)
            break


def _class_faults(cls: ProjectClass, relatives: Sequence[Model]) -> Iterator[Fault]:
    code = codes.UNSUPPORTED_CLASS
    for arg, base in cls.external_bases:
        if base not in (*MODELV1_BASES, *_MIXINS):
            yield arg, cls, code, f"the base `{cls.module.code(arg.value)}` is not in the project"
    for name in cls.members:
        if name.startswith("__") and name.endswith("__") and name not in SPECIAL_MEMBERS:
            yield cls.members[name][0].node, cls, code, f"`{name}` is overridden"
    for name in (*HOOKS, "value_function", "__init__", *LOSS_HOOKS):
        if name in cls.members and not cls.method(name):
            yield cls.members[name][-1].node, cls, code, f"`{name}` is not a plain method"
    if "__init__" in cls.members and not relatives[0].graph.is_model(cls):
        yield cls.node, cls, code, f"the mixin `{cls.name}` has its own `__init__`"
    yield from _called_from_outside(relatives[0], cls, relatives)
    yield from _patched_from_outside(relatives[0], cls)


def _faults(model: Model, flow: Flow, relatives: Sequence[Model]) -> Iterator[Fault]:
    clashing = clashing_members([model])
    for cls in model.cls.lineage if clashing else ():
        for module, use in uses_from_outside(flow.classes, cls, clashing):
            message = f"`{module.code(use)}` must be renamed, and is used outside the class"
            yield use, model.graph.unit(module, use), codes.UNSUPPORTED_CLASS, message
    if not model.hook_name and not model.has_subclasses:
        yield model.cls.node, model.cls, codes.NEVER_BUILT, "it implements neither of RLlib's hooks"
    for hook in model.inherited(model.hook_name or ""):
        yield from _hook_faults(model, flow, hook)
    yield from _state_faults(model, flow, relatives)
    yield from _loss_faults(model, flow)
    spaces = [scenario.observation for scenario in model.scenarios if scenario.observation]
    encoded = [s for s in spaces if any(leaf.kind == "MultiDiscrete" for leaf in s.leaves())]
    is_bare = all(space.kind == "MultiDiscrete" for space in encoded)  # A rule restores its shape.
    for unit, node in reads_of_flat_shape(model) if encoded else ():
        if not is_bare or own_attribute(unit.module, node) != "obs_space":
            yield (
                node,
                unit,
                codes.UNSUPPORTED_CLASS,
                "with MultiDiscrete one-hot, the flat observation is wider today",
            )


def reads_of_flat_shape(model: Model) -> Iterator[tuple[Unit, cst.CSTNode]]:
    for unit, node, name in model.attributes(model.build):
        above = unit.module.parent[node]
        part = (
            above.attr.value if isinstance(above, cst.Attribute) else string_value(index_of(above))
        )
        if (name, part) in (("obs_space", "shape"), ("input_dict", "obs")):
            yield unit, node


def _called_from_outside(
    model: Model, cls: ProjectClass, relatives: Sequence[Model]
) -> Iterator[Fault]:
    workspace = model.graph.classes.names.workspace
    for method in unreached_methods(cls, relatives):
        name, unit = method.name.value, model.graph.unit(cls.module, method)
        if name in (*HOOKS, "value_function", *LOSS_HOOKS, *MODELV2_MEMBERS):
            continue
        call = re.compile(rf"(?<!\bself)\.{name}\(")
        if uses_tensorflow(model, unit) and any(
            call.search(workspace.text(p)) for p in workspace.mentioning(name)
        ):
            yield (
                method,
                cls,
                codes.UNSUPPORTED_CLASS,
                f"other code calls `{name}` to extend the model's graph",
            )


def _patched_from_outside(model: Model, cls: ProjectClass) -> Iterator[Fault]:
    classes, store = model.graph.classes, re.compile(rf"{cls.name}\.(\w+) *=[^=]")
    workspace = classes.names.workspace
    stored = {n for p in workspace.mentioning(cls.name) for n in store.findall(workspace.text(p))}
    for module, use in uses_from_outside(classes, cls, stored):
        target, value = assignment(module.enclosing(use, cst.Assign)) or (None, None)
        meaning = classes.names.resolve(module, value) if value else None
        is_function = isinstance(value, cst.Lambda) or getattr(meaning, "functions", None)
        is_taken = model.kind == "modelv1" and use.attr.value in MODELV2_MEMBERS
        if target is use and (is_function or is_taken or cls.method(use.attr.value)):
            what = "ModelV2's member" if is_taken else "the method"
            message = f"{what} `{module.code(use)}` is set outside the class"
            yield use, model.graph.unit(module, use), codes.UNSUPPORTED_CLASS, message


def _hook_faults(model: Model, flow: Flow, hook: Unit) -> Iterator[Fault]:
    method = hook.node
    assert isinstance(method, cst.FunctionDef)
    name = method.name.value
    if is_static(method) or len(parameters(method)) < 4:
        yield method, hook, codes.NEVER_BUILT, f"`{name}` does not take the hook's three arguments"
    results = returned(hook.module, method)
    if not results and not model.abstract:
        yield method, hook, codes.NEVER_BUILT, f"`{name}` returns nothing"
    for result in results:
        value = hook.module.only_value(result) or result
        is_tensor = isinstance(value, cst.BinaryOperation) and not elements(value.left)
        if is_tensor or len(elements(value) or "..") != 2:
            yield (
                result,
                hook,
                codes.NEVER_BUILT,
                f"`{name}` must return the outputs and the last layer",
            )
        elif not model.abstract and not flow.is_symbolic(
            hook.module, (elements(value) or [value])[0]
        ):
            if not model.built_in_base:
                yield result, hook, codes.UNTRACKED, "the outputs cannot be traced to an input"


def _state_faults(model: Model, flow: Flow, relatives: Sequence[Model]) -> Iterator[Fault]:
    for unit, node, name in model.attributes(model.build):
        is_written = unit.module.is_target(node)
        if not model.recurrent and not model.abstract:
            if name in ("seq_lens", "state_in") and not _is_passed_through(unit, node):
                yield (
                    node,
                    unit,
                    codes.UNSUPPORTED_STATE,
                    f"`{name}` is used, but `state_out` is never set",
                )
        elif name == "state_out" and is_written and _is_optional(unit, node):
            yield node, unit, codes.UNSUPPORTED_STATE, "the class has state under some options only"
    lineage = set(model.cls.lineage)
    if not model.recurrent and any(other.recurrent and other.cls in lineage for other in relatives):
        yield (
            model.cls.node,
            model.cls,
            codes.UNSUPPORTED_STATE,
            "it has no state, but its base class has",
        )
    if model.recurrent and any(scenario.config.get("use_lstm") for scenario in model.scenarios):
        yield (
            model.cls.node,
            model.cls,
            codes.UNSUPPORTED_STATE,
            "`use_lstm` is set on a class with its own state",
        )


def _is_passed_through(unit: Unit, node: cst.CSTNode) -> bool:
    """Handed to a built-in network or to the base constructor, where it is not converted."""
    call = unit.module.parent[unit.module.parent[node]]
    name = unit.module.code(call.func) if isinstance(call, cst.Call) else ""
    return name.endswith(("Network", "__init__"))


def _is_optional(unit: Unit, target: cst.CSTNode) -> bool:
    module = unit.module
    _, value = assignment(module.parent[module.parent[target]]) or (None, None)
    branch = module.enclosing(target, cst.If)
    if (
        not branch
        or not module.contains(unit.node, branch)
        or "state_in" in Unit(module, branch.test).words
    ):
        return False
    while isinstance(module.parent[branch], cst.If):
        branch = cst.ensure_type(module.parent[branch], cst.If)
    writes = [
        n for n in unit.nodes if own_attribute(module, n) == "state_out" and module.is_target(n)
    ]
    raises = any(isinstance(node, cst.Raise) for node in walk(branch))
    return elements(value) == [] or (len(writes) == 1 and not raises)


def _loss_faults(model: Model, flow: Flow) -> Iterator[Fault]:
    for unit, node, name in model.attributes(model.loss):
        if name in HOOKS:
            yield node, unit, codes.UNSUPPORTED_SHARING, "the loss builds the network a second time"
        if flow.holds_layers(unit.module, node) and isinstance(unit.module.parent[node], cst.Call):
            yield node, unit, codes.UNTRACKED, f"the loss calls the layer `{name}` itself"
        is_iterator = any(isinstance(v, UsedUp) for v in kinds_in(flow).of(unit.module, node))
        is_lazy = is_iterator and not isinstance(unit.module.parent[node], cst.Subscript)
        if is_lazy or flow.may_be(_is_object_with_tensors, unit.module, node):
            yield node, unit, codes.UNTRACKED, f"the object in `{name}` keeps the hook's tensors"

    for unit in (unit for unit in model.loss.units if isinstance(unit.node, cst.FunctionDef)):
        for node in unit.references:
            meaning = flow.names.resolve(unit.module, node)
            if isinstance(meaning, Defined) and meaning.bindings[0].scope is meaning.module.tree:
                if not meaning.functions and flow.is_symbolic(unit.module, node):
                    message = f"the loss reads tensors from the global `{unit.module.code(node)}`"
                    yield node, unit, codes.UNTRACKED, message


def _is_object_with_tensors(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Each pass renews the tensors in lists, tuples and dicts, and in nothing else."""
    if not isinstance(node, cst.Call):
        return False
    cls, name = flow.classes.named_by(module, node.func), flow.names.callee(module, node) or ""
    is_object = not cls.library_bases if cls else bool(_WITH_ATTRIBUTES.search(name))
    return is_object and flow.is_symbolic(module, node)
