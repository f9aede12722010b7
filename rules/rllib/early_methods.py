"""Methods of an early ModelV2 that RLlib now calls otherwise, or no longer has."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import block_statements, is_docstring, parameters, string_value
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import bind, call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site

RULE = Rule(
    "early-methods",
    "`from_batch` becomes a call of the model, and `custom_loss` still works on a single loss.",
    before="x, _ = self.teacher.from_batch({'obs': x})",
    after="x, _ = self.teacher({'obs': x})",
)


@RULE.on_node(cst.Call)
def convert_from_batch(site: Site, call: cst.Call) -> str | None:
    method = call.func
    if not isinstance(method, cst.Attribute) or method.attr.value != "from_batch":
        return None
    if site.callee(call) or site.flow.functions(site.module, method):
        return None
    nodes = (node for unit in site.reached for node in unit.nodes)
    if any(string_value(node) == "is_training" for node in nodes):
        site.decline(call, codes.UNKNOWN_API, "`from_batch`, which set `is_training`, is gone")
    given = bind(site, call, "train_batch is_training")
    given.drop("is_training")
    code = call_text(site.operand(method.value), given.need("train_batch"))
    given.finish()
    return code


@RULE.on_unit
def plan_single_loss(site: Site, unit: Unit) -> None:
    method, module = unit.node, site.module
    if site.in_modelv1 or not isinstance(method, cst.FunctionDef):
        return
    if method.name.value != "custom_loss" or len(parameters(method)) != 3:
        return
    loss = parameters(method)[1].name.value
    bindings = module.bindings[method][loss]
    uses = [use for binding in bindings for use in module.uses(binding)]
    holders = [module.parent[node] for node in (*uses, *(binding.node for binding in bindings))]
    takes_list = any(isinstance(h, (cst.For, cst.CompFor, cst.Subscript)) for h in holders)
    is_handed_back = all(isinstance(h, (cst.Return, cst.Parameters)) for h in holders)
    if takes_list or is_handed_back or any("isinstance" in site.given_to(use) for use in uses):
        return
    if not isinstance(method.body, cst.IndentedBlock):
        site.decline(method, codes.UNSUPPORTED_CLASS, "`custom_loss` is written on one line")

    def with_single_loss() -> Replacement:
        converted = cst.ensure_type(site.convert_children(method), cst.FunctionDef)
        lines = list(block_statements(converted.body))
        unpack = f"[{loss}] = {site.tf('nest.flatten')}({loss})  # RLlib passes a list of losses."
        lines.insert(int(is_docstring(lines[0])), cst.parse_statement(unpack))
        return converted.with_changes(body=converted.body.with_changes(body=lines))

    site.replace(method, with_single_loss)
