"""Layer functions whose arguments the source does not spell out where they are called."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import libcst as cst

from rnn_migrate.analysis.hooks.keywords import Keywords
from rnn_migrate.analysis.module import Module
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, call_text, presets
from rnn_migrate.rules.site import Declined, Site

# Whether the function that takes the old one's place knows a keyword.
Knows = Callable[[str], bool]


def as_function(site: Site, node: cst.BaseExpression, function: str, knows: Knows) -> str:
    """`function` in place of the layer function `node`, once it can take what that is given."""
    site.require_construction(node)
    calls = list(site.flow.calls_of(site.module, node))
    if site.given_to(node) == "functools.partial":
        partial = cst.ensure_type(site.module.parent[site.module.parent[node]], cst.Call)
        calls += [(site.module, partial), *site.flow.calls_of(site.module, partial)]
    for module, call in calls:
        check_keywords(site, module, call, Keywords(site.flow).of_call(module, call), knows)
    fixed = Arguments(site, node, presets(site, node))
    check_keywords(site, site.module, node, fixed.values, knows)
    if not fixed.values:
        return function
    partial_name = f"{site.imported('functools')}.partial"
    return call_text(partial_name, function, **fixed.keywords(*fixed.values))


def check_keywords(
    site: Site, module: Module, at: cst.CSTNode, keys: Iterable[str | None], knows: Knows
) -> None:
    callee = module.code(getattr(at, "func", at))
    for key in keys:
        if key is None:
            message = f"the arguments of `{callee}` come from a value that is not spelled out"
            raise Declined(module, at, codes.UNKNOWN_ARGUMENT, message)
        if not knows(key):
            message = f"`{callee}` may be given `{key}`, which is converted only where spelled out"
            raise Declined(module, at, codes.UNKNOWN_ARGUMENT, message)
        assert key != "reuse" or site.needs.shared
