"""slim code that settles its arguments at run time keeps its shape, on functions of our own."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.hooks.keywords import Keywords
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import arguments_of, call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.slim.signatures import FUNCTIONS, SPELLINGS, slim_function
from rnn_migrate.rules.tf1.layer_functions import as_function, check_keywords

RULE = Rule(
    "slim-functions",
    "slim's layers stay functions where their arguments are settled only at run time.",
    before="x = slim.fully_connected(x, 8, normalizer_fn=slim.layer_norm if self.wide else None)",
    after="x = slim_fully_connected(x, 8, normalizer_fn=slim_layer_norm if self.wide else None)",
)

FIXED_ACTIVATION = ("slim.linear", "slim.relu")
IN_PLACE = ("embed_sequence", "instance_norm")
# What the functions in emitted/functions.py do not take.
_UNKNOWN = {
    "adjustment", "batch_weights", "begin_norm_axis", "begin_params_axis", "data_format",
    "outputs_collections", "param_initializers", "param_regularizers", "pointwise_initializer",
    "renorm", "renorm_clipping", "renorm_decay", "seed", "trainable", "variables_collections",
    "zero_debias_moving_mean",
}  # fmt: skip


def _knows(keyword: str) -> bool:
    return keyword not in _UNKNOWN


def called_function(site: Site, call: cst.Call) -> str:
    site.require_construction(call)
    signature = FUNCTIONS[slim_function(site, call.func) or "fully_connected"][0].split()
    by_position = signature[: sum(not arg.keyword and not arg.star for arg in call.args)]
    check_keywords(site, site.module, call, by_position, _knows)
    _check_normalizer(site, call)
    return call_text(convert_function_value(site, call.func), *arguments_of(site, call))


@RULE.on_reference(*SPELLINGS, *FIXED_ACTIVATION)
def convert_function_value(site: Site, node: cst.BaseExpression) -> str:
    function = slim_function(site, node)
    if function in IN_PLACE:
        site.decline(node, codes.UNKNOWN_API, f"`{site.module.code(node)}` is not called in place")
    if function == "flatten" and not site.needs.slim_functions:
        return f"lambda inputs: {site.tf('keras.layers.Flatten')}()(inputs)"
    assert site.needs.slim_functions
    name = function or (site.external(node) or "").removeprefix("slim.")
    return as_function(site, node, site.helper(f"slim_{name}"), _knows)


@RULE.on_reference("slim.arg_scope", "slim.add_arg_scope", "slim.repeat", "slim.stack")
def convert_combinator(site: Site, node: cst.BaseExpression) -> str:
    assert site.needs.slim_functions
    for module, call in site.flow.calls_of(site.module, node):
        if module is site.module:
            _check_normalizer(site, call)
    name = (site.external(node) or "").removeprefix("slim.")
    return as_function(site, node, site.helper(name if "scope" in name else f"slim_{name}"), _knows)


def _check_normalizer(site: Site, call: cst.Call) -> None:
    module = site.module
    for arg in call.args:
        keyword = arg.keyword.value if arg.keyword else None
        if keyword == "normalizer_params":
            check_keywords(
                site, module, call, Keywords(site.flow).of_dict(module, arg.value), _knows
            )
        elif keyword == "normalizer_fn" and site.flow.comes_from_outside(
            module, arg.value, site.models
        ):
            site.decline(
                arg, codes.OPAQUE_CODE, f"`{module.code(arg.value)}` is supplied at run time"
            )
