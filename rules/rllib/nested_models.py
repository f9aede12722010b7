"""One of the user's ModelV1 classes, built inside another's hook."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.rllib.model_members import (
    NESTED_MEMBERS,
    RESULTS,
    bind_constructor,
    maker,
    take_state,
)
from rnn_migrate.rules.site import Site

RULE = Rule(
    "nested-models",
    "A model inside another adds its layers, and its state, to that one's network.",
    before="x = Net(input_dict, self.obs_space, None, 4, options).outputs",
    after="x = nested_model(Net, input_dict, self.obs_space, None, 4, options).outputs",
)


@RULE.on_node(cst.Call)
def convert_nested_model(site: Site, call: cst.Call) -> str | None:
    graph = site.models[0].graph
    cls = graph.classes.named_by(site.module, call.func)
    if not site.in_modelv1 or not cls or not graph.is_model(cls):
        return None
    inner = next((model for model in site.group.models if model.cls is cls), None)
    if obstacle := _obstacle(site, call, inner):
        message = f"the nested model `{cls.name}` {obstacle}"
        site.decline(call, codes.UNSUPPORTED_CLASS, message)
    site.require_construction(call)
    given = bind_constructor(site, call)
    lengths = take_state(given) if inner and inner.recurrent else None
    given.drop("state_in", "seq_lens")
    given.values.setdefault("action_space", "None")
    roles = ("input_dict", "obs_space", "action_space", "num_outputs", "options")
    arguments = [given.need(role) for role in roles]
    given.finish()
    flat = site.member(call.func, HOOKS[1]) if inner and inner.hook_name == HOOKS[1] else None
    return call_text(
        site.helper("nested_model"),
        site.code(call.func),
        *arguments,
        flat=flat,
        seq_lens=lengths,
        make=maker(site),
    )


def _obstacle(site: Site, call: cst.Call, inner: Model | None) -> str | None:
    if not inner or inner.kind != "modelv1":
        return "is not a ModelV1"
    if inner.cls.owner_of("__init__"):
        return "has its own `__init__`"
    if inner.built_in_base and (
        inner.hook_name != HOOKS[0] or (maker(site) and not inner.inherited(HOOKS[0]))
    ):
        return f"has no `{HOOKS[0]}`"
    if any(model.cls.owner_of("_build_network") for model in site.group.models):
        return "needs the name `_build_network`, which is taken"
    other = set(site.members_read(call)) - (NESTED_MEMBERS if inner.recurrent else RESULTS)
    return f"is asked for `{min(other)}`" if other else None
