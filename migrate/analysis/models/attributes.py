"""Attributes of a model that are no more than variables of one method."""

from __future__ import annotations

import re

import libcst as cst

from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.module import Module
from rnn_migrate.knowledge.rllib_names import MODELV2_MEMBERS


def mentions_in_one_method(model: Model, name: str) -> list[cst.Attribute]:
    """Each `self.name`, if one method has them all and sets it before anything else. Else none."""
    modules = {unit.module for unit in model.units} | {cls.module for cls in model.cls.lineage}
    found = [
        (module, node)
        for module in modules
        for node in module.attributes.get(name, ())
        if own_attribute(module, node)
        and model.graph.classes.holding(module, node) in (None, *model.cls.lineage)
    ]
    if len({function_of(*at) for at in found}) != 1 or model.has_subclasses:
        return []
    if model.cls.owner_of(name):
        return []
    return [node for _, node in found] if _is_set_first(found[0][0], found) else []


def _is_set_first(module: Module, found: list[tuple[Module, cst.Attribute]]) -> bool:
    first = found[0][1]
    line = module.enclosing(first, cst.SimpleStatementLine)
    if not line or not isinstance(line.body[0], cst.Assign) or not module.is_target(first):
        return False
    others = [node for _, node in found[1:]]
    block = module.parent[line]
    return all(module.contains(block, n) and not module.contains(line, n) for n in others)


def is_private(model: Model, name: str) -> bool:
    """Whether no other code can tell which run of the hook set it last."""
    if name in MODELV2_MEMBERS or not mentions_in_one_method(model, name):
        return False
    workspace = model.graph.classes.names.workspace
    outside = re.compile(rf"""(?<!\bself)\.{name}\b|attr\(.*["']{name}["']""")
    return not any(outside.search(workspace.text(path)) for path in workspace.mentioning(name))
