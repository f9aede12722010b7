"""`tf.get_variable` and `tf.Variable`, which Keras tracks only inside a layer."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.syntax import assignment
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, bind, call_text
from rnn_migrate.rules.naming import layer_name, legacy_name, sharing
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.scopes.anchors import anchor
from rnn_migrate.rules.site import Replacement, Site, as_operand

RULE = Rule(
    "raw-variables",
    "A variable becomes a layer that returns it.",
    before='x = x * tf.get_variable("gain", [6])',
    after='x = x * Weight([6], name=scope + "gain")(x)',
)

SIGNATURE = "name shape dtype initializer regularizer trainable"
# What layers called their variables, and which layers did.
LAYER_ROLES = {
    **dict.fromkeys(
        ("kernel", "bias", "gamma", "beta"), ("tf.layers.", "tf.nn.rnn_cell.", "slim.")
    ),
    **dict.fromkeys(("weights", "biases"), ("slim.",)),
    **dict.fromkeys(("w", "b"), ("rllib.linear", "snt.")),
}


@RULE.on_call("tf.get_variable")
def convert_get_variable(site: Site, call: cst.Call) -> str:
    given = bind(site, call, SIGNATURE)
    if is_modelv2_attribute(site, call):
        return _plain_variable(given)
    shape = given.optional("shape")
    if "initializer" not in given and (not shape or _may_fetch_from_a_layer(site, given)):
        site.decline(call, codes.UNSUPPORTED_SHARING, "a variable is fetched by its name alone")
    given.inherit_initializer("initializer")
    keywords = {key: given.optional(key) for key in ("initializer", "regularizer")}
    name = legacy_name(given, "name", "weight")
    return _weight(given, [shape] if shape else [], keywords, name, may_share=True)


def is_modelv2_attribute(site: Site, call: cst.Call) -> bool:
    target, _ = assignment(site.module.parent[call]) or (None, None)
    method = site.unit.node
    in_constructor = isinstance(method, cst.FunctionDef) and method.name.value == "__init__"
    is_attribute = own_attribute(site.module, target) and site.module.scope_of(call) is method
    return not site.in_modelv1 and in_constructor and bool(is_attribute)


def _plain_variable(given: Arguments) -> str:
    site, initializer = given.site, given.node("initializer")
    given.only_float32()
    shape, start = given.optional("shape"), given.optional("initializer")
    if shape:
        makers = [
            site.external(initializer) or "",
            *(site.makers(initializer) if initializer else []),
        ]
        if start and not any("initializer" in name for name in makers):
            given.reject("initializer")
        start = start or '"glorot_uniform"'
        if start.startswith('"'):
            start = f"{site.tf('keras.initializers.get')}({start})"
        start = f"{as_operand(start)}({shape})"
    keywords = given.keywords("trainable", "name")
    given.finish()
    return call_text(site.tf("Variable"), start or given.need("initializer"), **keywords)


@RULE.on_reference("tf.Variable")
def keep_variable_class(site: Site, node: cst.BaseExpression) -> Replacement:
    """ModelV2 finds a variable that is one of its attributes, and a Keras layer finds its own."""
    if site.in_modelv1 and not isinstance(site.unit.node, cst.ClassDef):
        message = f"`{site.module.code(node)}` makes a variable that the Keras model would not hold"
        site.decline(node, codes.UNTRACKED, message)
    return site.respell(node, "tensorflow.Variable")


@RULE.on_call("tf.Variable")
def convert_variable(site: Site, call: cst.Call) -> Replacement | None:
    if not site.runs_at_construction:
        return None
    site.require_construction(call)
    given = bind(site, call, "initial_value trainable")
    value = given.node("initial_value")
    if value and (site.flow.needs_the_inputs(site.module, value) or isinstance(value, cst.Lambda)):
        given.reject("initial_value")
    initial = given.need("initial_value")
    if dtype := given.optional("dtype"):
        initial = f"{site.tf('cast')}({initial}, {dtype})"
    name = layer_name(site, call, given.optional("name"), "variable")
    return _weight(given, [], {"initializer": initial}, name, may_share=False)


def _may_fetch_from_a_layer(site: Site, given: Arguments) -> bool:
    role = str(given.literal("name")).rpartition("/")[2]
    if not site.needs.shared or role not in LAYER_ROLES:
        return False
    # A cell or a module has a scope of its own, which other code's layers are not in.
    units = [site.unit] if isinstance(site.unit.node, cst.ClassDef) else site.reached
    used = (site.names.callee(unit.module, call) or "" for unit in units for call in unit.calls)
    return any(name.startswith(LAYER_ROLES[role]) and "Tuple" not in name for name in used)


def _weight(
    given: Arguments,
    shape: list[str],
    keywords: dict[str, str | None],
    name: str | None,
    may_share: bool,
) -> str:
    site = given.site
    # With a shape, TensorFlow 1 took only a function for an initializer.
    has_initializer = shape and (shape[0].startswith(("[", "(")) or not keywords["initializer"])
    given.drop("use_resource", "validate_shape", "caching_device")
    if given.certain("dtype") == "float32":
        given.drop("dtype")
    extra = {key: given.optional(key) for key in ("dtype", "trainable")}
    given.finish()
    layer = call_text(
        site.helper("Weight" if has_initializer else "weight_from"),
        *shape,
        **keywords,
        **extra,
        name=name,
    )
    layer = sharing(site, given.call, layer) if may_share else layer
    return f"{layer}({anchor(site, given.call)})"
