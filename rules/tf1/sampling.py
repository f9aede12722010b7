"""Random draws inside the hook, which Keras repeats only if they hang on its inputs."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import is_always_symbolic, may_lack_the_batch
from rnn_migrate.analysis.hooks.flow import Flow, is_static_read
from rnn_migrate.analysis.hooks.value_graph import returned
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import assignment, is_name
from rnn_migrate.knowledge.tensorflow_names import RANDOM, RESIGNED
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import arguments_of, bind, call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.scopes.anchors import anchor
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.tf1.operations import convert_parameters
from rnn_migrate.rules.tf1.side_effects import runs_once

RULE = Rule(
    "sampling",
    "Random draws, and samples of a normal distribution, stay new on each forward pass.",
    before="x = tf.distributions.Normal(x, 0.1).sample()",
    after="x = Normal(x, 0.1).sample()",
)

_NORMALS = {
    "tf.distributions.Normal": "scale",
    "tf.contrib.distributions.Normal": "scale",
    "tf.contrib.distributions.MultivariateNormalDiag": "scale_diag",
}
VARIABLES = ("tf.Variable", "tf.get_variable", "tf.keras.backend.variable")
_KERAS_DRAWS = ("random_normal", "random_uniform", "truncated_normal", "random_binomial")
_TAKE_A_SHAPE = ("normal", "uniform", "binomial")
DRAWS = [*(f"tf.{name}" for name in RANDOM), *(f"tf.keras.backend.{n}" for n in _KERAS_DRAWS)]


@RULE.on_call(*DRAWS)
def convert_draw(site: Site, call: cst.Call) -> Replacement | None:
    if not may_freeze(site, call):
        return convert_parameters(site, call) if site.callee(call)[3:] in RESIGNED else None
    takes_shape = site.callee(call).endswith(_TAKE_A_SHAPE)
    if not takes_shape or not site.module.enclosing(call, cst.FunctionDef):
        site.decline(call, codes.UNTRACKED, "this random draw may not depend on any input")
    arguments = anchor(site, call), site.code(call.func), *arguments_of(site, call)
    return call_text(site.helper("drawn"), *arguments)


def may_freeze(site: Site, call: cst.Call) -> bool:
    """Without a Keras tensor among its arguments, an operation runs once, at construction.

    In graph mode so does the draw itself, unless its shape depends on the batch.
    """
    if not runs_once(site, call):
        return False
    is_constant = not is_always_symbolic(site.flow, site.module, call)
    if not is_constant and site.callee(call).endswith(_TAKE_A_SHAPE):
        named = (arg for arg in call.args if is_name(arg.keyword, "shape"))
        is_constant = may_lack_the_batch(site.flow, site.module, [*named, *call.args][0].value)
    return is_constant and not only_initializes(site, call)


def only_initializes(site: Site, call: cst.CSTNode) -> bool:
    """Whether the draw goes into a variable's first value, and nowhere else."""
    if any(site.callee(above) in VARIABLES for above in site.module.ancestors(call)):
        return True
    first_values, results = _destinations(site.flow)
    if call in first_values and call in results and site.callee(call) in DRAWS:
        site.decline(call, codes.UNTRACKED, "this draw is a variable's first value, and also noise")
    return call in first_values and call not in results


@functools.lru_cache(maxsize=1)
def _destinations(flow: Flow) -> tuple[set[cst.CSTNode], set[cst.CSTNode]]:
    """What variables start from, and what a hook returns or the model keeps without them."""
    given, kept = [], []
    for unit in flow.units:
        module, function = unit.module, unit.node
        made = (call for call in unit.calls if flow.names.callee(module, call) in VARIABLES)
        given += [(module, arg.value) for call in made for arg in call.args]
        if isinstance(function, cst.FunctionDef) and not flow.references[function]:
            kept += [(module, value) for value in returned(module, function)]
        for target, value in filter(None, map(assignment, unit.nodes)):
            kept += [(module, value)] * isinstance(target, cst.Attribute)

    def stop(module: Module, node: cst.CSTNode) -> bool:
        return is_static_read(node) or flow.names.callee(module, node) in VARIABLES

    return flow.origins_of_all(given, stop), flow.origins_of_all(kept, stop)


@RULE.on_call(*_NORMALS)
def convert_normal(site: Site, call: cst.Call) -> str | None:
    if not site.runs_at_construction:
        return None
    scale = _NORMALS[site.callee(call)]
    for member in site.members_read(call):
        if member != "sample":
            site.decline(call, codes.UNKNOWN_API, f"`.{member}` of a distribution is used")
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
