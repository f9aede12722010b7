"""Sampling from `tf.distributions` inside the hook."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import bind, call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site

RULE = Rule(
    "sampling",
    "A normal distribution that is only sampled becomes a scaled random draw.",
    before="x = tf.distributions.Normal(x, 0.1).sample()",
    after="x = Normal(x, 0.1).sample()",
)

_NORMALS = {
    "tf.distributions.Normal": "scale",
    "tf.contrib.distributions.Normal": "scale",
    "tf.contrib.distributions.MultivariateNormalDiag": "scale_diag",
}


@RULE.on_call(*_NORMALS)
def convert_normal(site: Site, call: cst.Call) -> str | None:
    if not site.runs_at_construction:
        return None
    scale = _NORMALS[site.callee(call)]
    for unit in (unit for model in site.models for unit in model.units):
        for node in unit.references:
            if isinstance(node, cst.Attribute) and node.attr.value != "sample":
                if (site.module, call) in site.flow.candidates(unit.module, node.value):
                    site.decline(
                        call, codes.UNKNOWN_API, f"`.{node.attr.value}` of a distribution is used"
                    )
    if not site.flow.is_symbolic(site.module, call):
        site.decline(call, codes.UNTRACKED, "this distribution does not depend on any input")
    given = bind(site, call, f"loc {scale}")
    given.drop("name", "validate_args", "allow_nan_stats")
    code = call_text(
        site.helper(site.callee(call).rpartition(".")[2]), given.need("loc"), given.need(scale)
    )
    given.finish()
    return code


@RULE.on_reference("tf.distributions.*")
def keep_on_real_tensors(site: Site, node: cst.BaseExpression) -> Replacement:
    if site.runs_at_construction:
        site.decline(
            node, codes.UNKNOWN_API, f"`{site.module.code(node)}` does not take Keras tensors"
        )
    return site.tf((site.external(node) or "").replace("tf", "compat.v1", 1))
