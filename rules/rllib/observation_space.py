"""The model's own `obs_space`, which was the raw space where that is MultiDiscrete."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import is_name, parameters, string_value
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "observation-space",
    "A MultiDiscrete `obs_space` is still that space, though RLlib now one-hots it.",
    before="x = x / self.obs_space.nvec",
    after="x = x / unencoded_space(self.obs_space).nvec",
)


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    if not site.in_modelv1 or not isinstance(unit.node, cst.FunctionDef):
        return
    module = site.module
    reads: list[cst.CSTNode] = [
        node
        for node in unit.references
        if own_attribute(module, node) == "obs_space" and not module.is_target(node)
    ]
    if unit.node.name.value == "__init__":
        for parameter in parameters(unit.node)[2:3]:
            reads += module.uses(module.bindings[unit.node][parameter.name.value][0])
    if reads and _may_be_multi_discrete(site):
        for node in reads:
            site.replace(node, functools.partial(_unencoded, site, node))


def _may_be_multi_discrete(site: Site) -> bool:
    spaces = [scenario.observation for model in site.models for scenario in model.scenarios]
    if all(model.scenarios for model in site.models) and all(spaces):
        return any(space and space.kind == "MultiDiscrete" for space in spaces)
    nodes = (node for unit in site.reached for node in unit.nodes)
    return any(is_name(n, "nvec", "MultiDiscrete") or string_value(n) == "nvec" for n in nodes)


def _unencoded(site: Site, node: cst.CSTNode) -> str:
    return f"{site.helper('unencoded_space')}({site.module.code(node)})"
