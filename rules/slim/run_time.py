"""Whether each of slim's layers can be written out where it stands, with all of its arguments."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.syntax import NOT_LITERAL, elements
from rnn_migrate.rules.arguments import Arguments, bind, is_spelled_out, is_stable
from rnn_migrate.rules.site import Declined, Site
from rnn_migrate.rules.slim.arg_scopes import arg_scopes, scope_arguments, scoped_functions
from rnn_migrate.rules.slim.functions import FIXED_ACTIVATION, IN_PLACE
from rnn_migrate.rules.slim.layers import take_normalizer
from rnn_migrate.rules.slim.loops import LOOPS, loop_of
from rnn_migrate.rules.slim.signatures import FUNCTIONS, SPELLINGS, slim_function

_COMBINATORS = ("slim.arg_scope", "slim.add_arg_scope", *LOOPS)


def layers_of(site: Site, call: cst.Call) -> Iterator[tuple[str, Arguments]]:
    """The function that a call runs and then its normalizer, each with what its scopes give."""
    callee, function = site.callee(call), slim_function(site, call.func)
    if callee in FIXED_ACTIVATION:
        function, given = "fully_connected", bind(site, call, "inputs num_outputs")
    elif function:
        given = bind(site, call, FUNCTIONS[function][0])
    elif loop := loop_of(site, call):
        function, given = loop.function, loop.arguments()
        if (scope := given.node("scope")) and given.literal("scope") is not None:
            numbered = f'"{{}}/{{}}".format({site.module.code(scope)}, index)'
            given.values["scope"] = cst.parse_expression(numbered)
    else:
        return
    found: tuple[str, Arguments] | None = function, given
    while found:
        function, given = found
        given.values = {**scope_arguments(site, call, function), **given.values}
        yield function, given.copy()
        found = take_normalizer(given)


def needs_functions(site: Site) -> bool:
    used = site.models[0].graph.externals(site.unit)
    names = (*SPELLINGS, *FIXED_ACTIVATION, *_COMBINATORS)
    left = {node for node, name in used if name in names and not _is_harmless(site, node)}
    for call in site.unit.calls if left else ():
        if call.func not in left or slim_function(site, call.func) in IN_PLACE:
            continue
        if not is_spelled_out(site, call):
            return True
        if site.callee(call) == "slim.arg_scope":
            if not _stays_in_place(site, call):
                return True
            normalizer = bind(site, call, "", skip=1).node("normalizer_fn")
            left -= {call.func, normalizer, *(elements(call.args[0].value) or ())}
        elif loop := loop_of(site, call):
            left.discard(loop.reference)
        try:
            for function, given in layers_of(site, call):
                if not _is_settled(function, given):
                    return True
                left -= {call.func, given.node("normalizer_fn")}
        except Declined:
            return False  # The call's own rule gives the reason.
    return any(slim_function(site, node) not in IN_PLACE for node in left)


def _is_harmless(site: Site, reference: cst.CSTNode) -> bool:
    """An alias gives way to what it names, and `flatten` has no arguments to settle."""
    is_called = isinstance(site.module.parent[reference], cst.Call)
    is_flatten = slim_function(site, reference) == "flatten" and not is_called
    return is_flatten or site.is_aliased(reference)


def _is_settled(function: str, given: Arguments) -> bool:
    site, keep = given.site, given.node("keep_prob")
    may_run_later = False
    for block in site.module.ancestors(given.call):
        may_run_later |= isinstance(block, cst.FunctionDef | cst.Lambda | cst.GeneratorExp)
        for scope in arg_scopes(site, block):
            if may_run_later and function in scoped_functions(site, scope):
                return False
    inherited = scope_arguments(site, given.call, function).values()
    may_lack_width = function == "separable_conv2d" and given.literal("num_outputs") is NOT_LITERAL
    has_normalizer = given.literal("normalizer_fn") is not None
    return (
        function != "conv"  # Its input's rank picks the layer.
        and all(isinstance(value, str) or is_stable(site, value, given.call) for value in inherited)
        and not (keep and site.flow.is_symbolic(site.module, keep))
        and not may_lack_width
        and (not has_normalizer or take_normalizer(given.copy()) is not None)
    )


def _stays_in_place(site: Site, scope: cst.Call) -> bool:
    """Whether only the layers that are written in an `arg_scope`'s block depend on it."""
    item = site.module.parent[scope]
    scoped = scoped_functions(site, scope)
    if not isinstance(item, cst.WithItem) or item.asname or not all(scoped):
        return False
    block = cst.ensure_type(site.module.parent[item], cst.With)
    return not any(
        name in (*LOOPS, *FIXED_ACTIVATION)
        or SPELLINGS.get(name) in scoped
        or any(arg.keyword and arg.keyword.value == "normalizer_fn" for arg in call.args)
        for module, call, name in site.flow.callees_within(site.module, block.body)
        if name.startswith("slim.") and not module.contains(block, call)
    )
