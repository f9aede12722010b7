"""`tf.make_template`, whose function had a scope of its own and reused it on every call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.syntax import string_value
from rnn_migrate.rules.arguments import Arguments
from rnn_migrate.rules.scopes.resolution import Unresolved
from rnn_migrate.rules.site import Site


@dataclass(frozen=True)
class Template:
    given: Arguments  # of the site that holds its function
    block: cst.CSTNode  # that function
    name: str
    made: tuple[Site, cst.Call]


def templates_in(sites: Sequence[Site]) -> dict[cst.CSTNode, Template]:
    """By function. Each must go by a variable, which only its own function calls."""
    flow, found = sites[0].flow, dict[cst.CSTNode, Template]()
    made = (
        (s, call) for s in sites for call in s.unit.calls if s.callee(call) == "tf.make_template"
    )
    for site, call in made:
        body = flow.template_body(site.module, call)
        functions = flow.functions(site.module, body) if body else []
        name = string_value(call.args[0].value) if call.args else None
        if len(functions) != 1 or not name or any(name == t.name for t in found.values()):
            raise Unresolved
        module, function = functions[0]
        home = function_of(site.module, call)
        for at, use in flow.references[function]:
            if at.only_value(use) is not call or function_of(at, use) is not home:
                raise Unresolved
        if function in found or not flow.knows_callers(function):
            raise Unresolved
        holder = next(
            s for s in sites if s.module is module and module.contains(s.unit.node, function)
        )
        found[function] = Template(Arguments(holder, call, {}), function, name, (site, call))
    return found
