"""Holds the Python that no other rule has taken to knowledge/allowed_python.py."""

from __future__ import annotations

import re

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.kinds import Holder, Kinds, Value, kinds_in
from rnn_migrate.analysis.hooks.library_kinds import DIMENSIONS, EACH, SIZES, SOME, TENSORS
from rnn_migrate.analysis.hooks.shown import is_only_shown
from rnn_migrate.analysis.hooks.sizes import shapes_behind
from rnn_migrate.analysis.hooks.uses import USERS, Used, uses_in
from rnn_migrate.analysis.models.classes import ProjectClass
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import walk
from rnn_migrate.knowledge.allowed_python import (
    DEEP_USES,
    OF_CONTAINERS,
    OF_DIMENSIONS,
    SAFE_TO_SHOW,
    SAFE_USES,
    SYNTAX,
    WEIGHTS,
    Kind,
    Use,
)
from rnn_migrate.knowledge.modelv2_names import LOSES_IS_TRAINING
from rnn_migrate.rules import codes
from rnn_migrate.rules.python.graph_mode import left_the_graph
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "allow-list",
    "A use of a tensor, size, layer, scope or space that is not known to be safe declines.",
    before="x = x if x.shape[1] % 2 else -x",
    after="",
    portable=True,
    is_last=True,
)

_CODE = (cst.BaseStatement, cst.BaseSmallStatement, cst.BaseExpression)
# Sizes in a list.
_AS_SHAPES: dict[Value, Value] = dict.fromkeys(DIMENSIONS, Kind.SHAPE)
_AS_SHAPES[Kind.ANY_SIZE] = Kind.WHOLE_SHAPE
_OF_MODELV1 = (Kind.VARIABLE, Kind.VARIABLE_TYPE, Kind.MODEL, Kind.SCOPE, Kind.INITIALIZER)
_ORIGINAL_SPACE = r"\(?.original_space. (not )?in dir\([\w.]+\)\)?"
_ADVICE: dict[str, str] = {
    Use.EQUAL: "; write `tf.equal`, `is`, or compare `as_list()`",
    Use.KEY: "; look up its `id`",
    Use.TRUTH: "; test its `.value`",
}


@RULE.on_unit
def check_syntax(site: Site, unit: Unit) -> None:
    for kind, node in {type(node): node for node in unit.nodes}.items():
        if kind is cst.Asynchronous or (kind.__name__ not in SYNTAX and issubclass(kind, _CODE)):
            site.decline(node, codes.PLAIN_PYTHON, f"Python's `{kind.__name__}` is not followed")


@RULE.on_node(cst.For, cst.CompFor, cst.AsName)
def check_target(site: Site, node: cst.For | cst.CompFor | cst.AsName) -> None:
    target = node.name if isinstance(node, cst.AsName) else node.target
    if any(isinstance(part, cst.Attribute) for part in walk(target)):
        site.decline(target, codes.PLAIN_PYTHON, "what is stored in this way is not followed")


@RULE.on_node(*USERS)
def check_uses(site: Site, node: cst.CSTNode) -> None:
    for used in uses_in(site.flow, site.module, node):
        # The first answer is quick, and nearly always enough.
        if used.use is Use.PASS or not _at_fault(site, node, used, kinds_in(site.flow)):
            continue
        if kind := _at_fault(site, node, used, kinds_in(site.flow, in_order=True)):
            use = used.use if isinstance(used.use, Use) else f"`{used.use.replace('=', ' =')}`"
            subject = " ".join(site.module.code(used.value).split())
            message = f"`{subject:.60}` holds {kind.value}, and {use} may come out otherwise today"
            site.decline(used.value, codes.PLAIN_PYTHON, message + _ADVICE.get(use, ""))


def _at_fault(site: Site, node: cst.CSTNode, used: Used, kinds: Kinds) -> Kind | None:
    """The kind of value, among those that it may be, for which this use is not listed."""
    module, use = site.module, used.use
    values = kinds.of(module, used.value, *[EACH] * used.of_items)
    if use in DEEP_USES and any(isinstance(value, Holder) for value in values):
        values = values | {_AS_SHAPES.get(v, v) for v in kinds.of(module, used.value, SOME)}
    if Kind.STATE in values and not any("LSTM" in name for name in site.group.library_names):
        values = values - {Kind.STATE} | {Kind.TENSOR}
    found = [kind for kind in Kind if kind in values] if values else []
    if not TENSORS.isdisjoint(found):  # What is computed from a tensor and a size is a tensor.
        found = [kind for kind in found if kind not in SIZES]
    faults = [kind for kind in found if not _is_safe(kind, use) and _has_changed(site, node, kind)]
    if not faults:
        return None
    if use in OF_DIMENSIONS and DIMENSIONS.issuperset(faults):
        is_kept = site.flow.may_come_from(_reads_dimensions, module, used.value)
        if is_kept or any(shapes_behind(site.flow, module, used.value)):
            return None
    if not use.startswith("."):
        return None if _cannot_matter(site, node, use) else faults[0]
    if use == ".is_training" and faults == [Kind.BATCH] and _had_lost_is_training(site):
        return None
    # A member shows which of several things the value is.
    is_of_another = len(faults) < len(found) or any(isinstance(v, ProjectClass) for v in values)
    is_of_container = use in OF_CONTAINERS and faults[0] is not Kind.BATCH
    if is_of_another or is_of_container or any(_has_field(value, use) for value in values):
        return None
    if faults[0] is Kind.LAYER and use in WEIGHTS and not site.runs_at_construction:
        return None
    may_show = use in SAFE_TO_SHOW.get(faults[0], ())
    return None if may_show and is_only_shown(site.flow, module, node) else faults[0]


def _had_lost_is_training(site: Site) -> bool:
    """Then `forward` always saw it false, as it does today."""
    releases = (model.origin.version for model in site.group.models)
    return all(release and release >= LOSES_IS_TRAINING for release in releases)


def _reads_dimensions(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Attribute) and node.attr.value == "dims"


def _is_safe(kind: Kind, use: str) -> bool:
    is_plain_member = use.startswith(".") and not use.endswith("__")
    return use in SAFE_USES[kind] or (is_plain_member and Use.ANY_MEMBER in SAFE_USES[kind])


def _has_field(value: object, member: str) -> bool:
    return isinstance(value, Holder) and any(key == member for key, _ in value.items)


def _cannot_matter(site: Site, node: cst.CSTNode, use: str) -> bool:
    """An assertion that some things are equal has held, and a message decides nothing."""
    is_asserted = use is Use.EQUAL and site.module.enclosing(node, cst.Assert)
    is_probe = use == "builtins.dir" and _asks_for_original_space(site, node)
    return bool(is_asserted) or is_probe or is_only_shown(site.flow, site.module, node)


def _asks_for_original_space(site: Site, node: cst.CSTNode) -> bool:
    test = site.module.enclosing(node, cst.Comparison)
    return bool(test and re.fullmatch(_ORIGINAL_SPACE, site.module.code(test)))


def _has_changed(site: Site, node: cst.CSTNode, kind: Kind) -> bool:
    """Whether a value of this kind has another class today, here."""
    if kind in _OF_MODELV1:
        return site.in_modelv1
    if kind in TENSORS:
        return left_the_graph(site, node)
    if kind in SIZES:
        return site.in_modelv1 or site.ran_on_tensorflow_1
    return site.runs_at_construction if kind is Kind.KERAS_LAYER else True
