"""What is known of a model before any of its code is converted."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.hooks.config_reads import config_reads
from rnn_migrate.analysis.hooks.flow import Flow, copied, key_of, mutated
from rnn_migrate.analysis.libraries import BUILT_IN_NETWORKS
from rnn_migrate.analysis.models.attributes import is_private
from rnn_migrate.analysis.models.chains import chains_in
from rnn_migrate.analysis.models.classes import HOOKS, is_super
from rnn_migrate.analysis.models.loss_tensors import loss_tensors
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.options import PREVIOUS_STEP
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import elements, is_name, parameters, string_value

PREVIOUS = ("prev_actions", "prev_rewards")
_INPUTS = (*PREVIOUS, "is_training")


@dataclass(frozen=True)
class Needs:
    """The machinery that converted code takes. Models that share code have the same needs."""

    slim_functions: bool = False  # slim's layers stay functions, with arguments settled at run time
    scope_initializers: bool = False  # layers ask for their scope's initializer at run time
    reuses: bool = False  # some variables may have been found again by name
    shared: bool = False  # which ones is told at run time
    cell_objects: bool = False  # no RNN is written out as a bare Keras layer
    shared_cells: bool = False  # cells share weights by the scope of their first run
    scoped: bool = False  # layers are named at run time


@dataclass(frozen=True)
class ModelFacts:
    """Strings, inputs and networks include those of the models that are nested in this one."""

    strings: frozenset[str]  # which are all the options that it can read by name
    inputs: tuple[str, ...]  # the keys of the input dict that it reads, besides "obs"
    changes_inputs: bool  # it writes into the input dict
    kept_attributes: frozenset[str]  # those that it sets, and that other code may read
    attributes_read: frozenset[str]
    loss_tensors: Mapping[str, bool]  # the attributes that carry them, and if each always does
    holds_layers: bool  # in attributes, or in networks whose variables repeat their names
    built_in_networks: frozenset[str]  # RLlib's own, as bases or as parts
    nests_networks: bool
    needs: Needs


def facts_of(model: Model, group: Sequence[Model], flow: Flow, needs: Needs) -> ModelFacts:
    nested = [model]
    for outer in nested:
        nested += [other for other in group if other.cls in outer.parts and other not in nested]
    hooks = (hook.node for part in nested for hook in part.inherited(HOOKS[0]))
    given = {parameters(cst.ensure_type(hook, cst.FunctionDef))[1] for hook in hooks}
    used = {name for part in nested for _, _, name in part.build.externals()}
    used |= {part.built_in_base or "" for part in nested}
    networks = {n for n in BUILT_IN_NETWORKS for name in used if f"{name}.".startswith(f"{n}.")}
    strings = frozenset().union(*(part.build.strings for part in nested))
    if any(any(config_reads(flow).whole_reads(u)) for part in nested for u in part.build.units):
        strings |= {"use_lstm", "free_log_std"}
    may_be_on = True in model.options.lstm_use_prev_action_reward or any(
        PREVIOUS_STEP in unit.words
        or any(is_name(arg.keyword, PREVIOUS_STEP) for call in unit.calls for arg in call.args)
        for part in nested
        for unit in part.units
    )
    keys = {*strings, *(PREVIOUS if "rllib.LSTM" in networks and may_be_on else ())}
    if any(name == "input_dict" for _, _, name in model.attributes(model.loss)):
        keys |= model.loss.strings
    reads_any = any(_reads_any_key(part, flow) for part in nested)
    written = [at for at in model.attributes(model.build) if at[0].module.is_target(at[1])]
    unrolled = {c.attribute for unit in model.build.units for c in chains_in(model, unit)}
    written = [at for at in written if at[2] not in unrolled]
    return ModelFacts(
        strings=strings,
        inputs=tuple(key for key in _INPUTS if reads_any or key in keys),
        changes_inputs=not given.isdisjoint(_changed_containers(model, flow)),
        kept_attributes=frozenset(name for _, _, name in written if not is_private(model, name)),
        attributes_read=frozenset(_attributes_read(model)),
        loss_tensors=loss_tensors(model, flow),
        holds_layers=any(flow.holds_layers(unit.module, node) for unit, node, _ in written)
        or any(name.startswith("tf.keras.applications.") for name in used),
        built_in_networks=frozenset(networks),
        nests_networks=bool(networks or model.parts),
        needs=needs,
    )


def _reads_any_key(model: Model, flow: Flow) -> bool:
    """Whether the input dict is used otherwise than by a literal key, wherever it goes."""
    for unit in model.build.units:
        module = unit.module
        for node in unit.references:
            if _hands_on(flow, module, node) or module.is_target(node):
                continue
            if flow.may_be_hooks_input(module, node):
                mapping, key = _lookup(module, node)
                if mapping is not node or not (
                    string_value(key) or flow.names.external(module, key)
                ):
                    return True
    return False


def _lookup(module: Module, node: cst.CSTNode) -> tuple[cst.CSTNode | None, cst.CSTNode | None]:
    above = module.parent[node]
    if isinstance(above, cst.ComparisonTarget) and isinstance(above.operator, (cst.In, cst.NotIn)):
        return node, cst.ensure_type(module.parent[above], cst.Comparison).left
    return key_of(module.parent[above] if isinstance(above, cst.Attribute) else above) or (
        None,
        None,
    )


def _hands_on(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    """Whether the value goes whole to where it is followed, or to what reads only known keys."""
    above = module.parent[node]
    if node in copied(copy := module.parent[above]):
        return _hands_on(flow, module, copy)
    if not isinstance(above, cst.Arg) or above.star:
        return isinstance(above, cst.Assign) and not elements(above.targets[0].target)
    func = getattr(module.parent[above], "func", above)
    is_rllibs = (flow.names.external(module, func) or "").startswith(("rllib.", "builtins.print"))
    is_inherited = isinstance(func, cst.Attribute) and func.attr.value in (*HOOKS, "__init__")
    return is_rllibs or is_inherited or flow.is_followed(module, func)


def _changed_containers(model: Model, flow: Flow) -> Iterator[cst.CSTNode]:
    for unit in model.build.units:
        for changed in filter(None, (mutated(unit.module, node) for node in unit.nodes)):
            yield from (value for _, value in flow.candidates(unit.module, changed))


def _attributes_read(model: Model) -> Iterator[str]:
    for reach in (model.build, model.loss):
        found = model.attributes(reach)
        yield from (name for unit, node, name in found if not unit.module.is_target(node))
    for unit in model.units:
        for node in unit.references:
            if isinstance(node, cst.Attribute) and node.attr.value == "value_function":
                is_rllibs = is_super(node.value) and node not in model.build.targets
                if is_rllibs or model.graph.classes.names.external(unit.module, node):
                    yield "last_layer"  # RLlib's own value head stood on it.
